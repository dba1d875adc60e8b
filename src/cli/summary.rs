//! What a run says when it is done.

use anyhow::Result;
use serde::Deserialize;

use super::output::say;
use crate::engine::Reader;
use crate::models::built_in;
use crate::pipeline::{Movement, Outcome};
use crate::report::grid::Grid;
use crate::state::Alert;
use crate::text::counted;
use crate::values::money::Money;

const MOVEMENTS_SHOWN: usize = 20;
const ALERTS_SHOWN: usize = 10;

/// The gaps of one kind, over all months.
#[derive(Deserialize)]
struct Notice {
    kind: String,
    subjects: i64,
    example: Option<String>,
    gpu_hours: Option<f64>,
    cost: Option<Money>,
    fix: String,
}

pub fn published(reader: &Reader<'_>, outcome: &Outcome) -> Result<()> {
    let months: Vec<String> = outcome.recomputed.iter().map(ToString::to_string).collect();
    match &months[..] {
        [] => say("No month was recomputed.")?,
        months => say(format_args!("Checked and published: {}.", months.join(", ")))?,
    }
    if let Some(grid) = Grid::of(reader.query(built_in("summary/months")?, Vec::new())?, &outcome.currency)? {
        say(format_args!(
            "\n{grid}\n\nOwned is the share of GPU cost that has a team; measured, the share of GPU time's cost that has telemetry."
        ))?;
    }
    if !outcome.movements.is_empty() {
        say("\nRestated: days that were already published have changed.\n")?;
        say(movements(&outcome.movements[..outcome.movements.len().min(MOVEMENTS_SHOWN)], &outcome.currency))?;
        say("\nThe table `restatements` has every change.")?;
    }
    for notice in reader.rows::<Notice>("summary/notices", Vec::new())? {
        let mut sizes = vec![match (notice.subjects, notice.example.unwrap_or_default()) {
            (1, example) => example,
            (count, example) => format!("{example} and {} more", count - 1),
        }];
        sizes.extend(notice.gpu_hours.map(|hours| format!("{hours:.1} GPU-hours")));
        sizes.extend(notice.cost.map(|cost| cost.display(&outcome.currency)));
        say(format_args!("\nNotice: {} ({}). {}", notice.kind.replace('_', " "), sizes.join(", "), notice.fix))?;
    }
    if outcome.skipped > 0 {
        say(format_args!(
            "\nSkipped {}; the table `skipped_inputs` says where.",
            counted(outcome.skipped, "unusable record")
        ))?;
    }
    say(format_args!(
        "\n{}; {} delivered.",
        counted(outcome.alerts.len(), "new alert"),
        counted(outcome.delivered, "message")
    ))
}

pub fn preview(outcome: &Outcome) -> Result<()> {
    moved(outcome)?;
    say("Nothing was published or sent.")
}

/// How the teams' costs would move.
pub fn moved(outcome: &Outcome) -> Result<()> {
    if outcome.movements.is_empty() && outcome.failures.is_empty() {
        say("No team's cost would move.")
    } else if outcome.movements.is_empty() {
        say("Apart from what failed, no team's cost would move.")
    } else {
        say(format_args!(
            "Each team's cost, after sharing, would move like this:\n\n{}\n",
            movements(&outcome.movements, &outcome.currency)
        ))
    }
}

/// The most urgent and costly, in full.
pub fn alerts(alerts: &[&Alert]) -> Result<()> {
    let mut ranked = alerts.to_vec();
    ranked.sort_by_key(|alert| std::cmp::Reverse((alert.severity, alert.cost)));
    ranked.iter().copied().take(ALERTS_SHOWN).try_for_each(alert)?;
    match alerts.len().saturating_sub(ALERTS_SHOWN) {
        0 => Ok(()),
        more => say(format_args!("\n`gpuledger alerts` also lists {}.", counted(more, "other new alert"))),
    }
}

fn alert(alert: &Alert) -> Result<()> {
    say(format_args!("\n[{}] {}", alert.severity, alert.title))?;
    alert.message.lines().try_for_each(|line| say(format_args!("  {line}")))?;
    alert.command.iter().try_for_each(|command| say(format_args!("  For more, run: {command}")))
}

fn movements(movements: &[Movement], currency: &str) -> Grid {
    let cause = movements.iter().any(|movement| movement.cause.is_some()).then_some(("changed input", false));
    let columns = [("month", false), ("team", false), ("before", true), ("after", true), ("change", true)];
    let mut grid = Grid::new(columns.into_iter().chain(cause));
    for Movement { billing_period, team, previous_cost, cost, cause } in movements {
        let change =
            format!("{}{}", if cost > previous_cost { "+" } else { "" }, (*cost - *previous_cost).display(currency));
        let cells =
            [billing_period.clone(), team.clone(), previous_cost.display(currency), cost.display(currency), change];
        grid.push(cells.into_iter().chain(cause.clone()));
    }
    grid
}
