//! What each type of bill line costs, in each format.

use crate::support::*;

const BY_TYPE: &str = "select line_type, state, pricing, sum(billed_cost) as b, sum(cost) as c, sum(gpu_hours) as h \
                       from ledger group by 1, 2, 3";

fn every_type() -> Vec<Line> {
    let spot = Line::new("Usage", 3).resource("i-spot").usage_type("USW2-SpotUsage:g5.12xlarge").amount(0.5);
    let mut lines = vec![
        Line::gpu("i-plain", 10).tag("CostCenter", "Research"),
        spot,
        Line::gpu("i-plain", "5.0E-1").usage_type("EBSOptimized:g5.xlarge"),
        Line::instance("i-cpu", "m5.large", 0.25),
        reserved(Line::gpu("i-reserved", 0), 6.0),
        reservation_fee(20).set("reservation/UnusedAmortizedUpfrontFeeForBillingPeriod", 8),
        Line::new("Fee", 1000).set("reservation/ReservationARN", RESERVATION),
        Line::new("Fee", 30).service("AWSSupportEnterprise"),
        plan_fee(9.0, 7.0),
        Line::new("SavingsPlanUpfrontFee", 500).set("savingsPlan/SavingsPlanARN", PLAN),
        Line::gpu("", 5).kind("Tax").all_february(),
        Line::new("Credit", -20),
        Line::new("Refund", -2),
        Line::new("CapacityBlockRecurringFee", 1),
        Line::new("NotInventedYet", 11),
    ];
    lines.extend(covered(Line::gpu("i-covered", 10), 7.0));
    lines.extend(
        ["", "Edp", "PrivateRate", "Bundled", "Spp", "RiVolume"].map(|kind| Line::new(&format!("{kind}Discount"), -4)),
    );
    closed(&lines)
}

fn gives_every_type_its_cost(name: &str, content: impl AsRef<[u8]>) {
    let mut project = Project::new("[tags]\nteam = ['CostCenter']");
    project.input(&format!("bills/{name}"), content).run();
    project.expect(
        BY_TYPE,
        &[
            "Usage unmeasured on_demand 10 10 1",
            "Usage unmeasured spot 3 3 2",
            "Usage non_gpu - 0.5 0.5 0",
            "Usage non_gpu on_demand 0.25 0.25 0",
            "DiscountedUsage unmeasured reserved 0 6 1",
            "RIFee unused_commitment reserved 672 28 0",
            "Fee non_gpu - 1030 30 0",
            "SavingsPlanCoveredUsage unmeasured savings_plan 0 7 1",
            "SavingsPlanRecurringFee unused_commitment savings_plan 9 2 0",
            "SavingsPlanUpfrontFee non_gpu - 500 0 0",
            "Tax non_gpu - 5 5 0",
            "Credit non_gpu - -20 -20 0",
            "Refund non_gpu - -2 -2 0",
            "CapacityBlockRecurringFee non_gpu - 1 1 0",
            "NotInventedYet non_gpu - 11 11 0",
            "Discount non_gpu - -4 -4 0",
            "EdpDiscount non_gpu - -4 -4 0",
            "PrivateRateDiscount non_gpu - -4 -4 0",
            "BundledDiscount non_gpu - -4 -4 0",
            "SppDiscount non_gpu - -4 -4 0",
            "RiVolumeDiscount non_gpu - -4 -4 0",
        ],
    );
    project.expect("select resource_id, team, cost from ledger where team <> 'unassigned'", &["i-plain research 10"]);
}

#[test]
fn legacy_as_plain_csv() {
    gives_every_type_its_cost("cur-1.csv", legacy_csv(&every_type()));
}

#[test]
fn legacy_as_gzip() {
    gives_every_type_its_cost("cur-1.csv.gz", gzip(legacy_csv(&every_type())));
}

#[test]
fn legacy_as_zip() {
    gives_every_type_its_cost("cur-1.csv.zip", zipped("cur-1.csv", legacy_csv(&every_type())));
}

#[test]
fn legacy_as_parquet() {
    gives_every_type_its_cost("cur-1.snappy.parquet", legacy_parquet(&every_type()));
}

#[test]
fn cur2_as_plain_csv() {
    gives_every_type_its_cost("cur-1.csv", cur2_csv(&every_type()));
}

#[test]
fn cur2_as_gzip() {
    gives_every_type_its_cost("cur-1.csv.gz", gzip(cur2_csv(&every_type())));
}

#[test]
fn cur2_as_zip() {
    gives_every_type_its_cost("cur-1.csv.zip", zipped("cur-1.csv", cur2_csv(&every_type())));
}

#[test]
fn cur2_as_parquet() {
    gives_every_type_its_cost("cur-1.snappy.parquet", cur2_parquet(&every_type()));
}

#[test]
fn net_figures_win_where_filled_and_discount_rows_then_count_nothing() {
    let net = "lineItem/NetUnblendedCost";
    let [usage, negation] = covered(Line::gpu("i-covered", 10), 7.0);
    let mut project = Project::new("");
    project.bill(&closed(&[
        Line::gpu("i-plain", 10).set(net, 9),
        reserved(Line::gpu("i-reserved", 0), 6.0).set("reservation/NetEffectiveCost", 5.4),
        reservation_fee(20)
            .set(net, 604.8)
            .set("reservation/NetUnusedRecurringFee", 18)
            .set("reservation/UnusedAmortizedUpfrontFeeForBillingPeriod", 10)
            .set("reservation/NetUnusedAmortizedUpfrontFeeForBillingPeriod", 9),
        usage.set(net, 9).set("savingsPlan/NetSavingsPlanEffectiveCost", 6.3),
        negation.set(net, -9),
        plan_fee(10.0, 7.0).set(net, 9).set("savingsPlan/NetRecurringCommitmentForBillingPeriod", 9),
        Line::new("Tax", 5),
        Line::new("EdpDiscount", -70),
        Line::new("PrivateRateDiscount", -1).set(net, -1),
    ]));
    project.run();
    project.expect(
        BY_TYPE,
        &[
            "Usage unmeasured on_demand 9 9 1",
            "DiscountedUsage unmeasured reserved 0 5.4 1",
            "RIFee unused_commitment reserved 604.8 27 0",
            "SavingsPlanCoveredUsage unmeasured savings_plan 0 6.3 1",
            "SavingsPlanRecurringFee unused_commitment savings_plan 9 2.7 0",
            "Tax non_gpu - 5 5 0",
            "EdpDiscount non_gpu - 0 0 0",
            "PrivateRateDiscount non_gpu - 0 0 0",
        ],
    );
    project.expect("select cost_basis, billed_cost from months", &["net 627.8"]);
}

#[test]
fn discount_rows_count_where_the_net_column_is_empty() {
    let mut project = Project::new("");
    project.bill(&[Line::gpu("i-a", 10).set("lineItem/NetUnblendedCost", ""), Line::new("EdpDiscount", -1)]).run();
    project.expect("select cost_basis, billed_cost, cost from months", &["gross 9 9"]);
}

#[test]
fn one_file_with_net_figures_speaks_for_the_whole_delivery() {
    let mut project = Project::new("");
    project.bill(&[Line::gpu("i-a", 10).set("lineItem/NetUnblendedCost", 9)]);
    project.input("bills/second.csv", legacy_csv(&[Line::new("EdpDiscount", -1)])).run();
    project.expect_totals("9 9");
}

#[test]
fn negations_are_netted_against_the_usage_and_not_given_to_a_team() {
    let lines = [&covered(Line::gpu("i-a", 10).tag("Team", "vision"), 7.0)[..], &[plan_fee(7.0, 7.0)]].concat();
    let mut project = Project::new("");
    project.bill(&lines).run();
    let sql = "select team, sum(billed_cost) as b, sum(cost) as c, sum(gpu_hours) as h from ledger group by team";
    project.expect(sql, &["vision 0 7 1", "unassigned 7 0 0"]);
}

#[test]
fn focus_gives_billed_and_effective_cost() {
    let row = |category: &str, billed: i32, effective: i32| {
        let line = Line::default().set("BillingAccountId", PAYER).set("BillingCurrency", "USD").set("InvoiceId", "1");
        let line = line.set("BillingPeriodStart", "2026-02-01T00:00:00Z").set("x_ServiceCode", "AmazonEC2");
        let line = line.set("ChargePeriodStart", iso(hour(0))).set("ChargePeriodEnd", iso(hour(1))).set("Tags", "NULL");
        line.set("ChargeCategory", category).set("BilledCost", billed).set("EffectiveCost", effective)
    };
    let gpu = |line: Line, id: &str| {
        line.set("ResourceId", id).set("x_UsageType", "BoxUsage:g5.12xlarge").set("ConsumedQuantity", 1)
    };
    let plan = |line: Line, status: &str| {
        line.set("CommitmentDiscountId", PLAN)
            .set("CommitmentDiscountStatus", status)
            .set("PricingCategory", "Committed")
    };
    let lines = [
        gpu(row("Usage", 10, 10), "i-a").set("Tags", r#"{"user:Team": "vision"}"#),
        plan(gpu(row("Usage", 0, 6), "i-b"), "Used"),
        plan(row("Usage", 0, 2), "Unused"),
        row("Purchase", 8, 0).set("CommitmentDiscountId", PLAN),
        row("Tax", 3, 3),
        row("Credit", -5, -5),
        row("Adjustment", 1, 1),
    ];
    let mut project = Project::new("");
    project.input("bills/focus.csv", legacy_csv(&lines)).run();
    project.expect(
        BY_TYPE,
        &[
            "Usage unmeasured on_demand 10 10 4",
            "Usage unmeasured savings_plan 0 6 4",
            "Usage unused_commitment savings_plan 0 2 0",
            "Purchase non_gpu - 8 0 0",
            "Tax non_gpu - 3 3 0",
            "Credit non_gpu - -5 -5 0",
            "Adjustment non_gpu - 1 1 0",
        ],
    );
    project.expect("select resource_id from ledger where team = 'vision'", &["i-a"]);
    project.expect("select kind, utilization, unused_cost from commitments", &["savings_plan 0.75 2"]);
}

#[test]
fn amounts_are_exact_to_twelve_places_and_a_remainder_is_not_lost() {
    let mut project = Project::new("");
    let lines = [
        Line::gpu("i-a", "0.100000000001"),
        Line::new("Fee", "123456789.000000000002").all_february(),
        Line::new("Credit", "-7.0E-10"),
    ];
    project.bill(&lines).jobs(&[1, 2, 3].map(|n| Job::new(&n.to_string(), "i-a", 1))).run();
    project.expect(
        "select sum(cost)::varchar as c, sum(billed_cost) = sum(cost) as same from ledger",
        &["123456789.099999999303 true"],
    );
}
