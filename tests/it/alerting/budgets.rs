use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use serde_json::Value;

use super::NOT_STALE;
use crate::support::*;

const BUDGET: &str = "[rules.stale-source]\nenabled = false\n[teams.research]\ngpu_budget = 100\n";
const SECRET_PATH: &str = "/services/T000/B000/very-secret-token";

/// A webhook whose status can be changed. Its errors repeat the URL's path, as a proxy's do.
fn slack(status: u16) -> (Mock, Arc<AtomicU16>) {
    let status = Arc::new(AtomicU16::new(status));
    let current = status.clone();
    (Mock::start(move |request| Reply::new(current.load(Ordering::SeqCst), &request.path)), status)
}

fn notifying(mock: &Mock, teams: &str) -> Project {
    let channel = "[channels.finops]\nkind = 'slack'\nurl = '${SLACK_URL}'\n[alerts]\nnotify = ['finops']\n";
    let mut project = Project::new(&format!("{channel}{teams}"));
    project.env("SLACK_URL", &format!("{}{SECRET_PATH}", mock.url));
    project
}

#[test]
fn each_level_fires_once_and_only_the_highest_reached() {
    let mut project = Project::new(BUDGET);
    for (cost, level, alerts) in
        [(49.99, 0, 0), (50.0, 50, 1), (74.99, 50, 1), (90.0, 90, 2), (80.0, 75, 2), (100.0, 100, 3)]
    {
        project.bill(&[spend("research", "a", cost)]).run();
        project.expect("select spent, level from budgets", &[&format!("{cost} {level}")]);
        project.expect("select count(*) from alerts", &[&alerts.to_string()]);
    }
    // The month is over, so anything under the budget is on pace.
    let expected = ["research/2026-02/50 info", "research/2026-02/90 info", "research/2026-02/100 critical"];
    project.expect("select key, severity from alerts", &expected);
}

#[test]
fn a_credit_hides_no_gpu_spend_and_a_disk_adds_none() {
    let mut project = Project::new(BUDGET);
    let others = [Line::new("Credit", -60), Line::new("Usage", 500)].map(|line| line.tag("Team", "research"));
    project.bill(&[&others[..], &[spend("research", "a", 60.0)]].concat()).run();
    project.expect("select spent, level from budgets", &["60 50"]);
}

#[test]
fn a_month_is_judged_until_fourteen_days_after_its_end() {
    for (as_of, alerts) in [("2026-03-14T23:59:59Z", "1"), ("2026-03-15T00:00:00Z", "0")] {
        let mut project = Project::new(BUDGET);
        project.as_of(as_of).bill(&[spend("research", "a", 200.0)]).run();
        project.expect("select count(*) from alerts", &[alerts]);
    }
}

#[test]
fn without_a_channel_the_alert_is_printed_even_when_quiet() {
    let mut project = Project::new(BUDGET);
    project.bill(&[
        spend("research", "small", 20.0),
        spend("research", "large", 90.0),
        Line::gpu("i-0", 5).tag("Team", "research"),
    ]);
    insta::assert_snapshot!(project.command(&["run", "--quiet"]).exits(0).stdout.trim(), @r"
    [critical] research has used 115% of its GPU budget for 2026-02
      research has spent $115.00 of its $100.00 GPU budget for 2026-02, which reaches the 100% level. It is $15.00 over.

      The runs that cost most:
      - large: $90.00
      - small: $20.00

      $5.00 belongs to no run: GPUs that no job or pod held, and unused commitments.
      For more, run: gpuledger explain team research --month 2026-02
    ");
}

#[test]
fn slack_gets_an_alert_once_with_users_text_as_text() {
    let (mock, _) = slack(200);
    let mut project = notifying(&mock, &format!("{NOT_STALE}[teams.\"r&d's\"]\ngpu_budget = 100"));
    project.bill(&[spend("R&D's", "<!channel>", 80.0)]).run();
    let sent = mock.take_requests();
    assert_eq!((sent.len(), sent[0].path.as_str()), (1, SECRET_PATH));
    let body: Value = serde_json::from_str(&sent[0].body).unwrap();
    assert_eq!(body["text"], "[info] r&amp;d's is on pace, with 80% of its GPU budget for 2026-02 used");
    assert!(body["blocks"][1]["text"]["text"].as_str().unwrap().contains("- &lt;!channel&gt;: $80.00"), "{body}");
    assert_eq!(
        body["blocks"][2]["text"]["text"],
        r"For more, run: gpuledger explain team 'r&amp;d'\''s' --month 2026-02"
    );

    project.run();
    assert_eq!(mock.take_requests().len(), 0);
}

#[test]
fn a_team_s_channel_gets_only_its_own() {
    let ((all, _), (own, _)) = (slack(200), slack(200));
    let teams = format!(
        "{BUDGET}notify = ['own', 'finops']\n[teams.vision]\ngpu_budget = 10\n[channels.own]\nkind = 'slack'\nurl = '{}'",
        own.url
    );
    notifying(&all, &teams).bill(&[spend("research", "a", 60.0), spend("vision", "b", 60.0)]).run();
    assert_eq!(all.take_requests().len(), 2);
    assert_eq!(
        own.take_requests().iter().map(|sent| sent.body.contains("research is on pace")).collect::<Vec<_>>(),
        [true]
    );
}

#[test]
fn a_failed_delivery_is_kept_and_shows_no_secret() {
    let (mock, status) = slack(503);
    let mut project = notifying(&mock, BUDGET);
    project
        .bill(&[spend("research", "a", 60.0)])
        .try_run()
        .exits(4)
        .says("finops")
        .says("503")
        .never_says("very-secret");
    project.expect_totals("60 60");
    project.command(&["query", "select * from deliveries"]).says("pending").never_says("very-secret");

    status.store(200, Ordering::SeqCst);
    project.run();
    project.run();
    project.expect("select status, attempts from deliveries", &["sent 2"]);
    assert_eq!(mock.take_requests().len(), 4 + 1);
}

#[test]
fn a_message_that_is_refused_for_good_counts_once() {
    let (mock, _) = slack(410);
    let mut project = notifying(&mock, BUDGET);
    project.bill(&[spend("research", "a", 60.0)]).try_run().exits(4).says("will not be retried");
    project.run();
    project.expect("select status, attempts from deliveries", &["dead 1"]);
}

#[test]
fn old_alerts_go_out_even_if_no_bill_can_be_read() {
    let (mock, status) = slack(500);
    let mut project = notifying(&mock, BUDGET);
    project.bill(&[spend("research", "a", 60.0)]).try_run().exits(4);
    status.store(200, Ordering::SeqCst);
    project.bill(&[Line::gpu("i-a", "sixty")]).try_run().exits(1).says("sixty");
    project.expect("select status from deliveries", &["sent"]);
}

#[test]
fn only_a_command_that_sends_needs_the_channel_s_variable() {
    let mut project = Project::new(BUDGET);
    project.bill(&[spend("research", "a", 60.0)]).run();
    project.settings("[channels.finops]\nkind = 'slack'\nurl = '${SLACK_URL}'");
    project.try_run().exits(2).says("SLACK_URL");
    project.expect_totals("60 60");
}

#[test]
fn a_folder_adds_rules_and_a_broken_one_stops_no_other() {
    let mut project = Project::new(&format!("rules_dir = 'rules'\n{BUDGET}"));
    let rule = "severity = 'info'\ntitle = '{{ key }} cost {{ cost | money }}'\nmessage = ''\n\
        sql = 'select run_id as key, cost from runs where cost > $limit'\n[parameters]\nlimit = 30";
    project.write("rules/costly-run.toml", rule).write("rules/broken.toml", rule.replace("from runs", "from nowhere"));
    project.bill(&[spend("research", "a", 40.0), spend("research", "b", 20.0)]).try_run().exits(4).says("broken.toml");
    let expected = [
        "costly-run a cost $40.00",
        "budget-threshold research is on pace, with 60% of its GPU budget for 2026-02 used",
    ];
    project.expect("select rule, title from alerts", &expected);
}

#[test]
fn budgets_are_for_teams_projects_or_the_company_and_can_differ_by_month() {
    let budgets = "[alerts]\nbudget_levels = [40, 100]\n\
        [[budgets]]\nteam = 'Research'\nmonth = '2026-01'\namount = 20\n\
        [[budgets]]\nproject = 'LLM'\namount = 50\nlevels = [110, 150]\n\
        [[budgets]]\nteam = 'vision'\nproject = 'llm'\namount = 100\n\
        [[budgets]]\namount = 70\nmonth = '2026-02'\n";
    let mut project = Project::new(&format!("{BUDGET}{budgets}"));
    let january = spend("research", "old", 20.0).at(date("2026-01-20"));
    let lines = [
        january,
        spend("research", "a", 45.0).tag("Project", "llm"),
        spend("vision", "b", 15.0).tag("Project", "Llm"),
        Line::gpu("i-x", 10),
    ];
    project.bill(&lines).run();
    project.expect(
        "select billing_period, name, budget, spent, level from budgets where spent > 0",
        &[
            "2026-01 research 20 20 100",
            "2026-02 research 100 45 40",
            "2026-02 project llm 50 60 110",
            "2026-02 project llm of vision 100 15 0",
            "2026-02 the company 70 70 100",
        ],
    );
    project.expect(
        "select key, team, severity from alerts",
        &[
            "research/2026-02/40 research info",
            "project llm/2026-02/110 - critical",
            "the company/2026-02/100 - critical",
        ],
    );
    project
        .settings("[teams.research]\ngpu_budget = 1\n[[budgets]]\nteam = 'research'\namount = 2")
        .try_run()
        .exits(2)
        .says("two budgets");
}

#[test]
fn a_raised_budget_has_its_levels_anew() {
    let mut project = Project::new(BUDGET);
    project.bill(&[spend("research", "a", 110.0)]).run();
    project.settings(&BUDGET.replace("100", "200")).bill(&[spend("research", "a", 250.0)]).run();
    project.expect("select cost, resolved_at is null as is_open from alerts", &["110 false", "250 true"]);
}

#[test]
fn each_kind_of_budget_lists_only_the_runs_that_count_for_it() {
    let scopes =
        ["project = 'atlas'", "owner = 'ada'", "dimension = { customer = 'Acme' }", "team = 'a'\nproject = 'atlas'"];
    let budgets: String = scopes.iter().map(|scope| format!("[[budgets]]\n{scope}\namount = 1\n")).collect();
    let mut project = Project::new(&format!("[dimensions]\ncustomer = 'Customer'\n{budgets}"));
    project.bill(&[
        spend("a", "first", 10.0).tag("Project", "Atlas").tag("Owner", "Ada"),
        spend("b", "second", 20.0).tag("Project", "atlas").tag("Customer", "ACME"),
        spend("a", "third", 40.0).tag("Owner", "ada").tag("Customer", "acme"),
        spend("a", "fourth", 80.0).tag("Project", "other").tag("Customer", "other"),
    ]);
    project.run();
    let listed = "replace(split_part(message, 'cost most:' || chr(10), 2), chr(10), ' ')";
    project.expect(
        &format!("select cost, {listed} as listed from alerts where rule = 'budget-threshold'"),
        &[
            "30 - second: $20.00 - first: $10.00",
            "50 - third: $40.00 - first: $10.00",
            "60 - third: $40.00 - second: $20.00",
            "10 - first: $10.00",
        ],
    );
}
