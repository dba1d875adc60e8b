use crate::support::*;

fn instances(id: &str, next_token: &str) -> Reply {
    let instance = format!(
        "<instanceId>{id}</instanceId><launchTime>2026-02-01T00:00:00.000Z</launchTime><privateDnsName>host-{id}</privateDnsName>"
    );
    let reservations =
        format!("<reservationSet><item><instancesSet><item>{instance}</item></instancesSet></item></reservationSet>");
    Reply::new(
        200,
        format!(
            "<DescribeInstancesResponse>{reservations}<nextToken>{next_token}</nextToken></DescribeInstancesResponse>"
        ),
    )
}

fn ec2_project(mock: &Mock, aws: &str) -> Project {
    Project::new(&format!("[aws]\nendpoint = '{}'\n{aws}\n[[nodes]]\nec2 = true", mock.url))
}

#[test]
fn ec2_is_read_page_by_page_through_throttling() {
    let mut is_throttled = false;
    let mock = Mock::start(move |request| {
        is_throttled = !is_throttled;
        match request.parameter("NextToken") {
            _ if is_throttled => {
                Reply::new(400, "<Response><Errors><Error><Code>Throttling</Code></Error></Errors></Response>")
            }
            None => instances("i-a", "more"),
            Some(_) => instances("i-b", ""),
        }
    });
    let mut project = ec2_project(&mock, "");
    project.bill(&[Line::gpu("i-a", 1), Line::gpu("i-b", 2)]).jobs(&[Job::new("1", "host-i-a,host-i-b", 2)]).run();
    project.expect("select run_id, cost from runs", &["train/1 3"]);
}

#[test]
fn a_profile_wins_over_the_environment_and_its_role_is_assumed_with_the_external_id() {
    let mock = Mock::start(|request| {
        if request.parameter("Action").unwrap() != "AssumeRole" {
            return instances("i-a", "");
        }
        let keys = "<AccessKeyId>assumed</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>session</SessionToken>";
        let result = format!("<Credentials>{keys}<Expiration>2099-01-01T00:00:00Z</Expiration></Credentials>");
        Reply::new(
            200,
            format!("<AssumeRoleResponse><AssumeRoleResult>{result}</AssumeRoleResult></AssumeRoleResponse>"),
        )
    });
    let role = "arn:aws:iam::444455556666:role/reader";
    let mut project =
        ec2_project(&mock, &format!("profile = 'finops'\nrole_arn = '{role}'\nexternal_id = 'open-sesame'"));
    project.write(".aws/credentials", "[finops]\naws_access_key_id = from-profile\naws_secret_access_key = s\n");
    project.command(&["nodes", "sync"]).exits(0).never_says("open-sesame");
    let [sts, ec2] = &mock.take_requests()[..] else { panic!("expected two requests") };
    assert!(sts.header("authorization").contains("Credential=from-profile/"), "{sts:?}");
    assert_eq!([sts.parameter("RoleArn").unwrap(), sts.parameter("ExternalId").unwrap()], [role, "open-sesame"]);
    assert!(ec2.header("authorization").contains("Credential=assumed/"), "{ec2:?}");
    assert_eq!(ec2.header("x-amz-security-token"), "session");
}

#[test]
fn without_credentials_or_a_region_nothing_is_sent_and_the_cause_is_named() {
    let mock = Mock::start(|_| instances("i-a", ""));
    let project = ec2_project(&mock, "");
    let mut command = project.bare_command();
    command
        .args(["nodes", "sync"])
        .env_remove("AWS_ACCESS_KEY_ID")
        .env_remove("AWS_SECRET_ACCESS_KEY")
        .env_remove("AWS_REGION");
    assert_ne!(Outcome::of(&mut command).says("AWS credentials").code, 0);
    assert_eq!(mock.take_requests().len(), 0);
}

#[test]
fn a_partial_answer_from_cloudwatch_is_not_stored() {
    let mock = Mock::start(|request| {
        let dimensions = "<member><Name>InstanceId</Name><Value>i-a</Value></member><member><Name>index</Name><Value>0</Value></member>";
        let data = |number: u32| {
            let points = format!(
                "<Timestamps><member>{}</member></Timestamps><Values><member>50</member></Values>",
                iso(hour(0))
            );
            format!("<member><Id>q{number}</Id><StatusCode>PartialData</StatusCode>{points}</member>")
        };
        let result = match request.parameter("MetricName").as_deref() {
            Some("nvidia_smi_utilization_gpu") => {
                format!(
                    "<ListMetricsResult><Metrics><member><Dimensions>{dimensions}</Dimensions></member></Metrics></ListMetricsResult>"
                )
            }
            Some(_) => "<ListMetricsResult><Metrics/></ListMetricsResult>".to_owned(),
            None => format!(
                "<GetMetricDataResult><MetricDataResults>{}</MetricDataResults></GetMetricDataResult>",
                [0, 1, 2, 3].map(data).concat()
            ),
        };
        Reply::new(200, format!("<Response>{result}</Response>"))
    });
    let mut project = Project::new(&format!(
        "[[metrics]]\ncloudwatch = true\nbackfill_days = 1\naws = {{ endpoint = '{}' }}",
        mock.url
    ));
    project.as_of("2026-02-11T00:00:00Z").bill(&[Line::gpu("i-a", 1)]).try_run().exits(4).says("PartialData");
    project.expect_ledger("state", &["unmeasured 1 1"]);
}
