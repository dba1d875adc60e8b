//! The demo's `gpuledger.toml` and `README.txt`.

use std::path::Path;

use anyhow::Result;
use chrono::Datelike;

use super::company::{Company, PAYER, PRODUCTION, Span, TRAINING};
use super::write_file;
use crate::values::time::DAY;

pub const README: &str = "\
All data in this folder is invented. `gpuledger demo` wrote it; no real company, person or bill is in it.

bills/          a CUR 2.0 export: hourly, with resource ids and tags
azure/          a FOCUS export from Azure: daily, for one machine without telemetry
metrics/        saved Prometheus answers for a Slurm and a Kubernetes cluster, and single instances' nvidia-smi logs
jobs/           the Slurm cluster's sacct output
units/          a chat service's vLLM counters
nodes.csv       which instance bore which Slurm node name, and when
gpuledger.toml  the settings
";

/// Each team's monthly budget: a multiple of its usual spend, so that some teams are over and some under.
pub fn budgets(company: &Company) -> [(&'static str, f64); 4] {
    // Whatever the day, this month is still judged and has at least 13 days of spend.
    let judged = Span::of((company.span.end - 13 * DAY).month());
    [("research", 0.85), ("vision", 1.05), ("serving", 1.4), ("platform", 1.6)].map(|(team, multiple)| {
        let usual = company.gpu_spend(team, company.span) * 730.0 / company.span.hours();
        // One team must be past half of its budget, so that there is always an alert to show.
        let ceiling = if team == "research" { 1.9 * company.gpu_spend(team, judged) } else { f64::INFINITY };
        (team, ((usual * multiple).min(ceiling) / 500.0).floor() * 500.0)
    })
}

pub fn write(folder: &Path, company: &Company) -> Result<()> {
    let [research, vision, serving, platform] = budgets(company).map(|(_, budget)| budget);
    let quarter = (company.span.end - DAY).utc();
    let quarter = format!("{}-Q{}", quarter.year(), quarter.month0() / 3 + 1);
    let science = (research + vision) * 3.5;
    let settings = format!(
        r#"# An invented company. Change a team or a budget, then run `gpuledger run` in this folder.

[[bills]]
path = "bills"                  # or s3://bucket/prefix

[[bills]]
path = "azure"

[[metrics]]
path = "metrics"                # or prometheus = "http://prometheus:9090"

[[jobs]]
path = "jobs"                   # or command = "sacct"

[[nodes]]
path = "nodes.csv"              # Kubernetes nodes join through kube_node_info

[[units]]
name = "chat"
team = "applied"
project = "chat"
preset = "vllm"
path = "units"                  # or prometheus = "http://prometheus:9090"

[economics.checkpoint_minutes]  # by project or job name, for runs that have no CheckpointInterval tag
llm-pretrain = 60

# A team's own name in a Team tag needs no setting.
[teams.research]
parent = "science"
aliases = ["ML Research"]
slurm_accounts = ["llm"]
gpu_budget = {research}              # a month

[teams.vision]
parent = "science"
slurm_accounts = ["cv"]
namespaces = ["vision"]
gpu_budget = {vision}

[teams.serving]
parent = "product"
namespaces = ["serving"]
gpu_budget = {serving}

[teams.applied]
parent = "product"

# Runs both clusters, so it owns the GPU time that nobody held and the commitments that went unused.
[teams.platform]
accounts = ["{PAYER}", "{TRAINING}", "{PRODUCTION}"]
gpu_budget = {platform}

[[budgets]]
department = "science"
from = "{quarter}"
until = "{quarter}"
amount = {science}

[[budgets]]
owner = "u1005"
gpu_hours = 6000                # a month

[[budgets]]
dimension = {{ customer = "acme" }}
amount = 15000

[dimensions]                    # from tags, pods' labels and jobs' comments
customer = ["Customer"]

[job_projects.names]            # for jobs whose comment or wckey names no project
"llm-*" = "llm"
"depth-*" = "depth"

[chargeback]
pooled_rates = true             # every team pays the same for the same GPU

# With no channel, alerts are recorded and printed. To send them:
#
# [channels.finops]
# kind = "slack"
# url = "${{SLACK_URL}}"
#
# [alerts]
# notify = ["finops"]
"#
    );
    write_file(&folder.join("gpuledger.toml"), settings)?;
    write_file(&folder.join("README.txt"), README)
}
