//! One dominant problem at a time, in a company whose only other waste is a notebook that is forgotten at night.

use super::*;

const DAYS: std::ops::Range<i32> = -22 * 24..6 * 24;

fn measured(host: &str, hours: std::ops::Range<i32>, memory_mib: f64, utilization: impl Fn(i64) -> f64) -> [Series; 2] {
    let times = || (hour(hours.start)..hour(hours.end)).step_by(300);
    [
        Series { samples: times().map(|time| (time, utilization(time))).collect(), ..Series::gpu(host, 0) },
        Series {
            samples: times().map(|time| (time, memory_mib)).collect(),
            ..Series::gpu(host, 0).metric("DCGM_FI_DEV_FB_USED")
        },
    ]
}

fn planted(settings: &str, bill: Vec<Line>, series: &[Series]) -> Project {
    let notebook = Line::gpu("i-notebook", 1).tag("Team", "research").tag("Workload", "development").hours(DAYS);
    let by_day =
        measured("i-notebook", DAYS, 22_000.0, |time| if (7..19).contains(&(time / HOUR % 24)) { 90.0 } else { 0.0 });
    let mut project = Project::new(settings);
    project.as_of("2026-02-16T06:00:00Z").bill(&[notebook, bill].concat()).metrics(&[&by_day[..], series].concat());
    project
}

/// What comes before the first section.
fn first_lines(project: &Project, flags: &str) -> String {
    let report = project.cli(&format!("report {flags}")).exits(0).stdout;
    report.split("WHAT TO ACT ON").next().unwrap().to_owned()
}

#[track_caller]
fn assert_says(lines: &str, words: &[&str]) {
    assert!(words.iter().all(|words| lines.contains(words)), "{words:?}:\n{lines}");
}

#[test]
fn an_idle_run_is_named_with_its_owner() {
    let bill = Line::gpu("i-node", 50).tag("Team", "research").hours(0..20);
    let mut project = planted("", bill, &measured("i-node", 0..20, 0.0, |_| 0.0));
    project.jobs(&[Job::new("41", "i-node", 1).hours(0, 20)]).run();
    let action =
        "Recommended action: train/41 (pretrain) held GPUs and left them idle: $1,000.00 lost (ada). Ask ada why";
    assert_says(&first_lines(&project, "--team research"), &[action]);
    project.cli("report --team research").says("2. Stop i-notebook at night");
}

#[test]
fn a_pod_that_is_still_idle_is_to_be_ended() {
    let pod = measured("i-node", DAYS, 0.0, |_| 0.0).map(|series| series.pod("serving", "old-model"));
    let project = planted("[teams.serving]", reserved(Line::gpu("i-node", 0), 5.0).hours(DAYS), &pod);
    project.run();
    assert_says(&first_lines(&project, "--team serving"), &["old-model", "$840.00 lost", "It is still running"]);
}

#[test]
fn idle_prepaid_capacity_is_to_be_filled_and_never_stopped() {
    let node = reserved(Line::gpu("i-node", 0), 5.0).tag("Team", "platform");
    let project = planted("", node.hours(DAYS), &measured("i-node", DAYS, 0.0, |_| 0.0));
    project.run();
    let lines = first_lines(&project, "--team platform");
    assert_says(&lines, &["Prepaid and idle: $840.00", "stopping saves nothing", "that could use it: research"]);
    project.cli("report --team platform").never_says("Stop ");
}

#[test]
fn a_risky_step_never_leads_and_its_risk_goes_with_it() {
    let services = ["a", "b", "c", "d"];
    let service = |name| {
        Line::instance(&format!("i-{name}"), "g4dn.xlarge", 20).tag("Team", "serving").tag("Workload", "inference")
    };
    let series = services.map(|name| measured(&format!("i-{name}"), DAYS, 2000.0, |_| 10.0));
    let project = planted("", services.map(|name| service(name).hours(DAYS)).concat(), series.as_flattened());
    project.run();
    assert_says(&first_lines(&project, "--company"), &["Recommended action: Stop i-notebook", "Low risk."]);
    assert_says(&first_lines(&project, "--team serving"), &["Time busy: 100.0%", "Mean utilization: 10.0%"]);
    project
        .cli("report --team serving")
        .never_says("Recommended action")
        .says("one fault can stop 4")
        .says("High risk. Time-slicing");
}

#[test]
fn a_budget_that_was_passed_comes_first_with_its_day() {
    let project = planted("[teams.research]\ngpu_budget = 300", Vec::new(), &[]);
    project.run();
    let lines = first_lines(&project, "--team research");
    assert_eq!(
        lines.lines().nth(4),
        Some("The budget of research was exceeded on 13 February: 120.0% is used in February 2026.")
    );
}

#[test]
fn a_rise_is_put_down_to_its_team_and_job() {
    let nightly = |day: i32, cost: f64| spend("vision", &format!("detector-{}", day + 10), cost).at(hour(day * 24));
    let bill =
        (-8..6).map(|day| nightly(day, if day < -1 { 10.0 } else { 110.0 })).chain([spend("serving", "chat", 5.0)]);
    let project = planted("", bill.collect(), &[]);
    project.run();
    let report = project.cli("report --company --format markdown").exits(0).says("+$705.00 (+296%)");
    report.says("| vision | +$700.00 | detector on A10G |\n| serving | +$5.00 | chat on A10G |\n| Total | +$705.00 |");
}

#[test]
fn a_recurring_job_that_idles_is_one_problem_and_its_node_is_not_to_be_stopped() {
    let series = measured("i-node", DAYS, 9000.0, |time| if time / HOUR % 24 < 8 { 90.0 } else { 0.0 });
    let mut project = planted("", Line::gpu("i-node", 10).tag("Team", "research").hours(DAYS), &series);
    let jobs: Vec<Job> = (-22..6)
        .map(|day: i32| Job::new(&(day + 100).to_string(), "i-node", 1).hours(day * 24, day * 24 + 24))
        .collect();
    project.jobs(&jobs).run();
    // Seven days of 16 idle hours at 10.
    assert_says(
        &first_lines(&project, "--team research"),
        &["7 runs of pretrain left GPUs idle part of the time: $1,120.00"],
    );
    project.cli("advise").never_says("Stop i-node");
}

#[test]
fn the_column_beside_the_amount_has_a_plain_heading() {
    let mut project = Project::new("");
    project.bill(&[spend("research", "a", 10.0)]).run();
    project.cli("report --month 2026-02 --team research --format html").exits(0).says("Kind of amount");
    let report = project.cli("report --month 2026-02 --team research --format json").exits(0).json();
    assert_eq!(report[0]["problems"][0]["kind_of_amount"], "not measured");
}

#[test]
fn a_failure_is_reported_in_the_week_in_which_it_happened() {
    // It loses its node on Tuesday 10 February, and completes a week later.
    let mut project = Project::new("");
    project.as_of("2026-02-24").bill(&Line::gpu("i-a", 10).hours(-24..13 * 24));
    project
        .jobs(&[
            Job::new("7", "i-a", 1).hours(0, 20).set("State", "NODE_FAIL"),
            Job::new("7", "i-a", 1).hours(168, 169),
        ])
        .run();
    project.cli("report --week 2026-W07").says("lost work to failed attempts").says("$200.00");
    project.cli("report --week 2026-W08").exits(0).never_says("lost work");
}
