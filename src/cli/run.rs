//! `gpuledger run`.

use anyhow::Result;
use clap::Args;

use super::{Exit, Global, summary};
use crate::engine::Reader;
use crate::pipeline::{Outcome, Pipeline};

#[derive(Args)]
pub struct Arguments {
    /// Show how each team's cost would move, and publish and send nothing
    #[arg(long)]
    preview: bool,
}

pub fn main(global: &Global, arguments: &Arguments) -> Result<Exit> {
    let config = global.load_config(|section| !(arguments.preview && section == "channels"))?;
    let (lake, state) = super::open(&global.data_dir(&config))?;
    let pipeline = Pipeline { config: &config, lake: &lake, state: &state, as_of: global.as_of() };
    if arguments.preview {
        let outcome = pipeline.preview()?;
        let shown = summary::preview(&outcome);
        return Ok(conclude(&outcome, shown));
    }
    nightly(&pipeline, global.quiet)
}

pub fn nightly(pipeline: &Pipeline<'_>, quiet: bool) -> Result<Exit> {
    let outcome = pipeline.run()?;
    let show = || {
        if !quiet && !outcome.did_nothing {
            summary::published(&Reader::open(pipeline.lake, pipeline.state)?, &outcome)?;
        }
        // An alert that no channel gets must be seen somewhere, so even --quiet prints it.
        let is_shown = |team: Option<&str>| !quiet || pipeline.config.channels_for(team).is_empty();
        outcome.alerts.iter().filter(|alert| is_shown(alert.team.as_deref())).try_for_each(summary::alert)
    };
    Ok(conclude(&outcome, show()))
}

/// By now figures may have changed, so a failure to show them is not exit code 1.
fn conclude(outcome: &Outcome, shown: Result<()>) -> Exit {
    let failures: Vec<String> =
        outcome.failures.iter().cloned().chain(shown.err().map(|error| format!("{error:#}"))).collect();
    for failure in &failures {
        tracing::error!("{failure}");
    }
    if outcome.did_nothing {
        Exit::Failed
    } else if failures.is_empty() {
        Exit::Done
    } else {
        Exit::Incomplete
    }
}
