//! The fleet as a heat map, by machine and hour.

use std::collections::HashMap;

use anyhow::Result;
use serde::Deserialize;

use super::page::{Page, View};
use crate::engine::texts;
use crate::models::built_in;
use crate::report::Period;
use crate::report::document::{GPU_STATES, HeatMap, Part, Series};
use crate::report::table::Table;
use crate::values::time::Time;

/// A row of `queries/app/pages/machine_hours.sql`: consecutive hours in the same state.
#[derive(Deserialize)]
struct HourRange {
    machine: String,
    starts_at: Time,
    ends_at: Time,
    /// A position in `GPU_STATES`.
    state: usize,
    is_mixed: bool,
}

pub fn page(page: &Page<'_>) -> Result<View> {
    let scope = &page.scope;
    let mut section = page.section("machines", "Machines by hour", "pages/machines", &[], |table| {
        let table = table
            .without_empty(&["owner"])
            .without("machine")
            .headed("node", "Machine")
            .headed("utilization", "Time busy");
        table.link(scope, "cost", "/ledger", &[("state", "gpu_time")]).link(
            scope,
            "idle_cost",
            "/ledger",
            &[("state", "idle")],
        )
    })?;
    if let Some(machines) = section.table.as_ref().filter(|table| !table.rows.is_empty()) {
        section.heat = Some(heat(page, machines)?);
    }
    let section = section
        .with_note("Each hour is coloured by its main state, and is paler if that state was under 80% of its GPU time. Hours that were not billed are blank.")
        .when_empty("No GPU machine was billed in this period. This page needs a bill with resource ids.");
    Ok(View::of(page.dated("Fleet", vec![section])))
}

fn heat(page: &Page<'_>, machines: &Table) -> Result<HeatMap> {
    let (scope, period) = (&page.scope, page.scope.period);
    let ids = || machines.values.iter().map(|row| row["_resource"].as_str().unwrap_or_default());
    let mut parameters = scope.parameters(&[]);
    parameters.push(("machines".to_owned(), texts(ids())));

    let mut ranges: HashMap<String, Vec<HourRange>> = HashMap::new();
    for hour in scope.reader().query(built_in("pages/machine_hours")?, parameters)?.rows::<HourRange>()? {
        let own = ranges.entry(hour.machine.clone()).or_default();
        match own
            .last_mut()
            .filter(|last| (last.ends_at, last.state, last.is_mixed) == (hour.starts_at, hour.state, hour.is_mixed))
        {
            Some(last) => last.ends_at = hour.ends_at,
            None => own.push(hour),
        }
    }
    let part = |range: &HourRange| {
        let (start, end) = (place(period, range.starts_at), place(period, range.ends_at));
        let (series, size) = (Series::from(*GPU_STATES.get(range.state)?), ((end - start) * 100.0).round() / 100.0);
        Some(Part { series, start, size, is_pale: range.is_mixed, ..Part::default() })
    };
    let (every, format) = if matches!(period, Period::Week(_)) { (2, "%a %-d") } else { (8, "%-d %b") };
    Ok(HeatMap {
        days: period
            .days()
            .step_by(every)
            .map(|day| (day.utc().format(format).to_string(), place(period, day)))
            .collect(),
        rows: ids().map(|id| ranges.get(id).into_iter().flatten().filter_map(part).collect()).collect(),
        legend: GPU_STATES.into_iter().take(4).map(Series::from).collect(),
    })
}

/// As a percentage of the period.
#[expect(clippy::cast_precision_loss, reason = "a month's seconds fit a float")]
fn place(period: Period, time: Time) -> f64 {
    (((time - period.start()) as f64 / (period.end() - period.start()) as f64).clamp(0.0, 1.0) * 1e4).round() / 100.0
}
