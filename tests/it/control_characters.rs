//! Tags that hold characters which a terminal would act on.

use crate::support::*;

const TEAMS: [&str; 4] = ["ml\tops", "ml ops", "\u{1b}[2Jwipe", "c1\u{9b}31m\u{7f}"];

fn project() -> Project {
    let mut project = Project::new("");
    project.bill(&TEAMS.map(|team| spend(team, team, 10.0)));
    project
}

#[test]
fn init_writes_each_team_under_its_exact_name() {
    let mut project = project();
    project.cli("init bills --force").exits(0);
    let written = std::fs::read_to_string(project.path("gpuledger.toml")).unwrap();
    assert!(!written.contains(|letter: char| letter.is_control() && letter != '\n'), "{written:?}");
    // The two spellings of ml ops are suggested as one team, and are kept apart here.
    let with_budget = |line: &str| match line.trim_start_matches("# ") {
        team if team.starts_with("[teams.\"") => format!("{team}\ngpu_budget = 50\n"),
        _ => format!("{line}\n"),
    };
    project.write("gpuledger.toml", written.lines().map(with_budget).collect::<String>()).run();
    project.expect("select spent from budgets where spent > 0", &["10"; 4]);
}

#[test]
fn no_output_holds_them_and_json_keeps_their_meaning() {
    let project = project();
    project.run();
    for line in [
        "export --month 2026-02",
        "query 'select team, run_id from ledger'",
        "query 'select team, run_id from ledger' --format csv",
        "query 'select team, run_id from ledger' --format json",
        "report --month 2026-02",
        "report --month 2026-02 --format json",
        "report --month 2026-02 --format html",
        "runs",
        "runs --format json",
    ] {
        let output = project.cli(line).exits(0).says("wipe").stdout;
        assert!(!output.contains(['\u{1b}', '\u{9b}', '\u{7f}']), "{line}: {output:?}");
    }
    project.cli("export --month 2026-02").says(r"\u001b[2jwipe");
    project.expect("select run_id from runs", &TEAMS);
    let mut expected = TEAMS;
    expected.sort_unstable();
    assert_eq!(json_rows(&project.cli("runs --format json"), &["run_id"]), expected);
}
