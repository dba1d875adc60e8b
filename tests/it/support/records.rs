use std::collections::BTreeMap;

use serde_json::json;

use super::{hour, spelled};

const FIELDS: [&str; 13] = [
    "Cluster",
    "JobID",
    "User",
    "Account",
    "Partition",
    "State",
    "Submit",
    "Start",
    "End",
    "ElapsedRaw",
    "NodeList",
    "AllocTRES",
    "JobName",
];

/// A row of `sacct`: Ada's completed job on the cluster `train`, under the account `llm`.
#[derive(Clone, Debug)]
pub struct Job(BTreeMap<&'static str, String>);

impl Job {
    /// Runs from hour 0 to hour 1. A node that is named after its instance needs no node map.
    pub fn new(id: &str, nodes: &str, gpus: u32) -> Self {
        let job =
            Self(BTreeMap::new()).set("Cluster", "train").set("JobID", id).set("User", "ada").set("Account", "llm");
        let job =
            job.set("Partition", "gpu").set("State", "COMPLETED").set("NodeList", nodes).set("JobName", "pretrain");
        job.set("AllocTRES", format!("cpu=8,gres/gpu={gpus}")).span(hour(0), hour(1))
    }

    pub fn set(mut self, field: &'static str, value: impl ToString) -> Self {
        self.0.insert(field, value.to_string());
        self
    }

    pub fn span(self, start: i64, end: i64) -> Self {
        let local = |time| spelled(time, "%Y-%m-%dT%H:%M:%S");
        self.set("Submit", local(start))
            .set("Start", local(start))
            .set("End", local(end))
            .set("ElapsedRaw", end - start)
    }

    pub fn hours(self, start: impl Into<f64>, end: impl Into<f64>) -> Self {
        self.span(hour(start), hour(end))
    }
}

pub fn sacct(jobs: &[Job]) -> String {
    let rows = jobs.iter().map(|job| FIELDS.map(|field| job.0[field].as_str()).join("|") + "\n");
    FIELDS.join("|") + "\n" + &rows.collect::<String>()
}

/// A Prometheus series.
#[derive(Clone, Debug)]
pub struct Series {
    pub labels: BTreeMap<String, String>,
    pub samples: Vec<(i64, f64)>,
}

impl Series {
    pub fn new(metric: &str) -> Self {
        Self { labels: BTreeMap::new(), samples: Vec::new() }.metric(metric)
    }

    /// dcgm-exporter's utilization of one GPU.
    pub fn gpu(host: &str, index: u32) -> Self {
        let series = Self::new("DCGM_FI_DEV_GPU_UTIL").label("Hostname", host).label("gpu", &index.to_string());
        series.label("UUID", &format!("GPU-{host}-{index}"))
    }

    pub fn metric(self, name: &str) -> Self {
        self.label("__name__", name)
    }

    pub fn label(mut self, name: &str, value: &str) -> Self {
        self.labels.insert(name.to_owned(), value.to_owned());
        self
    }

    pub fn pod(self, namespace: &str, pod: &str) -> Self {
        self.label("namespace", namespace).label("pod", pod)
    }

    /// Adds a sample a minute between these hours.
    pub fn hours(self, start: impl Into<f64>, end: impl Into<f64>, value: impl Into<f64>) -> Self {
        self.span(hour(start), hour(end), value)
    }

    pub fn span(mut self, start: i64, end: i64, value: impl Into<f64>) -> Self {
        let value = value.into();
        self.samples.extend((start..end).step_by(60).map(|time| (time, value)));
        self
    }
}

/// A saved answer of `query_range`.
pub fn answer(series: &[Series]) -> String {
    let entry = |series: &Series| {
        let values: Vec<_> = series.samples.iter().map(|(time, value)| json!([time, value.to_string()])).collect();
        json!({"metric": series.labels, "values": values})
    };
    json!({"status": "success", "data": {"resultType": "matrix", "result": series.iter().map(entry).collect::<Vec<_>>()}}).to_string()
}
