//! Rules, alerts and their delivery.

mod budgets;
mod channels;
mod delivery;
mod drill;
mod health;
mod rules;

use serde_json::Value;

use crate::support::{Mock, Project};

/// Raises one alert for each run, so that a test decides by its bill which alerts hold.
const EACH_RUN: &str = "severity = 'warning'\ntitle = '{{ key }} cost {{ cost | money }}'\nmessage = 'See {{ key }}.'\n\
    command = 'gpuledger explain run {{ key | shell }}'\n\
    sql = \"select run_id as key, team, cost, case when cost >= 100 then 'critical' end as severity from runs\"";

/// The tests' bills end weeks before their clock.
const NOT_STALE: &str = "[rules.stale-source]\nenabled = false\n";

fn with_each_run(settings: &str) -> Project {
    let mut project = Project::new(&format!("rules_dir = 'rules'\n{settings}\n{NOT_STALE}"));
    project.write("rules/each-run.toml", EACH_RUN);
    project
}

fn channel(name: &str, kind: &str, mock: &Mock) -> String {
    let own = match kind {
        "pagerduty" => "routing_key = '0123456789abcdef0123456789abcdef'",
        "webhook" => "secret = 'whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw'",
        _ => "",
    };
    format!("[channels.{name}]\nkind = '{kind}'\nurl = '{}/hooks/very-secret-token'\n{own}\n", mock.url)
}

fn bodies(mock: &Mock) -> Vec<Value> {
    mock.take_requests().iter().map(|request| serde_json::from_str(&request.body).unwrap()).collect()
}
