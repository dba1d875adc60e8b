//! Reserved Instances, Savings Plans, capacity reservations and Capacity Blocks.

use crate::support::*;

const SUMMARY: &str = "select billing_period, kind, utilization, unused_cost from commitments";

fn block_fee(line_type: &str, cost: i32) -> Line {
    Line::new(line_type, cost)
        .usage_type("USE1-CapacityBlockFee:p5.48xlarge")
        .set("reservation/ReservationARN", CAPACITY)
}

fn block_hour() -> Line {
    Line::instance("i-block", "p5.48xlarge", 0).set("reservation/ReservationARN", CAPACITY)
}

fn with_term(line: Line, start: i64, end: i64) -> Line {
    line.set("reservation/StartTime", iso(start)).set("reservation/EndTime", iso(end))
}

#[test]
fn utilization_and_unused_cost_of_each_kind() {
    let capacity = |meter: &str, hours: u32, cost: u32| {
        Line::gpu(CAPACITY, cost).usage_type(&format!("{meter}:g5.xlarge")).amount(hours).tag("Team", "serving")
    };
    let mut lines = vec![
        reserved(Line::gpu("i-reserved", 0), 1.0),
        reservation_fee(168),
        plan_fee(10.0, 8.0),
        plan_fee(10.0, 0.0).at(hour(1)),
        capacity("Reservation", 5, 0),
        capacity("UnusedBox", 4, 12),
        Line::gpu("i-in-capacity", 3),
    ];
    lines.extend(covered(Line::gpu("i-covered", 11), 8.0));
    let mut project = Project::new("");
    project.bill(&closed(&lines)).run();
    project.expect(
        "select commitment_id, kind, utilization, unused_cost from commitments",
        &[
            &format!("{RESERVATION} reserved_instance 0.75 168"),
            &format!("{PLAN} savings_plan 0.4 12"),
            &format!("{CAPACITY} capacity_reservation 0.2 12"),
        ],
    );
    project.expect_ledger(
        "team, state, is_gpu",
        &[
            "unassigned unmeasured true 3 12",
            "unassigned unused_commitment true 0 180",
            "serving unused_commitment true 0 12",
            "serving non_gpu false 0 0",
        ],
    );
}

#[test]
fn an_unused_all_upfront_reservation_has_only_its_fee_row() {
    let fee = reservation_fee(672).set("lineItem/UnblendedCost", 0).set("reservation/UnusedRecurringFee", 0);
    let mut project = Project::new("");
    project
        .bill(&closed(&[fee.set("reservation/UnusedAmortizedUpfrontFeeForBillingPeriod", 280), Line::new("Usage", 0)]))
        .run();
    project.expect(SUMMARY, &["2026-02 reserved_instance 0 280"]);
    let sql =
        "select count(*) as days, min(cost) as least, max(cost) as most from ledger where state = 'unused_commitment'";
    project.expect(sql, &["28 10 10"]);
}

#[test]
fn a_budget_counts_unused_plan_only_if_it_mostly_covered_gpus_and_no_credit() {
    for (gpu_cost, cpu_cost, spent) in [(6.0, 2.0, "8"), (2.0, 6.0, "2")] {
        let others = [plan_fee(10.0, 8.0), Line::new("Credit", -100)];
        let lines =
            [covered(Line::gpu("i-a", 9), gpu_cost), covered(Line::instance("i-b", "m5.large", 9), cpu_cost), others];
        let mut project = Project::new(&format!("[teams.research]\naccounts = ['{PAYER}']\ngpu_budget = 1000"));
        project.bill(&closed(&lines.concat())).run();
        project.expect("select spent from budgets", &[spent]);
    }
}

#[test]
fn in_an_open_month_hours_to_come_are_neither_unused_nor_excess() {
    // The bill has reached hour 240 of the month. The reservation was used in the last 24, and AWS calls 648 unused.
    let mut lines = reserved(Line::gpu("i-a", 0), 1.0).hours(0..24);
    lines.push(reservation_fee(648));
    let mut project = Project::new("");
    project.as_of("2026-02-11T12:00:00Z").bill(&lines).jobs(&[Job::new("1", "i-a", 1).hours(0, 34)]).run();
    project.expect(SUMMARY, &["2026-02 reserved_instance 0.1 216"]);
    project.expect_ledger("state, provisional", &["unmeasured true 24 24", "unused_commitment true 0 216"]);
    project.expect("select sum(cost) as c from ledger where period_start >= '2026-02-11'", &["0"]);
    project.expect("select kind from gaps", &[]);

    project.as_of("2026-03-05T00:00:00Z").bill(&closed(&lines)).run();
    project.expect_ledger("state, provisional", &["unmeasured false 24 24", "unused_commitment false 0 648"]);
}

#[test]
fn a_block_is_costed_once_by_its_effective_cost() {
    let mut lines = block_hour().set("reservation/EffectiveCost", 100).hours(0..3);
    lines.push(block_fee("Fee", 400).at(date("2026-02-02")));
    let mut project = Project::new("");
    project.bill(&closed(&lines)).run();
    project.expect_ledger(
        "state, pricing",
        &["unmeasured capacity_block 24 300", "unused_commitment capacity_block 0 100", "non_gpu capacity_block 0 0"],
    );
    project.expect(SUMMARY, &["2026-02 capacity_block 0.75 100"]);
    project.expect_totals("400 400");
}

#[test]
fn a_blocks_lump_fee_is_spread_over_its_hours_net_of_refunds() {
    let mut lines = block_hour().hours(0..6);
    lines.extend([with_term(block_fee("Fee", 1000), hour(0), hour(10)), block_fee("Refund", -200)]);
    let mut project = Project::new("");
    project.bill(&closed(&lines)).run();
    project.expect("select distinct gpu_hours, cost from ledger where gpu_hours > 0", &["8 80"]);
    project.expect(SUMMARY, &["2026-02 capacity_block 0.6 320"]);
    project.expect_totals("800 800");
}

#[test]
fn a_fee_for_hours_months_away_is_prepaid_and_reaches_cost_when_they_come() {
    let fee = with_term(block_fee("Fee", 1000).at(date("2025-12-15")), hour(0), hour(10));
    let mut project = Project::new("");
    project.as_of("2026-01-20T00:00:00Z").input("bills/december.csv", legacy_csv(&closed(&[fee]))).run();
    project.expect_totals("1000 0");
    project.expect("select kind, unused_cost, prepaid_cost from commitments", &["capacity_block 0 1000"]);

    project.as_of("2026-03-05T00:00:00Z").bill(&closed(&block_hour().hours(0..9))).run();
    project.expect("select billing_period, billed_cost, cost from months", &["2025-12 1000 0", "2026-02 0 1000"]);
    project.expect(
        "select utilization, unused_cost, prepaid_cost from commitments where billing_period = '2026-02'",
        &["0.9 100 0"],
    );
}

#[test]
fn a_cancelled_block_costs_nothing() {
    let mut project = Project::new("");
    project
        .bill(&closed(&[
            with_term(block_fee("Fee", 1000), hour(48), hour(72)),
            block_fee("Refund", -1000).at(hour(24)),
        ]))
        .run();
    project.expect_totals("0 0");
}

#[test]
fn a_training_plans_fee_is_not_running_time_and_is_costed_once() {
    let plan = "arn:aws:sagemaker:us-east-1:111122223333:training-plan/spring";
    let sagemaker = |line: Line, meter: &str| {
        line.service("AmazonSageMaker")
            .usage_type(&format!("USE1-{meter}:ml.p5.48xlarge"))
            .set("reservation/ReservationARN", plan)
    };
    let job = Line::new("Usage", 0).resource("arn:aws:sagemaker:us-east-1:111122223333:training-job/tune");
    let mut lines = sagemaker(job, "Train").hours(0..3);
    lines.push(with_term(sagemaker(Line::new("Usage", 400), "TrainingPlanUpfrontFee"), hour(0), hour(4)));
    let mut project = Project::new("");
    project.bill(&closed(&lines)).run();
    project.expect("select run_id, gpu_hours, cost from runs", &["tune 24 300"]);
    project.expect_totals("400 400");
}
