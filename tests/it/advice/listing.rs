use super::levers::two_notebooks;
use super::{History, machine};
use crate::support::*;

#[test]
fn a_short_history_gives_no_advice() {
    let mut history = History::of_days(13);
    let project = history.billed(&machine("i-a", "g5.xlarge", 1.0, "dev")).measured(("i-a", 0), 0, |_| Some(0)).run("");
    project.expect("select status, count(*), sum(monthly_saving) from advice group by 1", &["not_enough_data 6 -"]);
    project.command(&["advise"]).exits(0).says("no saving to advise").says("13 of the 14 days");
}

#[test]
fn a_dismissal_shows_at_once_and_lasts() {
    let mut project = two_notebooks().run("");
    let item = "select status, monthly_saving is null, dismissed_reason from advice where id = 'schedule/i-a'";
    project.command(&["advise"]).exits(0).says("5 items would save $1,304.52").says("Assumptions").says("Next step");
    project.command(&["advise", "--limit", "2"]).exits(0).says("5 items would").says("And 3 more").never_says("T4");
    project.command(&["advise", "dismiss", "schedule/i-z", "--reason", "no"]).exits(2).says("no advice has the id");
    project.command(&["advise", "dismiss", "schedule/i-a", "--reason", " "]).exits(2).says("say why");
    project.command(&["advise", "--quiet", "dismiss", "schedule/i-a", "--reason", "it's on call"]).exits(0);
    project.expect(item, &["dismissed true it's on call"]);
    project.command(&["advise"]).exits(0).says("4 items would save $841.66").says("(it's on call)");

    project.settings("[advice]\nmin_monthly_saving = 200").run();
    project.expect(item, &["dismissed true it's on call"]);
    project.command(&["advise", "restore", "schedule/i-a"]).exits(0);
    project.command(&["advise", "restore", "schedule/i-a"]).exits(2).says("not dismissed");
    project.command(&["advise", "show", "schedule/i-a"]).exits(0).says("$462.86 a month").says("108 hours");

    let listed = |flags: &[&str]| {
        json_rows(&project.command(&[&["advise", "--format", "json"], flags].concat()).exits(0), &["id"])
    };
    assert_eq!(listed(&["--team", "Research"]), ["schedule/i-a", "schedule/i-b"]);
    assert!(listed(&["--team", "' or 1=1 --"]).is_empty());
}

#[test]
fn an_assumption_out_of_range_is_named() {
    for (setting, message) in [
        ("spot_discount = 60", "advice.spot_discount is 60"),
        ("commit_share = 1", "from 0.7 to 0.8"),
        ("max_slowdown = nan", "advice.max_slowdown is NaN"),
        ("commit_years = 2", "1 or 3"),
        ("min_monthly_saving = -1", "0 or more"),
    ] {
        Project::new(&format!("[advice]\n{setting}")).try_run().exits(2).says("gpuledger.toml").says(message);
    }
}
