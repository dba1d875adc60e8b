//! A run: its attempts, its GPUs over time and its bill lines.

use anyhow::Result;
use datafusion::scalar::ScalarValue;
use serde::Deserialize;

use super::page::{Page, View};
use crate::engine::{Parameters, moment};
use crate::gate::Refusal;
use crate::models::built_in;
use crate::report::TeamName;
use crate::report::document::{Bar, Chart, Document, Figure, GPU_STATES, Section, axis, stacked};
use crate::report::table::{Table, page_of};
use crate::text::quantity;
use crate::text::{one_line, percent};
use crate::values::money::Money;
use crate::values::time::{DAY, HOUR, Time};

const FEWEST_BARS: i64 = 7;
const MOST_BARS: i64 = 96;

/// The row of `queries/app/pages/run_span.sql`: what the viewer's teams were billed for it.
#[derive(Deserialize)]
struct Span {
    first_at: Time,
    last_at: Time,
    gpu_hours: Option<f64>,
    cost: Money,
    idle_cost: Option<Money>,
    busy_share: Option<f64>,
    /// A day, where the bill is not by the hour.
    row_seconds: i64,
}

/// A row of `queries/app/pages/run_steps.sql`, in GPUs on average.
#[derive(Deserialize)]
struct Step {
    start: Time,
    busy: f64,
    idle: f64,
    unmeasured: f64,
}

pub fn page(page: &Page<'_>) -> Result<View> {
    let (scope, id) = (&page.scope, page.given("run"));
    let (reader, currency) = (scope.reader(), scope.billing.currency.as_str());
    let named = || vec![("run".to_owned(), ScalarValue::from(id))];
    let span: Option<Span> = reader.query(built_in("pages/run_span")?, named())?.rows()?.pop();
    let span = span
        .ok_or_else(|| Refusal::NotFound("no run with this name was found in the teams that you can see".to_owned()))?;
    let hours = [1, 2, 3, 6, 12, 24, 48, 168, 720].into_iter().map(|hours| hours * HOUR);
    let step = hours
        .filter(|step| *step >= span.row_seconds)
        .find(|step| (span.last_at - span.first_at) / step <= MOST_BARS)
        .unwrap_or(90 * DAY);
    let parameters = || -> Parameters {
        let more = [("first", moment(span.first_at)), ("last", moment(span.last_at)), ("step", step.into())];
        named().into_iter().chain(more.map(|(name, value)| (name.to_owned(), value))).collect()
    };

    let about = Table::of(reader.query(built_in("pages/run_facts")?, named())?, 1, currency)?;
    let steps: Vec<Step> = reader.query(built_in("pages/run_steps")?, parameters())?.rows()?;
    let mut sections = vec![Section {
        id: "use",
        title: "GPUs over time".to_owned(),
        chart: Some(chart(&steps, &span, step)),
        ..Section::default()
    }];
    // A type whose GPUs are not known has no hours to draw.
    sections.retain(|_| !steps.is_empty());
    // These are about the run as a whole, so they are shown only to those who may see all of it.
    let holders: Vec<TeamName> = reader.query_all_teams(built_in("pages/run_teams")?, parameters())?.rows()?;
    if !about.rows.is_empty() && holders.iter().all(|holder| page.who.sees(&holder.team)) {
        let attempts = page.paged("attempts", "Attempts", |skipped, most| {
            let sql = page_of("pages/run_attempts", skipped, most)?;
            Table::of(reader.query_all_teams(&sql, named())?, most, currency)
        })?;
        sections.push(Section {
            id: "about",
            title: "Details".to_owned(),
            facts: Figure::from_first_row(&about),
            ..Section::default()
        });
        sections.push(attempts.when_empty("This run has no job record. It was identified by its pods or its tag."));
    }
    sections.push(page.paged("lines", "Bill lines", |skipped, most| {
        let sql = page_of("pages/run_lines", skipped, most)?;
        Ok(Table::of(reader.query(&sql, parameters())?, most, currency)?.link(scope, "cost", "/ledger", &[]))
    })?);

    let to_lines = || Some("#lines".to_owned());
    let unknown = || "Unknown".to_owned();
    let figures = vec![
        Figure::new("GPU cost", span.cost.display(currency), "over all its attempts", to_lines()),
        Figure::new(
            "Idle",
            span.idle_cost.map_or_else(unknown, |idle| idle.display(currency)),
            "on GPUs that it held",
            to_lines(),
        ),
        Figure::new(
            "Utilization",
            span.busy_share.map_or_else(unknown, |share| percent(Some(share))),
            "of its measured GPU time was busy",
            None,
        ),
        Figure::new("GPU-hours", span.gpu_hours.map_or_else(unknown, quantity), "as billed", to_lines()),
    ];
    let when = |time: Time| time.utc().format("%-d %b %Y, %H:%M").to_string();
    let subtitle = format!("Billed from {} to {}, in UTC", when(span.first_at), when(span.last_at));
    Ok(View::unfiltered(Document { figures, ..Document::of(&one_line(id), subtitle, sections) }))
}

fn chart(steps: &[Step], span: &Span, step: i64) -> Chart {
    let (top, ticks) = axis(steps.iter().map(|step| step.busy + step.idle + step.unmeasured).fold(0.0, f64::max));
    let starts = std::iter::successors(Some(span.first_at.floor(step)), |start| Some(*start + step))
        .take_while(|start| *start < span.last_at.max(span.first_at + FEWEST_BARS * step));
    let bar = |start: Time| {
        let [busy, idle, unmeasured] = steps
            .iter()
            .find(|step| step.start == start)
            .map_or([0.0; 3], |step| [step.busy, step.idle, step.unmeasured]);
        Bar {
            label: start.utc().format(if step < DAY { "%-d %b %H:%M" } else { "%-d %b" }).to_string(),
            value: format!("{} busy, {} idle, {} unmeasured", quantity(busy), quantity(idle), quantity(unmeasured)),
            is_incomplete: false,
            parts: stacked(&[busy, idle, 0.0, unmeasured], top),
            href: None,
        }
    };
    let axis = if step == HOUR {
        "GPUs, on average over each hour".to_owned()
    } else {
        format!("GPUs, on average over each {} hours", step / HOUR)
    };
    Chart { axis, ticks, bars: starts.map(bar).collect(), legend: vec![GPU_STATES[0], GPU_STATES[1], GPU_STATES[3]] }
}
