use crate::support::*;

#[test]
fn only_a_successful_run_beats_and_every_run_writes_its_metrics() {
    let monitor = Mock::start(|_| Reply::new(200, "OK"));
    let mut project = Project::new(&format!(
        "[health]\nheartbeat_url = '{}/ping'\nmetrics_file = 'gpuledger.prom'\n[teams.'r\"d']\ngpu_budget = 100",
        monitor.url
    ));
    let metrics = |project: &Project| std::fs::read_to_string(project.path("gpuledger.prom")).unwrap();
    project.bill(&[spend("r\"d", "a", f64::NAN)]).try_run().exits(1);
    assert!(
        metrics(&project).contains("\ngpuledger_last_run_exit_code 1\n") && !metrics(&project).contains("last_success")
    );
    project.bill(&[spend("r\"d", "a", 80.0)]).command(&["run", "--preview"]).exits(0);
    assert!(monitor.take_requests().is_empty());

    project.run();
    assert_eq!(monitor.take_requests().iter().map(|request| request.path.as_str()).collect::<Vec<_>>(), ["/ping"]);
    for line in [
        "gpuledger_last_run_exit_code 0",
        "# TYPE gpuledger_last_success_timestamp_seconds gauge",
        r#"gpuledger_budget_spent{billing_period="2026-02",budget_name="r\"d"} 80.0"#,
        r#"gpuledger_open_alerts{severity="critical"} 0.0"#,
    ] {
        assert!(metrics(&project).lines().any(|written| written == line), "{line} is not in:\n{}", metrics(&project));
    }
}

#[test]
fn a_heartbeat_that_is_refused_is_reported_without_its_url() {
    let monitor = Mock::start(|request| Reply::new(404, &request.path));
    let mut project = Project::new(&format!("[health]\nheartbeat_url = '{}/very-secret-token'", monitor.url));
    project.bill(&[spend("research", "a", 1.0)]).try_run().exits(4).says("heartbeat").never_says("very-secret");
    project.expect_totals("1 1");
}
