//! Departments, dimensions, pooled rates, budgets, forecasts, purchases and the savings that happened.

mod budgets;
mod focus;
mod forecasts;
mod groupings;
mod pooled_rates;
mod purchases;
mod savings;

pub use focus::every_kind_of_line;

use crate::support::*;

/// Research and vision are in ml, which is in science. Serving has no parent.
const DEPARTMENTS: &str = "[teams.science]\ncost_centre = 4000\napprovers = 'joan'\n[teams.ml]\nparent = 'science'\n\
    [teams.research]\nparent = 'ml'\n[teams.vision]\nparent = 'ml'\n[teams.serving]\n";

/// The line for each hour from the start of one day to the start of another.
fn hourly(line: &Line, from: &str, until: &str) -> Vec<Line> {
    (date(from)..date(until)).step_by(HOUR as usize).map(|start| line.clone().at(start)).collect()
}
