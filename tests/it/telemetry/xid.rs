use crate::support::*;

#[test]
fn a_first_code_counts_once_however_many_days_it_stays() {
    let xid = |host: &str| Series::gpu(host, 0).metric("DCGM_FI_DEV_XID_ERROR");
    let hosts = ["i-stays", "i-midnight", "i-old", "i-again"];
    let mut series = hosts.map(|host| Series::gpu(host, 0).hours(20, 50, 90)).to_vec();
    series.extend([
        xid("i-stays").hours(21, 50, 79),
        xid("i-midnight").hours(24, 50, 79),
        xid("i-old").hours(20, 50, 79),
        xid("i-again").hours(21, 22, 79).hours(30, 31, 79),
    ]);
    // Each day arrives in a run of its own.
    let mut project = Project::new("");
    project.bill(&hosts.map(|host| Line::gpu(host, 1)));
    for day in 0..3 {
        let mut part = series.clone();
        for series in &mut part {
            series.samples.retain(|(time, _)| (time - hour(0)) / DAY == day);
        }
        project.metrics(&part).run();
    }
    let (errors, expected) = (
        "select node, sum(xid_errors) as errors from gpu_slots group by node",
        ["i-stays 1", "i-midnight 1", "i-old 0", "i-again 2"],
    );
    project.expect(errors, &expected);

    let mut at_once = Project::new("");
    at_once.bill(&hosts.map(|host| Line::gpu(host, 1))).metrics(&series).run();
    at_once.expect(errors, &expected);
}

#[test]
fn a_replica_that_lags_and_a_day_that_arrives_late_change_no_count() {
    let xid = |host: &str| Series::gpu(host, 0).metric("DCGM_FI_DEV_XID_ERRORS");
    let (change, end) = (hour(25), hour(26));
    let mut project = Project::new("");
    project.bill(&[Line::gpu("i-late", 1), Line::gpu("i-twice", 1)]);
    project.metrics(&[
        xid("i-late").hours(24, 26, 79),
        xid("i-twice").label("replica", "a").span(hour(24), change, 0).span(change, end, 79),
        xid("i-twice").label("replica", "b").span(hour(24) + 20, change + 80, 0).span(change + 80, end, 79),
    ]);
    project.run();
    project.metrics(&[xid("i-late").hours(23, 24, 0)]).run();
    project.expect("select node, sum(xid_errors) as errors from gpu_slots group by node", &["i-late 1", "i-twice 1"]);
}
