use crate::support::*;

/// Each saving is worked out from the prices and habits in `src/demo/applied.rs`, less the company's 5% discount.
#[test]
fn each_planted_opportunity_is_advised_and_no_trap() {
    let project = Project::new("");
    project.command(&["demo", "company"]).exits(0);
    let month = |price: f64| price * 0.95 * 720.0;
    // An H100 that is 10% busy takes this much longer on an L40S, the nearest smaller GPU.
    let slowdown = 0.9 + 0.1 * 989.0 / 362.0;
    // Two instances are interrupted every 720 minutes. A checkpoint takes 2, and a restart 15. The job's own
    // interval is shorter than the best one, and stays.
    let interval = 30.0;
    let useful = (1.0 - (15.0 + interval / 2.0) / 720.0) / (1.0 + 2.0 / interval);
    let expected = [
        ("idle i-0a991000000000001", month(1.212)),
        ("schedule i-0a991000000000002", month(1.212) * 108.0 / 168.0),
        ("schedule chat on g6e.xlarge of applied in us-east-1", month(1.861) * 2.0 / 2.0),
        ("rightsize i-0a991000000000007", month(6.88 - 1.861 * slowdown)),
        ("share inference on g4dn.xlarge of applied in us-east-1", month(0.526) * 3.0),
        ("spot recommender of applied", month(4.6016) * 2.0 * 10.0 / 24.0 * (1.0 - 0.5 / useful)),
        // No rate is known for g6, so the amount allows for 40% off, and the saving is that of 25% off.
        ("commit g6 in us-east-1", month(2.0144) * 0.75 * (0.6 / 0.75) * 0.25),
    ];
    let rows = expected.map(|(item, saving)| format!("{item} {}", (saving * 100.0).round() / 100.0));
    // The list is whole, so none of the team's traps is on it, and no other commitment.
    project.expect(
        &format!("{} and coalesce(team, 'applied') = 'applied'", super::SAVINGS),
        &rows.each_ref().map(String::as_str),
    );

    let of = |wanted: &str| {
        format!("select distinct status from advice where subject in (select resource_id from ledger where {wanted})")
    };
    project.expect(&of("pricing = 'savings_plan'"), &["capacity_to_fill"]);
    project.expect(&of("is_gpu and team = 'unassigned'"), &["not_enough_data"]);
    project.expect(&of("project = 'summarizer'"), &["idea"]);

    // A day has 12 hours of 9,000 requests and 12 of 2,000, on three instances. The counters restart every Monday.
    project.expect(
        "select count(*), min(count), max(count), round(max(cost)::double, 4) from unit_costs where unit = 'requests'",
        &["35 132000 132000 127.2924"],
    );
    for words in [&["advise"][..], &["units"], &["runs"]] {
        project.command(words).exits(0).never_says("Nothing matches");
    }
}
