use super::*;

pub const PAGES: [&str; 14] = [
    "/",
    "/explore",
    "/teams",
    "/runs",
    "/fleet",
    "/commitments",
    "/advice",
    "/approvals",
    "/approvals/new",
    "/alerts",
    "/ledger",
    "/health",
    "/statement",
    "/sign-in",
];

#[test]
fn report_export_dashboard_and_query_give_the_same_figure() {
    let project = company("");
    let served = project.serve();
    // Ten hours at $8, and 28 days of storage at $1.
    project.expect("select sum(cost) from ledger where team = 'research' and billing_period = '2026-02'", &["108"]);
    assert_eq!(project.cli("report --month 2026-02 --team research --format json").json()[0]["cost"], 108.0);
    let statement = csv_rows(&project.cli("export --month 2026-02 --team research").stdout);
    assert_eq!(statement.iter().map(|line| line["amount"].parse::<f64>().unwrap()).sum::<f64>(), 108.0);
    for path in ["/", "/teams", "/ledger", "/statement"] {
        get(&served, &format!("{path}?period=2026-02&team=research")).is(200).says("$108.00");
    }
    let rows = csv_rows(&get(&served, "/ledger?period=2026-02&team=research&download=ledger").body);
    assert_eq!(rows.iter().map(|row| row["cost"].parse::<f64>().unwrap()).sum::<f64>(), 108.0);
}

#[test]
fn each_linked_amount_on_every_page_leads_to_rows_that_add_up_to_it() {
    let settings = "[teams.'=1+1']\nparent = 'vision'\n[[units]]\nname = 'chat'\nteam = 'research'\nproject = 'llm'\n\
        unit = 'pages'\npath = 'counts'";
    let mut project = company("");
    let written = std::fs::read_to_string(project.path("gpuledger.toml")).unwrap();
    project
        .write("counts/pages.csv", "date,count\n2026-02-10,100\n")
        .write("gpuledger.toml", format!("{written}\n{settings}"))
        .run();
    let served = project.serve();
    let amount = regex::Regex::new(r#"(<a href="[^"]*">)(-?\$[0-9,.]+)</a>"#).unwrap();
    let more = [
        "/?period=2026-W07",
        "/?team=research",
        "/run?run=train/41",
        "/runs?search=run",
        "/explore?by=project&then_by=state",
    ];
    let mut followed = std::collections::BTreeSet::new();
    for path in PAGES
        .into_iter()
        .chain(more)
        .chain(["/explore?from=2026-02-10&to=2026-02-16&compare=previous&measure=gpu_cost"])
    {
        for found in amount.captures_iter(&get(&served, path).is(200).body) {
            let link = links(&found[1]).remove(0);
            if followed.insert(link.clone()) {
                let table = if link.contains("unit_days") { "unit_days" } else { "ledger" };
                let costs = downloaded(&served, &format!("{link}&download={table}"), "cost");
                let sum: f64 = costs.iter().map(|cost| cost.parse::<f64>().unwrap()).sum();
                assert!(
                    (sum - found[2].replace(['$', ','], "").parse::<f64>().unwrap()).abs() < 0.0051,
                    "{path}: {link} has {sum}"
                );
            }
        }
    }
    assert!(followed.len() > 90 && followed.iter().any(|link| link.contains("unit_days")), "{followed:?}");
}

#[test]
fn a_wrong_address_is_said_to_be_wrong_and_a_filter_is_kept() {
    let served_project = company("");
    let served = served_project.serve();
    get(&served, "/?team=reserch").is(404).says("did you mean research?");
    get(&served, "/runs?table=runs&page=2").is(404).says("ends before page 2");
    get(&served, "/advice?item=idle/i-gone").is(404).says("no longer given");
    get(&served, "/runs?table=runs&sort=nothing").is(400);
    get(&served, "/ledger?day=2026-02-10&state=busy").says(r#"<input type="hidden" name="day" value="2026-02-10">"#);
}

#[test]
fn runs_are_found_over_all_time_by_any_words_and_any_attempt_with_one_s_own_first() {
    let january = -30 * 24;
    let jobs = [
        Job::new("1", "i-a", 1).hours(january, january + 1).set("JobName", "tune-llama").set("State", "PREEMPTED"),
        Job::new("1", "i-a", 1).hours(january + 1, january + 2).set("JobName", "tune-llama"),
        Job::new("2", "i-a", 1).hours(0, 5).set("User", "lin"),
        Job::new("3", "i-a", 1).hours(5, 6),
    ];
    let mut project = Project::new("");
    let machine = Line::gpu("i-a", 1);
    project.bill(&[machine.clone().hours(january..january + 2), machine.hours(0..6)].concat()).jobs(&jobs).run();
    let found = |served: &Served, token: &str, query: &str| -> Vec<String> {
        let rows = csv_rows(&served.get(token, &format!("/runs?download=runs&{query}")).is(200).body);
        rows.into_iter().map(|mut row| row.remove("run").unwrap()).collect()
    };
    let (ada, lin) = (project.token("ada", "view", "*"), project.token("lin", "view", "*"));
    let served = project.serve();
    assert_eq!(found(&served, &ada, ""), ["train/3", "train/2"]);
    assert_eq!(found(&served, &lin, ""), ["train/2", "train/3"]);
    assert_eq!(found(&served, &lin, "table=runs&sort=gpu_cost&order=asc"), ["train/3", "train/2"]);
    for query in ["search=LLAMA+ada+tune", "status=preempted", "to=2026-01-31"] {
        assert_eq!(found(&served, &lin, query), ["train/1"], "{query}");
    }
    assert_eq!(found(&served, &lin, "search=llama+lin"), [""; 0]);
}

#[test]
fn a_failed_source_or_a_missing_run_is_on_every_page_that_it_affects() {
    let mut project = Project::new("[rules.stale-source]\nenabled = false");
    project.bill(&[spend("research", "a", 1.0)]).run();
    let viewer = project.token("lin", "view", "research");
    assert!(!project.serve().get(&viewer, "/").body.contains("Data health</a></p>"));

    project.input("jobs/secret.txt", "not a list of jobs\n").try_run().exits(4);
    project.cli("report --company").says("1 source could not be read");
    let (everyone, served) = (project.token("grace", "view", "*"), project.serve());
    for path in ["/", "/explore", "/teams", "/runs", "/statement"] {
        assert!(!served.get(&viewer, path).says("A source of job records could not be read").body.contains("secret"));
    }
    assert!(!served.get(&viewer, "/approvals").body.contains("could not be read"));
    served
        .get(&everyone, "/health")
        .says("secret.txt")
        .says("badge failing")
        .says("run the job again")
        .says("with 1 failure");
    project.as_of("2026-03-07").serve().get(&viewer, "/approvals").says("has not run since 5 Mar 2026");
}

#[test]
fn machines_that_shared_a_name_are_told_apart_and_a_commitment_says_what_it_is() {
    let term = |line: Line| {
        line.set("reservation/StartTime", iso(date("2025-02-20"))).set("reservation/EndTime", iso(date("2026-02-20")))
    };
    let mut project = Project::new("");
    let bill = [
        Line::gpu("i-1", 1).tag("Owner", "ada"),
        reserved(Line::gpu("i-2", 0), 1.0).at(hour(2)),
        term(reservation_fee(400)),
    ];
    let map = "node,instance_id,start,end\ngpu-1,i-1,,2026-02-10T01:00:00Z\ngpu-1,i-2,2026-02-10T01:00:00Z,\n";
    project
        .bill(&bill)
        .input("nodes/map.csv", map)
        .metrics(&[Series::gpu("gpu-1", 0).hours(0, 1, 10).hours(2, 3, 0)])
        .run();
    let served = project.serve();
    assert_eq!(
        downloaded(&served, "/fleet?download=machines", "node owner utilization mean_utilization idle_gpu_hours"),
        ["gpu-1\ni-2  0 0 1", "gpu-1\ni-1 ada 1 0.1 0"]
    );
    assert_eq!(
        downloaded(&served, "/commitments?download=commitments", "covers region account total_loss"),
        ["GPUs, g5.xlarge us-east-1 111122223333 401"]
    );
    get(&served, "/commitments").says(">2026-02-19<");
}

#[test]
fn a_download_has_no_limit_on_its_rows() {
    let mut project = Project::new("");
    let machines = (0..150).flat_map(|at| Line::gpu(&format!("i-{at}"), 1).hours(-9 * 24..19 * 24));
    project.bill(&machines.collect::<Vec<_>>()).run();
    assert_eq!(get(&project.serve(), "/ledger?download=ledger").is(200).body.lines().count(), 1 + 150 * 672);
}

#[test]
fn tables_page_search_and_download() {
    let mut project = Project::new("");
    project.bill(&(1..=120).map(|at| spend("research", &format!("run-{at:03}"), at.into())).collect::<Vec<_>>()).run();
    let served = project.serve();
    let (mut path, mut seen) = (Some("/runs?period=2026-02".to_owned()), Vec::new());
    while let Some(page) = path.map(|path| get(&served, &path).is(200)) {
        seen.extend(
            links(&page.body)
                .iter()
                .filter_map(|link| Some(link.strip_prefix("/run?")?.split("run=run-").nth(1)?[..3].to_owned())),
        );
        path = page.body.lines().find(|line| line.contains("rel=\"next\"")).and_then(|line| links(line).pop());
        assert!(seen.len() <= 120);
    }
    assert_eq!(seen, (1..=120).rev().map(|at| format!("{at:03}")).collect::<Vec<_>>());
    assert_eq!(csv_rows(&get(&served, "/runs?download=runs").body).len(), 120);
    assert_eq!(csv_rows(&get(&served, "/runs?search=RUN-11&download=runs").body).len(), 10);
    get(&served, "/runs?search=%27+or+1%3D1+--").is(200).says("No run matches");
    for wrong in ["/runs?period=soon", "/runs?table=runs&page=0", "/ledger?day=x"] {
        get(&served, wrong).is(400);
    }
    for missing in ["/run?run=nothing", "/approval?id=9", "/nowhere", "/runs?download=other"] {
        get(&served, missing).is(404);
    }
}

#[test]
fn pages_have_empty_states_and_go_on_while_a_run_publishes() {
    let mut project = Project::new("");
    let served = project.serve();
    for path in PAGES {
        let page = get(&served, path).is(200);
        assert!(page.head.contains("default-src 'none'") && !page.body.contains("$0.00"), "{path}");
    }
    get(&served, "/").says("No bill has been read yet");
    project.bill(&spend("a", "x", 1.0).hours(0..10)).run();
    let mut running =
        project.bill(&spend("a", "x", 2.0).hours(0..10)).with_settings().args(["run", "--quiet"]).spawn().unwrap();
    while running.try_wait().unwrap().is_none() {
        let body = get(&served, "/").is(200).body;
        assert!(body.contains("$10.00") != body.contains("$20.00"), "a page must show one state, whole");
    }
    get(&served, "/").says("$20.00");
}

#[test]
fn projects_and_workloads_download_whole() {
    let line = |at: i32| {
        let line = spend("research", &format!("run-{at}"), at.into());
        line.tag("Project", &format!("{}{}", if at > 30 { "P" } else { "p" }, at.min(30)))
            .tag("Workload", if at > 2 { "training" } else { "inference" })
    };
    let mut project = Project::new("");
    project.bill(&(1..=31).map(line).collect::<Vec<_>>()).run();
    let served = project.serve();
    let costs = |tag: &str| {
        let rows = csv_rows(&get(&served, &format!("/?period=2026-02&download={tag}s")).body);
        rows.iter().map(|row| format!("{} {}", row[tag], row["gpu_cost"].parse::<f64>().unwrap())).collect::<Vec<_>>()
    };
    let others = (1..30).rev().map(|at| format!("p{at} {at}"));
    assert_eq!(costs("project"), ["P30 61".to_owned()].into_iter().chain(others).collect::<Vec<_>>());
    get(&served, "/").says("table=projects\">See all");
    assert_eq!(costs("workload"), ["training 493", "inference 3"]);
}
