//! Reports, statements and the dashboard. 10 February is the Tuesday of 2026-W07.

mod access;
mod actions;
mod costs;
mod dashboard;
mod explore;
mod kept_answers;
mod problems;
mod report;
mod sending;
mod statement;

pub use actions::idle_company;

use crate::support::*;

pub const MARKUP: &str = "<script>alert(1)</script>";
pub const FORMULA: &str = "=1+1";

/// An hour of storage on each of these days of February, which takes the bill that far.
pub fn storage(days: std::ops::RangeInclusive<i32>, team: &str) -> Vec<Line> {
    days.map(|day| Line::new("Usage", 1).service("AmazonS3").tag("Team", team).at(hour((day - 10) * 24 + 23))).collect()
}

/// An invoiced February. In W07, research has a four-GPU machine for ten hours at $8: a job holds two GPUs, one busy and
/// one idle; of the others one is idle and one has no telemetry. Vision's figures all have a 7 in them.
pub fn company(settings: &str) -> Project {
    let mut bill = Line::instance("i-lab", "g5.12xlarge", 8).tag("Team", "research").tag("Project", "llm").hours(0..10);
    bill.extend(storage(1..=28, "research"));
    bill.push(spend("vision", "secret-run", 777.77).tag("Project", "secret-project").tag("Owner", "secret-owner"));
    bill.extend([spend(MARKUP, MARKUP, 5.0).tag("Project", MARKUP), spend(FORMULA, FORMULA, 6.0)]);
    bill.extend([reserved(spend("vision", "secret-reserved", 0.0), 1.0), reservation_fee(671).tag("Team", "vision")]);
    let mut project = Project::new(&format!(
        "{settings}\n[teams.research]\nslurm_accounts = 'llm'\ngpu_budget = 100\ncost_centre = 4100\napprovers = 'grace'\n\
         [teams.vision]\ngpu_budget = 777"
    ));
    let gpu = |number, value| Series::gpu("i-lab", number).hours(0, 10, value);
    let gpus = [gpu(0, 90).label("hpc_job", "41"), gpu(1, 0).label("hpc_job", "41"), gpu(2, 0)];
    let job = Job::new("41", "i-lab", 2).hours(0, 10).set("JobName", MARKUP);
    project.bill(&closed(&bill)).metrics(&gpus).jobs(&[job]).run();
    project
}

pub fn csv_rows(text: &str) -> Vec<std::collections::HashMap<String, String>> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

/// The addresses in a page's links.
pub fn links(html: &str) -> Vec<String> {
    let found = regex::Regex::new(r#"<a [^>]*href="([^"]*)""#).unwrap();
    let unescaped = |found: regex::Captures| found[1].replace("&amp;", "&").replace("&#x2f;", "/");
    found
        .captures_iter(html)
        .map(unescaped)
        .filter(|link| link.starts_with('/'))
        .map(|link| link.split('#').next().unwrap().to_owned())
        .collect()
}

/// As whoever has the server's sign-in link.
fn get(served: &Served, path: &str) -> Page {
    served.get(&served.link_token, path)
}

/// These columns of a download, with numbers in their shortest form.
fn downloaded(served: &Served, path: &str, columns: &str) -> Vec<String> {
    let cell = |text: &String| text.parse::<f64>().map_or(text.clone(), |number| number.to_string());
    let rows = csv_rows(&get(served, path).is(200).body);
    rows.iter().map(|row| columns.split(' ').map(|column| cell(&row[column])).collect::<Vec<_>>().join(" ")).collect()
}
