//! A made-up overspend, put through the real budget rule.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::sandbox::{Sandbox, fill};
use super::{Rules, judge};
use crate::config::{Budget, Config};
use crate::state::{CURRENCY_MARK, State};
use crate::values::time::Time;

const RULE: &str = "budget-threshold";

/// Overspends each budget past its highest level. Returns a state of its own, whose outbox holds the alerts.
pub fn overspend(config: &Config, budgets: &[Budget], currency: &str, as_of: Time) -> Result<State> {
    let rules = Rules::load(config)?.only(&[RULE.to_owned()])?;
    for (_, rule) in rules.iter() {
        ensure!(rule?.enabled, "the rule {RULE} is disabled, so no budget would reach anybody; enable it");
    }
    let row = |budget: &Budget| {
        let level = budget.levels.last().context("a budget has no levels")?;
        let share = (f64::from(u32::try_from(*level.max(&100))?) + 20.0) / 100.0;
        let spent = budget.amount.map_or(0.0, |amount| amount.to_f64().max(1.0) * share);
        anyhow::Ok(json!({
            "name": budget.name(),
            "holder": budget.holder(),
            "team": budget.team,
            "project": budget.project,
            "owner": budget.owner,
            "dimension": budget.dimension,
            "dimension_value": budget.dimension_value,
            "billing_period": as_of.month().to_string(),
            "period": budget.period(),
            "starts_at": budget.starts_at.map(|time| time.to_string()),
            "ends_at": budget.ends_at.map(|time| time.to_string()),
            "budget": budget.amount.map(|amount| amount.to_string()),
            "spent": format!("{spent:.2}"),
            "budget_gpu_hours": budget.gpu_hours,
            "spent_gpu_hours": budget.gpu_hours.map(|hours| hours.max(1.0) * share),
            "level": level,
            "levels": budget.levels,
            "currency": currency,
        }))
    };
    let sandbox = Sandbox::new()?;
    sandbox.state.set_mark(CURRENCY_MARK, &currency)?;
    let reader = sandbox.reader()?;
    fill(&reader, "budgets", &budgets.iter().map(row).collect::<Result<Vec<_>>>()?)?;
    let failures = judge(&rules, &reader, &sandbox.state, config, as_of, || ())?.failures;
    ensure!(failures.is_empty(), failures.join("\n"));
    drop(reader);
    Ok(sandbox.state)
}
