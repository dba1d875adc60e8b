use super::hourly;
use crate::support::*;

#[test]
fn advice_that_was_taken_shows_its_saving_in_the_bill_and_advice_that_was_not_shows_none() {
    let deliver = |project: &mut Project, until: &str| {
        let running = |id: &str, team: &str, price: f64, until: &str| {
            let samples = (date("2026-01-05")..date(until)).step_by(300).map(|time| (time, 0.0)).collect();
            (
                hourly(&Line::gpu(id, price).tag("Team", team), "2026-01-05", until),
                Series { samples, ..Series::gpu(id, 0) },
            )
        };
        let (stopped, kept) =
            (running("i-stopped", "research", 1.0, until.min("2026-01-22")), running("i-kept", "vision", 2.0, until));
        project
            .as_of(&format!("{until}T06:00:00Z"))
            .bill(&[stopped.0, kept.0].concat())
            .metrics(&[stopped.1, kept.1])
            .run();
    };
    let mut project = Project::new("");
    deliver(&mut project, "2026-01-19");
    project.expect(
        "select subject, monthly_saving from advice where status = 'advised'",
        &["i-stopped 720", "i-kept 1440"],
    );
    deliver(&mut project, "2026-02-02");
    // Both were promised 14 days. Research stopped its machine for the last 11.
    let results = project.cli("advise results --format json").exits(0);
    assert_eq!(
        json_rows(&results, &["quarter", "team", "acted_on", "promised", "realized"]),
        ["2026-Q1 research 1 336 264", "2026-Q1 vision 0 672 0"]
    );
    project.cli("advise results").says("Acted on").says("2026-01-22");
}
