use serde_json::json;

use super::*;

#[test]
fn the_whole_story_over_http() {
    let mut company = Company::new(TEAMS);
    let launch = "--instance-type p5.48xlarge --count 2 --hours 10";
    let refused = company.ada(&format!("check {launch} --format json")).exits(3).json();
    let command = refused["request_commands"][0].as_str().unwrap().strip_prefix("gpuledger gate ").unwrap();
    company.ada(&format!("{command} {ANSWERS}")).exits(0).says("Request 1 of research is waiting").says("$1,100.80");
    company.ada("approve 1").exits(3).says("nobody decides on their own request");
    company.ada(&format!("check {launch}")).exits(3);
    company.grace("approve 1").exits(0);
    company.ada(&format!("check {launch} --claim pipeline-7")).exits(0);

    // It ran for 20 hours, and somebody's notebook is no part of it.
    let mut bill: Vec<Line> =
        ["i-1", "i-2"].iter().flat_map(|id| node(id, 55.04).tag("RunId", "llm").hours(0..20)).collect();
    bill.extend(Line::instance("i-3", "p5.4xlarge", 6.88).tag("Team", "research").hours(0..20));
    company.project.as_of(&iso(hour(30))).bill(&bill).run().says("research has overrun approval 1");
    company.project.expect("select amount, actual_cost, overrun from approval_costs", &["1100.8 2201.6 1100.8"]);
    company.project.expect("select rule from alerts where resolved_at is null", &["approval-overrun"]);
    company.ada("show 1").exits(0).says("$2,201.60").says("grace (token 2)");
    let trail = ["3 requested ada", "4 refused ada", "5 approved grace", "6 claimed ada"];
    company.project.expect("select id, action, person from audit_trail where approval_id = 1", &trail);
}

#[test]
fn a_token_has_its_person_teams_and_role_and_can_end() {
    let company = Company::new(TEAMS);
    let (project, served) = (&company.project, &company.served);
    company.grace(&format!("request --instance-type p5.48xlarge --hours 9 --team vision {ANSWERS}")).exits(0);
    let (viewer, asker) = (project.token("lin", "view", "vision"), project.token("alan", "request", "vision"));
    served.gate(&viewer, "check --instance-type g5.xlarge").exits(0).says("vision");
    for line in [
        "check --instance-type g5.xlarge --claim k",
        "approve 1",
        "extend 1 --hours 1 --reason x",
        "release k",
        "accept",
    ] {
        served.gate(&viewer, line).exits(3).says("this needs the role");
    }
    served.gate(&asker, "approve 1").exits(3);
    company.ada("check --instance-type g5.xlarge --team vision").exits(3).says("no access");
    company.ada("approve 1").exits(2).says("there is no request 1");
    assert_eq!(served.get(&company.ada, "/api/v1/requests").is(200).json(), json!([]));
    served.post(&asker, "/api/v1/requests/1/approve", &json!({"person": "ada"})).is(400);
    served.post(&company.grace, "/api/v1/admission", &json!({"request": {"uid": "1"}})).is(403);

    let stored = std::fs::read(project.path("data/gpuledger.db")).unwrap();
    assert!(!String::from_utf8_lossy(&stored).contains(&viewer[10..]));
    project.cli("token list").says("lin").never_says(&viewer[10..]);
    project.cli("token revoke 3").exits(0);
    // The made-up clock is months before the real one, and revives nothing.
    let expired = project.cli("token create --person eve --role view --all-teams --days 0").exits(0).stdout;
    for token in [&viewer, expired.trim(), ""] {
        served.gate(token, "check --instance-type g5.xlarge").exits(1).says("token");
    }
}

#[test]
fn a_server_without_tokens_is_local_and_its_link_can_only_look() {
    let project = Project::new(TEAMS);
    project.cli("serve --listen 0.0.0.0:0").exits(2).says("gpuledger token create");
    let served = project.serve();
    served.gate("", "check --instance-type p5.48xlarge").exits(1).says("GPULEDGER_TOKEN");
    served.gate(&served.link_token, "check --instance-type p5.48xlarge").exits(3).says("$1,320.96");
    served.gate(&served.link_token, &format!("request {TWO_NODES} {ANSWERS}")).exits(3).says("role");
    project.token("ada", "view", "*");
    assert!(!project.serve().log().contains("nobody can sign in"));
    project.cli("token revoke 1").exits(0);
    served.gate("", "list").exits(1);
    served.gate(&served.link_token, "list").exits(1);
    assert!(project.serve().log().contains("nobody can sign in"));
}

#[test]
fn bodies_and_wrong_tokens_are_limited() {
    let company = Company::new(TEAMS);
    let served = &company.served;
    served.post(&company.ada, "/api/v1/release", &json!({"key": "x".repeat(1 << 20)})).is(413);
    served.send("POST", "/api/v1/release", &[("Content-Type", "text/plain")], "{}").is(415);
    served
        .post(&company.ada, "/api/v1/check", &json!({"launch": {"groups": [{"count": "two"}]}}))
        .is(400)
        .says("launch.groups[0].count");
    let statuses: Vec<u16> =
        (0..11).map(|guess| served.get(&format!("gpuledger_{guess}"), "/api/v1/requests").status).collect();
    assert_eq!(statuses, [401, 401, 401, 401, 401, 401, 401, 401, 401, 401, 429]);
    // A right guess would learn nothing now, while those who were at work already go on.
    served.get(&company.grace, "/api/v1/requests").is(429);
    served.get(&company.ada, "/api/v1/requests").is(200);
}

#[test]
fn a_server_that_is_unreachable_or_is_no_gate_is_never_a_pass() {
    let project = Project::new("");
    let closed = format!("http://{}", std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let others = [(200, "{}"), (200, "<html>"), (403, "no"), (502, "")]
        .map(|(status, body)| Mock::start(move |_| Reply::new(status, body)));
    for url in others.iter().map(|mock| &mock.url).chain([&closed]) {
        project.cli(&format!("gate check --instance-type g5.xlarge --emergency now --server {url}")).exits(1);
    }
}
