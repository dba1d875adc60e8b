//! Damaged input, and input past the limits.

use crate::support::*;

fn february(cost: &str) -> Vec<Line> {
    let mut lines = Line::gpu("i-a", 1).hours(0..40);
    lines.push(Line::gpu("i-b", cost));
    lines
}

fn half(content: impl AsRef<[u8]>) -> Vec<u8> {
    content.as_ref()[..content.as_ref().len() / 2].to_vec()
}

#[test]
fn a_damaged_bill_keeps_its_months_last_good_state_and_is_named() {
    let (lines, csv) = (february("500"), legacy_csv(&february("500")));
    let mut scrambled = cur2_parquet(&lines);
    scrambled[4..400].fill(0xAB);
    let cases = [
        ("csv", csv.as_bytes()[..csv.len() - 30].to_vec(), "cut short"),
        ("csv.gz", half(gzip(&csv)), "cut short"),
        ("csv.gz", vec![0; 100], "not a valid archive"),
        ("csv.zip", half(zipped("cur.csv", &csv)), "cut short"),
        ("parquet", half(cur2_parquet(&lines)), "cut short"),
        ("parquet", scrambled, "damaged"),
        ("csv", legacy_csv(&february("12x")).into_bytes(), "\"12x\" is not an amount"),
        ("csv", legacy_csv(&february("")).into_bytes(), "cost is empty"),
        ("csv", legacy_csv(&february("1e40")).into_bytes(), "is not an amount"),
        ("parquet", cur2_parquet(&february("NaN")), "NaN is not an amount"),
        ("csv", csv.replace("2026-02-10T05:00:00Z", "soon").into_bytes(), "\"soon\" is not a time"),
    ];
    let mut project = Project::new("");
    project.input("bills/2026-01.csv", legacy_csv(&[Line::gpu("i-a", 5).at(date("2026-01-20"))]));
    project.input("bills/2026-02-a.csv", legacy_csv(&february("2"))).run();
    project.input("bills/2026-02-a.csv", legacy_csv(&february("3")));
    for (ending, content, cause) in cases {
        let name = format!("bills/2026-02-b.{ending}");
        project.input(&name, content).try_run().exits(4).says(&name).says(cause);
        project.remove(&name).expect_ledger("billing_period", &["2026-01 1 5", "2026-02 41 42"]);
    }
}

#[test]
fn if_nothing_can_be_read_the_run_fails_and_no_figure_changes() {
    Project::new("[[bills]]\npath = 'nowhere'").try_run().exits(1).says("nowhere");
    let mut project = Project::new("");
    project.bill(&february("2")).run();
    project.bill(&february("two")).try_run().exits(1).says("bill.csv");
    project.expect_totals("42 42");
}

#[test]
fn bad_telemetry_job_and_node_lines_are_skipped_counted_and_reported() {
    let mut project = Project::new("");
    project
        .bill(&[Line::gpu("i-a", 12)])
        .input("nodes/map.csv", "node,instance_id,start,end\ngpu-1,i-a,,\ngpu-2,i-b,never,\n");
    let jobs = sacct(&[
        Job::new("1", "gpu-1", 1),
        Job::new("2", "gpu-1", 1).set("Start", "yesterday"),
        Job::new("3", "gpu-[1-", 1),
        Job::new("4", "gpu-1", 1).hours(1, 0.5),
        Job::new("5", "n[1-999999999]", 1),
    ]);
    project.input("jobs/sacct.txt", [jobs.as_bytes(), b"train|6|\xFF"].concat());
    let log =
        "timestamp, utilization.gpu [%]\n2026/02/10 00:00:00.000, 90 %\n2026/02/10 00:05:00.000, lots\n2026/02/1\n";
    project.input("metrics/gpu-1.csv", log).run().says("sacct.txt").says("gpu-1.csv").says("map.csv");
    project.expect("select kind, skipped from skipped_inputs", &["jobs 5", "telemetry 2", "node maps 1"]);
    project.expect("select run_id, state, cost from ledger", &["train/1 busy 1", "train/1 unmeasured 11"]);
}

#[test]
fn an_unreadable_telemetry_or_job_file_is_named_and_the_rest_publishes() {
    let mut project = Project::new("");
    project.bill(&[Line::gpu("i-a", 12)]).metrics(&[Series::gpu("i-a", 0).hours(0, 0.5, 90)]);
    project.input("metrics/cut.json", half(answer(&[Series::gpu("i-a", 0).hours(0.5, 1, 0)])));
    project
        .input("metrics/refused.json", r#"{"status":"error","error":"query timed out"}"#)
        .input("jobs/letter.txt", "Dear all,\n");
    project.try_run().exits(4).says("cut.json").says("query timed out").says("letter.txt");
    project.expect_ledger("state", &["busy 0.5 6", "unmeasured 0.5 6"]);
}

#[test]
fn telemetry_and_jobs_are_kept_even_when_the_bill_fails() {
    let mut project = Project::new("");
    project
        .bill(&[Line::gpu("i-a", "?")])
        .jobs(&[Job::new("1", "i-a", 1)])
        .metrics(&[Series::gpu("i-a", 0).hours(0, 1, 90)]);
    assert_ne!(project.try_run().code, 0);
    project.bill(&[Line::gpu("i-a", 2)]).remove("jobs/sacct.txt").remove("metrics/answer.json").run();
    project.expect_ledger("run_id, state", &["train/1 busy 1 2"]);
}

#[test]
fn input_past_a_limit_is_refused_and_the_limit_is_named() {
    let long = "x".repeat(9 << 20);
    let nested = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let bomb = [gzip("DCGM_FI_DEV_GPU_UTIL\n"), gzip(format!("#{}\n", " ".repeat(1 << 20))).repeat(100)].concat();
    let cases = [
        ("bills/2026-01.csv", legacy_csv(&[Line::gpu(&long, 1)]).into_bytes(), "limit of 8 MiB"),
        ("jobs/long.txt", sacct(&[Job::new("1", "i-a", 1).set("JobName", &long)]).into_bytes(), "limit of 8 MiB"),
        ("jobs/deep.json", format!(r#"{{"jobs": {nested}}}"#).into_bytes(), "limit of 128 levels"),
        ("metrics/deep.json", format!(r#"{{"stats": {nested}}}"#).into_bytes(), "limit of 128 levels"),
        ("metrics/bomb.gz", bomb, "limit of 500 times"),
        ("jobs/wide.txt", sacct(&[Job::new("1", "n[1-999999999]", 1)]).into_bytes(), "limit of 100000 nodes"),
    ];
    let mut project = Project::new("");
    project.bill(&[Line::gpu("i-a", 1)]);
    for (name, content, _) in &cases {
        project.input(name, content);
    }
    let outcome = project.try_run().exits(4);
    for (name, _, limit) in cases {
        assert!(
            outcome.stderr.lines().any(|line| line.contains(name) && line.contains(limit)),
            "{name}:\n{}",
            outcome.stderr
        );
    }
    assert!(outcome.stderr.len() < 10_000);
    project.expect_totals("1 1");
}
