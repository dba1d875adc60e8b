//! The ledger's rows behind a figure.

use anyhow::Result;
use serde::Deserialize;

use super::page::{Page, View};
use crate::engine::Parameters;
use crate::models::built_in;
use crate::report::Span;
use crate::report::document::{Document, Figure, Section};
use crate::text::{counted, quantity};
use crate::values::money::Money;
use crate::values::time::Time;

const FILTERS: [&str; 8] = ["state", "project", "workload", "run", "resource", "commitment", "own_team", "payer"];

pub fn page(page: &Page<'_>) -> Result<View> {
    let (scope, span) = (&page.scope, page.span()?);
    let day = page.given("day").parse::<Time>().map(Time::date).unwrap_or_default();
    let mut filters = Vec::from(FILTERS.map(|name| (name, page.given(name))));
    filters.push(("day", &day));
    let mut parameters = scope.parameters(&filters);
    parameters.extend(span.unwrap_or(Span::Days(Time::EARLIEST, Time::LATEST)).parameters("span"));
    parameters.push(("has_span".to_owned(), span.is_some().into()));

    let (figures, rows) = chosen_rows(page, "pages/chosen", parameters)?;
    let view = match span {
        Some(span) => {
            View::of_all_time(Document { figures, ..Document::of("Ledger", format!("{span}, in UTC"), vec![rows]) })
        }
        None => View::of(Document { figures, ..page.dated("Ledger", vec![rows]) }),
    };
    Ok(View { fields: &["state"], ..view })
}

/// The totals and the rows of a compiled-in query that chooses rows of the ledger.
pub fn chosen_rows(page: &Page<'_>, query: &str, parameters: Parameters) -> Result<(Vec<Figure>, Section)> {
    #[derive(Deserialize)]
    struct Totals {
        rows: i64,
        cost: Option<Money>,
        gpu_hours: Option<f64>,
    }
    let (scope, mut reader) = (&page.scope, page.scope.reader().clone());
    reader.define_when_read("chosen", built_in(query)?, parameters);
    let shown = (built_in("pages/ledger")?.to_owned(), Vec::new());
    let rows = page.listing("ledger", "Rows", &reader, shown, |table| table.link(scope, "run", "/run", &[]))?;
    let totals: Option<Totals> = reader.rows("pages/chosen_totals", Vec::new())?.pop();
    let figures = totals.and_then(|Totals { rows, cost, gpu_hours }| {
        let note = format!("amortized and net, over {}", counted(rows, "row"));
        Some(vec![
            Figure::new("Cost", cost?.display(&scope.billing.currency), note, None),
            Figure::new("GPU-hours", gpu_hours.map_or("Unknown".to_owned(), quantity), "as billed", None),
        ])
    });
    Ok((figures.unwrap_or_default(), rows.when_empty("No row matches. Remove a filter, or choose another period.")))
}
