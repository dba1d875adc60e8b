//! A drill: made-up overspends through the real rule, routes and channels, with an outbox of its own.

use anyhow::{Result, ensure};

use super::lookups::budgets_in;
use crate::config::{Budget, Config, Invalid};
use crate::notify::Outbox;
use crate::rules;
use crate::state::{Delivery, Outcome, Silence};
use crate::values::money::Money;
use crate::values::time::Time;

/// For a team that has none.
const MADE_UP_BUDGET: &str = "10000";

pub struct Drilled {
    pub name: String,
    /// False if the budget had to be made up too, so that no real alert would come.
    pub has_budget: bool,
    /// The rule raised an alert for it.
    pub has_fired: bool,
    /// It would hold back the real alert.
    pub silence: Option<Silence>,
    pub deliveries: Vec<Delivery>,
}

impl Drilled {
    pub fn reaches_anybody(&self) -> bool {
        self.silence.is_none() && self.deliveries.iter().any(|sent| matches!(sent.status.as_str(), "sent" | "accepted"))
    }
}

/// `only_team` leaves the other teams' budgets, and the company's, alone.
pub fn drill(
    config: &Config,
    only_team: Option<&str>,
    silences: &[Silence],
    currency: &str,
    as_of: Time,
) -> Result<Vec<Drilled>> {
    let mut budgets = budgets_in(config, as_of.month())?;
    budgets.retain(|budget| budget.ends_at.is_none_or(|end| as_of < end));
    let real: Vec<String> = budgets.iter().flat_map(|budget| [budget.name(), budget.holder()]).collect();
    let amount: Money = MADE_UP_BUDGET.parse().unwrap_or_default();
    for team in config.teams.keys().map(|name| name.trim().to_owned()).filter(|name| !real.contains(name)) {
        budgets.push(Budget {
            team: Some(team),
            amount: Some(amount),
            levels: config.levels(None),
            ..Budget::default()
        });
    }
    let wanted = only_team.map(|team| config.with_descendants(&config.team_named(team)));
    budgets.retain(|budget| {
        wanted.as_ref().is_none_or(|teams| budget.team.as_ref().is_some_and(|own| teams.contains(own)))
    });
    let whose = only_team.map_or("no team and no budget".to_owned(), |team| format!("no team {team:?}"));
    ensure!(!budgets.is_empty(), Invalid(format!("the settings have {whose}; add [teams.NAME] with a gpu_budget")));

    let state = rules::overspend(config, &budgets, currency, as_of)?;
    Outbox { config, state: &state, as_of, is_drill: true }.drain()?;
    let alerts = state.alerts()?;
    let drilled = |budget: &Budget| {
        let name = budget.name();
        let start = if budget.starts_at.is_some() { format!("{name}/") } else { format!("{name}/{}/", as_of.month()) };
        let raised = alerts.iter().find(|old| old.alert.key.starts_with(&start));
        let mutes =
            |silence: &&Silence| silence.until > as_of && raised.is_some_and(|old| old.alert.name() == silence.name);
        Ok(Drilled {
            has_budget: real.contains(&name),
            name,
            has_fired: raised.is_some(),
            silence: silences.iter().find(mutes).cloned(),
            deliveries: raised.map(|old| state.deliveries_of(old.id)).transpose()?.unwrap_or_default(),
        })
    };
    let drilled = budgets.iter().map(drilled).collect::<Result<_>>()?;

    // No incident is left open for somebody to close.
    let is_told = |name: &str| config.tracks_alerts(name);
    let unsent: Vec<i64> = state.pending_deliveries()?.iter().map(|delivery| delivery.id).collect();
    state.record_outcome(&unsent, None, &Outcome::Skipped)?;
    alerts.iter().try_for_each(|old| state.resolve(old.id, as_of, is_told))?;
    for failure in (Outbox { config, state: &state, as_of, is_drill: true }).drain()?.failures {
        tracing::warn!("{failure}; close it by hand");
    }
    Ok(drilled)
}
