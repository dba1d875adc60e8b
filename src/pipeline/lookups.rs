//! Answers for what the bill does not show yet, from the same models that the nightly job uses.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::settings::Settings;
use crate::config::{Budget, Config};
use crate::engine::{Build, Inputs, Reader, Table};
use crate::lake::Rows;
use crate::models::{Cause, Model, Models, Scope, built_in};
use crate::values::columns;
use crate::values::tags::{TagSet, match_key, without_prefix};
use crate::values::time::{Month, Time};

const QUESTION_COLUMNS: &str = "id int, asked_at int, named_team text, default_team text, account_id text, \
    resource_id text, namespace text, slurm_account text, job_partition text, owner text, run_id text, run_prefix text, \
    run_name text, tag_set_id int, label_set_id int";

/// What is known of a machine, job or pod whose team is wanted.
#[derive(Clone, Default, Serialize)]
pub struct TeamQuestion {
    /// The team that a job or pod names.
    pub named_team: Option<String>,
    /// Its team if nothing else gives one.
    pub default_team: Option<String>,
    pub account_id: Option<String>,
    pub resource_id: Option<String>,
    pub namespace: Option<String>,
    pub slurm_account: Option<String>,
    pub job_partition: Option<String>,
    pub owner: Option<String>,
    pub run_id: Option<String>,
    /// Without a `run_id`, this comes before the run that the labels name, or else before `run_name`.
    pub run_prefix: Option<String>,
    pub run_name: Option<String>,
    /// The machine's.
    #[serde(skip)]
    pub tags: TagSet,
    /// The job's or the pod's.
    #[serde(skip)]
    pub labels: TagSet,
}

/// For each question, the team that the ledger would charge at that moment; `None` if it would be unassigned.
pub fn teams_of(config: &Config, at: Time, questions: &[TeamQuestion]) -> Result<Vec<Option<String>>> {
    #[derive(Deserialize)]
    struct Answer {
        team: Option<String>,
    }
    if questions.is_empty() {
        return Ok(Vec::new());
    }
    let mut rows = Vec::new();
    for (id, question) in questions.iter().enumerate() {
        let mut row = serde_json::to_value(question)?;
        (row["id"], row["asked_at"]) = (id.into(), at.seconds().into());
        for (column, set) in [("tag_set_id", &question.tags), ("label_set_id", &question.labels)] {
            row[column] = set.id().into();
        }
        rows.push(row);
    }
    let sets = questions.iter().flat_map(|question| [&question.tags, &question.labels]);
    let answers: Vec<Answer> = with_settings(config, at, |models, build| {
        build.set("team_questions", Table::of_rows(&columns::schema(QUESTION_COLUMNS)?, &rows)?)?;
        build.set("tag_sets", tag_rows(models, sets)?)?;
        build.define("holders", built_in("teams/holders")?)?;
        build.define("holdings", built_in("teams/holdings")?)?;
        build.query("select nullif(team, 'unassigned') as team from holding_teams order by holding_id")?.rows()
    })?;
    ensure!(answers.len() == questions.len(), "holding_teams must give one row for each holding");
    Ok(answers.into_iter().map(|answer| answer.team).collect())
}

/// The budgets that apply in a month, which need not have a ledger yet.
pub fn budgets_in(config: &Config, month: Month) -> Result<Vec<Budget>> {
    if config.budgets().is_empty() {
        return Ok(Vec::new());
    }
    with_settings(config, month.start(), |models, build| {
        let months = [json!({ "billing_period": month.to_string() })];
        build.set("months", Table::of_rows(&models.schema("months")?, &months)?)?;
        build.query(built_in("gate/budgets")?)?.rows()
    })
}

/// What a set of tags or labels gives, in lower case: its `project`, its `owner`, or one of the settings' dimensions.
#[derive(Deserialize)]
pub struct Attribute {
    pub name: String,
    pub value: String,
}

/// Those that any of the sets has, as the ledger would read them.
pub fn attributes_of(config: &Config, at: Time, sets: &[TagSet]) -> Result<Vec<Attribute>> {
    with_settings(config, at, |models, build| {
        build.set("tag_sets", tag_rows(models, sets)?)?;
        build.query(built_in("teams/attributes")?)?.rows()
    })
}

/// The project that the ledger would give a Slurm job, in lower case.
pub fn project_of_job(
    config: &Config,
    at: Time,
    labels: &BTreeMap<String, String>,
    name: &str,
    account: Option<&str>,
) -> Result<Vec<Attribute>> {
    let schema =
        columns::schema("holder_id int, attempt_id int, project text, labels text, job_name text, account text")?;
    let job = json!({ "holder_id": 1, "labels": serde_json::to_string(labels)?, "job_name": name, "account": account });
    with_settings(config, at, |_, build| {
        build.set("job_holders", Table::of_rows(&schema, &[&job])?)?;
        build.query("select 'project' as name, lower(project) as value from job_projects")?.rows()
    })
}

fn tag_rows<'a>(models: &Models, sets: impl IntoIterator<Item = &'a TagSet>) -> Result<Table> {
    let sets: BTreeMap<_, _> = sets.into_iter().map(|set| (set.id(), set)).collect();
    let tags =
        sets.iter().flat_map(|(id, set)| set.pairs().iter().map(move |(key, value)| (id, without_prefix(key), value)));
    let tags: Vec<_> = tags
        .map(|(id, key, value)| json!({ "tag_set_id": id, "key": key, "match_key": match_key(key), "value": value }))
        .collect();
    Table::of_rows(&models.schema("bill_tags")?, &tags)
}

/// Has the reader work out the days of the budgets with an owner or a dimension from today's settings, since a budget may be
/// newer than the last run.
pub fn refresh_narrow_budgets(config: &Config, at: Time, reader: &Reader<'_>) -> Result<()> {
    let models = Models::built_in()?;
    let mut scopes = Rows::new(models.schema("narrow_scopes")?);
    Settings { config, currency: "", span: None, priced_until: at, now: at }.fill("narrow_scopes", &mut scopes)?;
    reader.set("narrow_scopes", scopes.finish()?.into())?;
    reader.compute_when_read(models.named("narrow_budget_days")?)
}

/// GPUs that are running on one machine, as a row of `resource_days` would have them.
#[derive(Serialize)]
pub struct RunningGpus {
    pub resource_id: String,
    pub run_id: Option<String>,
    pub owner: Option<String>,
    pub instance_type: Option<String>,
    /// The day on which the machine was started, where that is known.
    pub day: Option<String>,
}

/// The name of the launch that each is a part of, by machine and run.
pub fn launches_of(
    config: &Config,
    at: Time,
    parts: &[RunningGpus],
) -> Result<BTreeMap<(String, Option<String>), String>> {
    #[derive(Deserialize)]
    struct Part {
        resource_id: String,
        run_id: Option<String>,
        launch: String,
    }
    let parts: Vec<Part> = with_settings(config, at, |models, build| {
        build.set("resource_days", Table::of_rows(&models.schema("resource_days")?, parts)?)?;
        build.query("select resource_id, run_id, launch from launch_parts")?.rows()
    })?;
    Ok(parts.into_iter().map(|part| ((part.resource_id, part.run_id), part.launch)).collect())
}

/// Runs `ask` on a build in which the settings have their rows, and every other source and stored model is empty.
fn with_settings<T>(config: &Config, now: Time, ask: impl FnOnce(&Models, &mut Build<'_>) -> Result<T>) -> Result<T> {
    struct OnlySettings<'a>(&'a Models, Settings<'a>);
    impl Inputs for OnlySettings<'_> {
        fn gives(&self, model: &Model) -> bool {
            model.is_given_in(Scope::All)
        }

        fn table(&self, model: &Model) -> Result<Table> {
            let mut rows = Rows::new(self.0.schema(&model.name)?);
            if model.is_source() && model.declared.changes_with == Some(Cause::Settings) {
                self.1.fill(&model.name, &mut rows)?;
            }
            rows.finish().map(Table::from)
        }
    }
    let models = Models::load(config.queries_dir.as_deref())?;
    let inputs = OnlySettings(&models, Settings { config, currency: "", span: None, priced_until: now, now });
    ask(&models, &mut Build::new(&models, &inputs, None, None)?)
}
