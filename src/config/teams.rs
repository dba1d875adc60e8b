//! Teams, and the tag keys that name them.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::idle::WorkingHours;
use super::values::{OneOrMany, Scalar, one_or_many};
use crate::values::money::Money;
use crate::values::time::Time;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Team {
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub aliases: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    slurm_accounts: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    namespaces: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    accounts: Vec<String>,
    /// The team or department that this one is a part of.
    pub(super) parent: Option<String>,
    pub gpu_budget: Option<Money>,
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub notify: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub(super) approvers: Vec<String>,
    #[serde(alias = "cost_center")]
    pub(super) cost_centre: Option<Scalar<String>>,
    pub(super) utilization_target: Option<Scalar<f64>>,
    working_hours: Option<Scalar<WorkingHours>>,
    timezone: Option<Scalar<chrono_tz::Tz>>,
}

impl Team {
    /// False for a team that has set no working hours.
    pub fn is_off_work(&self, time: Time) -> bool {
        self.working_hours.zip(self.timezone).is_some_and(|(hours, zone)| !hours.0.contain(time, zone.0))
    }

    /// Everything that points to this team, as (kind, value in lower case).
    pub fn claims(&self, name: &str) -> Vec<(&'static str, String)> {
        let mut claims = vec![("name", team_key(name))];
        claims.extend(self.aliases.iter().map(|alias| ("name", team_key(alias))));
        claims.extend(self.slurm_accounts.iter().map(|account| ("slurm_account", team_key(account))));
        claims.extend(self.namespaces.iter().map(|namespace| ("namespace", team_key(namespace))));
        claims.extend(self.accounts.iter().map(|account| ("account", team_key(&account_id(account)))));
        claims.sort();
        claims.dedup();
        claims
    }
}

/// Names match without regard to case or outer spaces.
pub fn team_key(name: &str) -> String {
    name.trim().to_lowercase()
}

/// An AWS account id, with the leading zeros that a spreadsheet or a bare number drops.
pub fn account_id(written: &str) -> String {
    let is_short = (9..12).contains(&written.len()) && written.bytes().all(|byte| byte.is_ascii_digit());
    if is_short { format!("{written:0>12}") } else { written.to_owned() }
}

pub(super) fn validate(teams: &BTreeMap<String, Team>) -> Result<()> {
    let mut owners = BTreeMap::new();
    for (name, team) in teams {
        ensure!(!name.trim().is_empty(), "a team has an empty name");
        ensure!(
            team.working_hours.is_none() || team.timezone.is_some(),
            "teams.{name}.working_hours needs the team's timezone, such as \"Europe/Berlin\""
        );
        if let Some(budget) = team.gpu_budget {
            ensure!(budget >= Money::ZERO, "teams.{name}.gpu_budget is {budget}; a budget cannot be negative");
        }
        for (kind, value) in team.claims(name) {
            if let Some(other) = owners.insert((kind, value.clone()), name) {
                bail!(
                    "the {} {value:?} belongs to both teams.{other} and teams.{name}; keep it in one",
                    kind.replace('_', " ")
                );
            }
        }
    }
    Ok(())
}

/// The tag and pod-label keys to try for each role, in order.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TagKeys {
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    team: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    project: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    workload: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    run: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    owner: Vec<String>,
}

impl TagKeys {
    pub fn of(&self, role: &str) -> impl Iterator<Item = &String> {
        self.roles().into_iter().filter(move |(name, _)| *name == role).flat_map(|(_, keys)| keys)
    }

    pub fn roles(&self) -> [(&'static str, &[String]); 5] {
        [
            ("team", &self.team),
            ("project", &self.project),
            ("workload", &self.workload),
            ("run", &self.run),
            ("owner", &self.owner),
        ]
    }
}

impl Default for TagKeys {
    fn default() -> Self {
        let keys = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect();
        Self {
            team: keys(&["Team", "TeamName"]),
            project: keys(&["Project", "ProjectName"]),
            workload: keys(&["Workload", "WorkloadType"]),
            run: keys(&["RunId", "Run", "RunName", "TrainingRun"]),
            owner: keys(&["Owner", "User"]),
        }
    }
}
