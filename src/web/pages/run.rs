//! A run: its attempts, its GPUs over time and its bill lines.

use anyhow::{Result, ensure};
use datafusion::scalar::ScalarValue;
use serde::Deserialize;

use super::page::{Page, View};
use crate::engine::{Parameters, moment};
use crate::gate::Refusal;
use crate::models::built_in;
use crate::report::document::{Bar, Chart, Document, Figure, GPU_STATES, Section, Series, axis, stacked};
use crate::report::{Estimate, TeamName};
use crate::text::{one_line, percent, quantity};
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
    mean_utilization: Option<f64>,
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
    let span: Option<Span> = reader.rows("pages/run_span", named())?.pop();
    let estimate: Option<Estimate> = reader.rows("explain/estimate", vec![("name".to_owned(), id.into())])?.pop();
    let so_far = estimate.iter().flat_map(|estimate| estimate.figures(currency));
    let notices = Vec::from_iter(estimate.as_ref().and_then(Estimate::caveat));
    let Some(span) = span else {
        let refusal = Refusal::NotFound("no run with this name was found in the teams that you can see".to_owned());
        ensure!(estimate.is_some(), refusal);
        let subtitle = "No bill has this run yet, so these figures are estimates".to_owned();
        let document = Document::of(&one_line(id), subtitle, beyond_the_ledger(page, id)?);
        return Ok(View::unfiltered(Document { figures: so_far.collect(), notices, ..document }));
    };
    let hours = [1, 2, 3, 6, 12, 24, 48, 168, 720].into_iter().map(|hours| hours * HOUR);
    let step = hours
        .filter(|step| *step >= span.row_seconds)
        .find(|step| (span.last_at - span.first_at) / step <= MOST_BARS)
        .unwrap_or(90 * DAY);
    let parameters = || -> Parameters {
        let more = [("first", moment(span.first_at)), ("last", moment(span.last_at)), ("step", step.into())];
        named().into_iter().chain(more.map(|(name, value)| (name.to_owned(), value))).collect()
    };

    let about = scope.table("pages/run_facts", &[("run", id)], 1)?;
    let steps: Vec<Step> = reader.rows("pages/run_steps", parameters())?;
    let mut sections = vec![Section {
        id: "use",
        title: "GPUs over time".to_owned(),
        chart: Some(chart(&steps, &span, step)),
        ..Section::default()
    }];
    // A type whose GPUs are not known has no hours to draw.
    sections.retain(|_| !steps.is_empty());
    // These are about the run as a whole, so they are shown only to those who may see all of it.
    let holders: Vec<TeamName> = reader.of_all_teams().rows("pages/run_teams", parameters())?;
    if !about.rows.is_empty() && holders.iter().all(|holder| page.who.sees(&holder.team)) {
        let query = (built_in("pages/run_attempts")?.to_owned(), named());
        let attempts = page.listing("attempts", "Attempts", &reader.of_all_teams(), query, |table| table)?;
        let query = (built_in("pages/earlier_runs")?.to_owned(), named());
        let earlier = page.listing("earlier", "Earlier runs of the same job", reader, query, |table| {
            table.link(scope, "run", "/run", &[])
        })?;
        sections.push(Section {
            id: "about",
            title: "Details".to_owned(),
            facts: Figure::from_first_row(&about),
            ..Section::default()
        });
        sections.push(attempts.when_empty("This run has no job record. It was identified by its pods or its tag."));
        sections.push(
            earlier.with_note("The mean leaves out those of these ten that were cut short or are only partly billed."),
        );
    }
    let query = (built_in("pages/run_lines")?.to_owned(), parameters());
    sections.push(page.listing("lines", "Bill lines", reader, query, |table| table)?);
    sections.extend(beyond_the_ledger(page, id)?);

    let (from, to) = (span.first_at.date(), (span.last_at - 1).date());
    let rows = |state| {
        Some(scope.link("/ledger", &[("run", id), ("from", &from), ("to", &to), ("state", state), ("period", "")]))
    };
    let unknown = || "Unknown".to_owned();
    let share = |share: Option<f64>| share.map_or_else(unknown, |share| percent(Some(share)));
    let idle = span.idle_cost.map_or_else(unknown, |idle| idle.display(currency));
    let billed = [
        Figure::new("GPU cost", span.cost.display(currency), "over all its attempts", rows("gpu_time")),
        Figure::new("Idle", idle, "on GPUs that it held", span.idle_cost.and(rows("idle"))),
        Figure::new("Time busy", share(span.busy_share), "of its measured GPU time", None),
        Figure::new("Mean utilization", share(span.mean_utilization), "of its measured GPUs", None),
        Figure::new("GPU-hours", span.gpu_hours.map_or_else(unknown, quantity), "as billed", None),
    ];
    let figures = so_far.chain(billed).collect();
    let when = |time: Time| time.utc().format("%-d %b %Y, %H:%M").to_string();
    let subtitle = format!("Billed from {} to {}, in UTC", when(span.first_at), when(span.last_at));
    Ok(View::unfiltered(Document { notices, figures, ..Document::of(&one_line(id), subtitle, sections) }))
}

/// Its estimates, and its runs in an experiment tracker.
fn beyond_the_ledger(page: &Page<'_>, id: &str) -> Result<Vec<Section>> {
    let filters = [("kind", "run"), ("name", id), ("month", "%")].map(|(name, value)| (name.to_owned(), value.into()));
    let query = (built_in("explain/estimates")?.to_owned(), filters.into());
    let estimates = page.listing("estimates", "Estimates", page.scope.reader(), query, |table| table)?;
    let tracked =
        page.section("tracker", "In the experiment tracker", "pages/run_trackers", &[("run", id)], |mut table| {
            for (cells, values) in table.rows.iter_mut().zip(&table.values) {
                cells[0].href = values["_url"].as_str().map(str::to_owned);
            }
            table
        })?;
    Ok(vec![estimates.with_note("The bill has not reached these hours. It replaces them as it arrives."), tracked])
}

fn chart(steps: &[Step], span: &Span, step: i64) -> Chart {
    let (top, ticks) = axis(steps.iter().map(|step| step.busy + step.idle + step.unmeasured).fold(0.0, f64::max));
    let starts = std::iter::successors(Some(span.first_at.floor(step)), |start| Some(*start + step))
        .take_while(|start| *start < span.last_at.max(span.first_at + FEWEST_BARS * step));
    let legend: Vec<Series> = [GPU_STATES[0], GPU_STATES[1], GPU_STATES[3]].map(Series::from).into();
    let bar = |start: Time| {
        let [busy, idle, unmeasured] = steps
            .iter()
            .find(|step| step.start == start)
            .map_or([0.0; 3], |step| [step.busy, step.idle, step.unmeasured]);
        Bar {
            label: start.utc().format(if step < DAY { "%-d %b %H:%M" } else { "%-d %b" }).to_string(),
            value: format!("{} busy, {} idle, {} unmeasured", quantity(busy), quantity(idle), quantity(unmeasured)),
            is_incomplete: false,
            parts: stacked(&legend, &[busy, idle, unmeasured], top),
            href: None,
        }
    };
    let axis = if step == HOUR {
        "GPUs, on average over each hour".to_owned()
    } else {
        format!("GPUs, on average over each {} hours", step / HOUR)
    };
    Chart { axis, ticks, bars: starts.map(bar).collect(), legend }
}
