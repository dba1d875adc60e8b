use fastrand::Rng;

use crate::support::*;

const POOLED: &str = "[chargeback]\npooled_rates = true\n";
const CHARGES: &str = "select team, sum(cost) from team_costs group by team";

#[test]
fn every_team_pays_the_mean_and_the_ledger_keeps_what_happened() {
    let spot = spend("vision", "spot", 0.5).usage_type("SpotUsage:g5.xlarge");
    let bill = [spend("research", "a", 4.0).hours(0..2), covered(spend("vision", "b", 4.0), 1.0).into(), vec![spot]];
    let mut project = Project::new("");
    project.bill(&[bill.concat(), vec![plan_fee(1.0, 1.0)]].concat()).run();
    // Three hours cost 9, so each is 3. Spot keeps its own price.
    project.settings(POOLED).cli("run --preview").exits(0).says("-$2.00").says("+$2.00");
    project.run();
    project.expect(
        "select team, sum(cost) from team_costs where allocation = 'pooled_rate' group by 1",
        &["research -2", "vision 2"],
    );
    project.expect("select team, sum(cost) from ledger where gpu_hours > 0 group by 1", &["research 8", "vision 1.5"]);
    project.cli("export").says("research,,amortized,pooled_rate,,2026-02,-2.00");
    project.cli("explain team research").says("What pooled rates add").says("$9.00").says("$6.00").says("-$2.00");

    project.settings(&format!("{POOLED}pooled_rates_from = '2026-03'")).run();
    project.expect("select count(*) from team_costs where allocation = 'pooled_rate'", &["0"]);
}

#[test]
fn a_pooled_charge_does_not_depend_on_which_instance_was_covered() {
    let settings = format!("{POOLED}[[shared]]\nname = 'tax'\nmatch = {{ line_type = 'Tax' }}\nsplit = 'gpu_cost'");
    for seed in seeds(2) {
        let rng = &mut Rng::with_seed(seed);
        let hours: Vec<Line> = (0..30)
            .map(|at| spend(rng.choice(["a", "b", "c"]).unwrap(), &at.to_string(), 2.61).at(hour(rng.i32(0..72))))
            .collect();
        let mut charges = |_| {
            let mut lines = hours.clone();
            rng.shuffle(&mut lines);
            let lucky = lines.split_off(19).into_iter().flat_map(|line| covered(line, 1.57));
            lines.extend(lucky.chain([plan_fee(17.27, 17.27), Line::new("Tax", 7)]));
            let mut project = Project::new(&settings);
            project.bill(&lines).run();
            project.expect(
                "select sum(cost)::varchar from team_costs where allocation = 'pooled_rate'",
                &["0.000000000000"],
            );
            (project.rows("select team, sum(cost) from ledger group by team"), project.rows(CHARGES))
        };
        let [(one_ledger, one), (other_ledger, other)] = [0, 1].map(&mut charges);
        assert_ne!(one_ledger, other_ledger, "seed {seed}");
        assert_eq!(one, other, "seed {seed}");
    }
}
