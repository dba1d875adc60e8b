mod alerts;
mod data_folder;
mod explain;
mod first_steps;
mod query;
mod recomputing;

use crate::support::Line;

/// An hour of one GPU that is tagged with a team and a run.
fn spend(team: &str, run: &str, cost: f64) -> Line {
    Line::gpu(&format!("i-{run}"), cost).tag("Team", team).tag("RunId", run)
}
