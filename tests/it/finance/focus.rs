use crate::support::*;

/// An invoiced February with usage of every pricing, unused commitments, a fee, tax and a credit.
pub fn every_kind_of_line() -> Project {
    let mut bill = vec![
        spend("research", "a", 3.0).tag("Customer", "Acme \"West\""),
        spend("research", "spot", 0.5).usage_type("SpotUsage:g5.xlarge"),
        reserved(spend("vision", "b", 0.0), 1.0),
        reservation_fee(671),
        plan_fee(2.0, 1.5),
        Line::new("Usage", 7).service("AmazonS3").tag("Team", "vision"),
        Line::new("Fee", 30).service("AWSSupportEnterprise"),
        Line::new("Tax", 11),
        Line::new("Credit", -4),
    ];
    bill.extend(covered(spend("vision", "c", 2.0), 1.5));
    let mut project = Project::new("");
    project.bill(&closed(&bill)).run();
    project.cli("export --format focus --output focus.parquet").exits(0);
    project
}

#[test]
fn the_export_reads_back_to_the_same_totals_teams_and_tags() {
    let original = every_kind_of_line();
    let mut copy = Project::new("");
    copy.input("bills/focus.parquet", std::fs::read(original.path("focus.parquet")).unwrap()).run();
    copy.expect_totals("721.5 721.5");
    for sql in [
        "select team, is_gpu, sum(gpu_hours) as h, sum(cost) as c from ledger group by 1, 2",
        "select run_id, cost from runs",
        "select value from tags where lower(key) like '%customer'",
    ] {
        assert_eq!(copy.rows(sql), original.rows(sql), "{sql}");
    }
}
