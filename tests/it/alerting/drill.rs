use super::channels::strict;
use super::{bodies, channel};
use crate::support::*;

#[test]
fn a_drill_goes_through_the_real_routes_and_leaves_the_history_alone() {
    let (slack, pager, gone) =
        (strict("slack"), strict("pagerduty"), Mock::start(|_| Reply::new(404, "channel_not_found")));
    let channels =
        [channel("chat", "slack", &slack), channel("pager", "pagerduty", &pager), channel("gone", "slack", &gone)]
            .concat();
    let teams = "[teams.research]\ngpu_budget = 100\nnotify = 'chat'\n[teams.vision]\ngpu_budget = 50\nnotify = 'gone'\n\
        [teams.serving]\ngpu_budget = 50\n[teams.interns]\n[[budgets]]\nteam = 'interns'\nmonth = '2025-11'\namount = 5\n[[routes]]\nteams = 'research'\nmin_severity = 'critical'\nnotify = 'pager'";
    let mut project = Project::new(&format!("{channels}{teams}"));
    project.bill(&[spend("research", "a", 1.0)]).run();
    let history = project.rows("select * from alerts");

    let outcome = project.command(&["drill"]).exits(4).says("channel_not_found").says("interns has no budget");
    outcome
        .says("budget of vision would reach nobody")
        .says("budget of serving would reach nobody")
        .never_says("of research would");
    let sent = bodies(&slack);
    assert_eq!(sent.len(), 1);
    assert_eq!(sent[0]["text"], "[critical] DRILL: research has used 120% of its GPU budget for 2026-03");
    assert!(sent[0]["blocks"][1]["text"]["text"].as_str().unwrap().starts_with("This is a drill."));
    let events = bodies(&pager);
    assert_eq!(events.iter().map(|event| &event["event_action"]).collect::<Vec<_>>(), ["trigger", "resolve"]);
    assert_eq!(project.rows("select * from alerts"), history);
    project.expect("select count(*) from deliveries", &["0"]);

    project.command(&["drill", "--team", "Research"]).exits(0);
    project.command(&["drill", "--team", "reserch"]).exits(2);
}

#[test]
fn a_drill_shows_a_rule_that_would_not_fire() {
    let slack = strict("slack");
    let settings = format!("{}[teams.research]\ngpu_budget = 100\nnotify = 'chat'\n", channel("chat", "slack", &slack));
    let mut project = Project::new(&format!("{settings}[rules.budget-threshold]\nenabled = false"));
    project.command(&["drill"]).exits(1).says("disabled");
    let spoilt = include_str!("../../../rules/budget-threshold.toml").replace("where level > 0", "where level > 100");
    project.settings(&format!("rules_dir = 'rules'\n{settings}")).write("rules/budget-threshold.toml", spoilt);
    project.command(&["drill"]).exits(4).says("the rule did not fire");
    assert!(slack.take_requests().is_empty() && !project.path("data").exists());
}
