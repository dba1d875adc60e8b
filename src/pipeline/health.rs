//! Signs of life, so that a job that has stopped running is noticed.

use std::fmt::Write as _;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Pipeline;
use crate::engine::Reader;
use crate::state::State;
use crate::system::http::{self, Response};
use crate::values::secret::Secret;
use crate::values::time::Time;

const LAST_SUCCESS_MARK: &str = "last success";
const LAST_RUN_MARK: &str = "last run";
const LAST_ENDING_MARK: &str = "last ending";
const TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Deserialize)]
struct Sample {
    metric: String,
    help: String,
    /// Its labels, and its value.
    #[serde(flatten)]
    columns: Map<String, Value>,
}

/// How the last nightly run went.
#[derive(Serialize, Deserialize)]
pub struct LastRun {
    pub at: Time,
    pub failures: Vec<String>,
}

impl LastRun {
    pub fn of(state: &State) -> Result<Option<Self>> {
        state.mark(LAST_RUN_MARK)
    }

    /// It harms no figure if this fails.
    pub(super) fn record(&self, state: &State) {
        if let Err(error) = state.set_mark(LAST_RUN_MARK, self) {
            tracing::warn!("cannot record how this run went: {error:#}");
        }
    }
}

pub fn send_heartbeat(url: &Secret) -> Result<()> {
    let send = || {
        let client = http::client(TIMEOUT, None)?;
        let request = || Ok(client.get(url.expose()).build().map_err(reqwest::Error::without_url)?);
        let answer = http::send_with_retries(&client, request, Response::is_temporary_failure)?;
        ensure!(answer.status.is_success(), answer.summary());
        Ok(())
    };
    send().map_err(|error| anyhow!("the heartbeat was not taken: {}", url.scrub(&format!("{error:#}"))))
}

/// Replaces the file in one step, so that a collector never reads half of it.
pub fn write_metrics(pipeline: &Pipeline<'_>, path: &Path) -> Result<()> {
    let text = Reader::open(pipeline.lake, pipeline.state).and_then(|reader| metrics(&reader, pipeline.state));
    text.and_then(|text| crate::system::whole_file::write(path, text)).context("cannot write health.metrics_file")
}

/// For the metrics.
pub fn record_ending(state: &State, exit_code: u8, took: Duration) -> Result<()> {
    if exit_code == 0 {
        state.set_mark(LAST_SUCCESS_MARK, &Time::now())?;
    }
    state.set_mark(LAST_ENDING_MARK, &(Time::now(), exit_code, took.as_secs_f64()))
}

/// Those of the reader's teams, for Prometheus.
pub fn metrics(reader: &Reader<'_>, state: &State) -> Result<String> {
    let success: Option<Time> = state.mark(LAST_SUCCESS_MARK)?;
    let ending: Option<(Time, u8, f64)> = state.mark(LAST_ENDING_MARK)?;
    let own = |metric: &str, help: &str, value: Value| Sample {
        metric: metric.to_owned(),
        help: help.to_owned(),
        columns: Map::from_iter([("value".to_owned(), value)]),
    };
    let mut samples = vec![
        own("last_run_timestamp_seconds", "When the last run ended.", ending.map(|(at, ..)| at.seconds()).into()),
        own(
            "last_success_timestamp_seconds",
            "When a run last ended with exit code 0.",
            success.map(Time::seconds).into(),
        ),
        own("last_run_exit_code", "How the last run ended.", ending.map(|(_, code, _)| code).into()),
        own("last_run_duration_seconds", "How long it took.", ending.map(|(.., seconds)| seconds).into()),
    ];
    samples.extend(reader.rows("summary/metrics", Vec::new())?);
    // A team is shown no deliveries, which is not to say that none wait.
    samples.retain(|sample| reader.teams().is_none() || sample.metric != "pending_deliveries");
    exposition(&samples)
}

/// Prometheus's text format. A sample without a value is left out, since it is not 0.
fn exposition(samples: &[Sample]) -> Result<String> {
    let mut text = String::new();
    let known: Vec<&Sample> = samples.iter().filter(|sample| sample.columns["value"].is_number()).collect();
    for family in known.chunk_by(|a, b| a.metric == b.metric) {
        let name = format!("gpuledger_{}", family[0].metric);
        writeln!(text, "# HELP {name} {}\n# TYPE {name} gauge", family[0].help)?;
        for Sample { columns, .. } in family {
            let labels = columns.iter().filter_map(|(label, value)| {
                let escaped = value.as_str()?.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
                Some(format!("{label}=\"{escaped}\""))
            });
            let labels = Some(labels.collect::<Vec<_>>().join(",")).filter(|labels| !labels.is_empty());
            writeln!(
                text,
                "{name}{} {}",
                labels.map(|labels| format!("{{{labels}}}")).unwrap_or_default(),
                columns["value"]
            )?;
        }
    }
    Ok(text)
}
