use aws_sdk_s3::config::{BehaviorVersion, Credentials, Region};
use futures::StreamExt;

use super::{Server, files_in};
use crate::support::*;

/// A server whose bucket `billing` holds these objects.
pub(super) fn minio(objects: Vec<(String, Vec<u8>)>) -> Server {
    let mut server = Server::new();
    let mut command = server.command(&format!("minio server --address {} data", server.address));
    command.envs([
        ("MINIO_UPDATE", "off"),
        ("MINIO_BROWSER", "off"),
        ("MINIO_ROOT_USER", "testing"),
        ("MINIO_ROOT_PASSWORD", "testing123"),
    ]);
    server.start(&mut command, &format!("{}/minio/health/cluster", server.url()));

    let config = aws_sdk_s3::Config::builder()
        .behavior_version(BehaviorVersion::latest())
        .http_client(aws_smithy_http_client::Builder::new().build_http())
        .credentials_provider(Credentials::new("testing", "testing123", None, None, "tests"))
        .region(Region::new("us-east-1"))
        .endpoint_url(server.url())
        .force_path_style(true);
    let client = &aws_sdk_s3::Client::from_conf(config.build());
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        client.create_bucket().bucket("billing").send().await.unwrap();
        let put = |(key, content): (String, Vec<u8>)| async move {
            client.put_object().bucket("billing").key(key).body(content.into()).send().await.unwrap();
        };
        futures::stream::iter(objects).for_each_concurrent(8, put).await;
    });
    server
}

#[test]
#[ignore = "needs minio"]
fn two_payers_are_read_from_a_listing_of_several_pages() {
    let other_payer = Line::gpu("i-b", 20).set("bill/PayerAccountId", "999988887777");
    let mut objects: Vec<_> = (0..1001).map(|number| (format!("cur/filler/{number}.sql"), Vec::new())).collect();
    objects.extend([
        ("cur/a/first page.csv.gz".to_owned(), gzip(legacy_csv(&[Line::gpu("i-a", 1)]))),
        (
            "cur/z/2026-03-01T05:30:11.653Z+1/last.csv.zip".to_owned(),
            zipped("last.csv", legacy_csv(&[Line::gpu("i-z", 2)])),
        ),
        ("cur-old/stale.csv".to_owned(), legacy_csv(&[Line::gpu("i-a", 500)]).into()),
        ("subsidiary/year=2026/month=2/1.parquet".to_owned(), cur2_parquet(&[other_payer])),
    ]);
    let server = minio(objects);
    let bills = "[[bills]]\npath = 's3://billing/cur'\n[[bills]]\npath = 's3://billing/subsidiary/'";
    let mut project = Project::new(&format!("[aws]\nendpoint = '{}'\n{bills}", server.url()));
    project.run();
    project.expect_ledger("payer_id", &["111122223333 2 3", "999988887777 1 20"]);
    project.env("AWS_SECRET_ACCESS_KEY", "hunter2").try_run().exits(1).says("credentials").never_says("hunter2");
    project.expect_totals("23 23");
}

#[test]
#[ignore = "needs minio"]
fn a_lake_with_a_file_that_goes_in_parts_comes_back_whole() {
    let (server, mut rng) = (minio(Vec::new()), fastrand::Rng::with_seed(1));
    let mut noisy = |at| {
        let noise: String = std::iter::repeat_with(|| rng.alphanumeric()).take(120_000).collect();
        Line::gpu(&format!("i-{at}"), 1).tag("Note", &noise)
    };
    let lake = "[lake]\npath = 's3://billing/the lake'\ncache_size = '0'";
    let mut project = Project::new(&format!("[aws]\nendpoint = '{}'\n{lake}", server.url()));
    project.bill(&(0..100).map(&mut noisy).collect::<Vec<_>>()).run();
    project.expect_totals("100 100");
    project.cli("doctor").says("ok    the data folder");
    project.cli("backup copy").exits(0);
    assert!(files_in(&project.path("copy")).iter().any(|(_, content)| content.len() > 8 << 20));
}
