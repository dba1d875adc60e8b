use std::path::PathBuf;

use crate::gate::{ANSWERS, TWO_NODES};
use crate::support::*;

fn ledger_file(project: &Project, folder: &str) -> PathBuf {
    std::fs::read_dir(project.path(folder).join("lake/ledger")).unwrap().next().unwrap().unwrap().path()
}

#[test]
fn a_backup_made_while_the_server_runs_restores_everything_under_it() {
    let mut project = Project::new("");
    project.bill(&[spend("research", "llm", 10.0)]).metrics(&[Series::gpu("i-llm", 0).hours(0, 1, 90)]).run();
    let (ada, served) = (project.token("ada", "request", "*"), project.serve());
    served.gate(&ada, &format!("request {TWO_NODES} {ANSWERS}")).exits(0);
    project.cli("backup saved/monday").exits(0);
    project.cli("backup saved/monday").exits(2).says("exists");

    project.bill(&[spend("research", "llm", 25.0)]).remove("metrics/answer.json").run();
    served.gate(&ada, "revoke 1 --reason changed").exits(0);
    served.get(&ada, "/").says("$25.00");
    project.cli("restore saved/monday").exits(2).says("--force");
    project.cli("restore saved --force").exits(2).says("not a backup");
    project.write("cut/gpuledger.db", "").cli("restore cut --force").exits(2).says("not a backup");
    project.cli("close 2026-02").exits(0);
    project
        .cli("restore saved/monday --force")
        .exits(0)
        .says("2026-02 was closed after the backup")
        .says("gpuledger.db.before-");
    served.get(&ada, "/").says("$10.00");
    served.gate(&ada, "show 1").says("waiting for approval");
    // The telemetry now exists nowhere else, and the next run computes from it again.
    project.run();
    project.expect_ledger("state", &["busy 1 25"]);
}

#[test]
fn damage_is_named_and_is_neither_backed_up_nor_restored() {
    let mut project = Project::new("");
    project.bill(&[spend("research", "llm", 10.0)]).run();
    project.cli("doctor").exits(0).says("ok    the data folder");
    for name in ["good", "spoiled"] {
        project.cli(&format!("backup {name}")).exits(0);
    }
    let (file, spoiled) = (ledger_file(&project, "data"), ledger_file(&project, "spoiled"));
    let name = file.file_name().unwrap().to_str().unwrap();
    let mut flipped = std::fs::read(&file).unwrap();
    flipped[20] ^= 1;
    for content in [Some(flipped), Some(Vec::new()), None] {
        for path in [&file, &spoiled] {
            content.as_ref().map_or_else(|| std::fs::remove_file(path), |bytes| std::fs::write(path, bytes)).unwrap();
        }
        project.cli("doctor").exits(4).says(name);
        project.cli("backup never").exits(1).says(name);
        project.cli("restore spoiled --force").exits(1).says("nothing was restored");
        assert!(!project.path("never").exists());
        if content.is_none_or(|bytes| bytes.is_empty()) {
            project.command(&["query", "select sum(cost) from ledger"]).exits(1).says(name);
        }
    }
    project.write("data/gpuledger.db", "not a database any more, but long enough to be taken for one");
    project.cli("restore good --force").exits(0);
    project.expect_totals("10 10");
}

#[test]
fn a_lost_database_or_marker_is_named_and_costs_no_stored_file() {
    let mut project = Project::new("");
    project.bill(&[spend("research", "llm", 10.0)]).run();
    project.cli("backup good").exits(0);
    for (name, is_removed) in [("gpuledger.db", false), ("gpuledger.db", true), ("lake/FORMAT", false)] {
        project.write(&format!("data/{name}"), "");
        for command in ["doctor", "run", "query 'select count(*) from ledger'"] {
            if is_removed {
                project.remove("data/gpuledger.db");
            }
            project.cli(command).exits(1).says(name).says("restore");
        }
        assert!(ledger_file(&project, "data").exists());
        project.cli("restore good --force").exits(0);
        project.expect_totals("10 10");
    }
}

#[test]
fn a_restore_that_runs_out_of_disk_leaves_the_ledger_as_it_was() {
    let mut project = Project::new("");
    project.bill(&[spend("research", "llm", 10.0)]).run();
    project.cli("backup good").exits(0);
    project.bill(&[spend("research", "llm", 25.0)]).run();
    Outcome::of(project.with_files_up_to("60").args(["restore", "good", "--force"]))
        .exits(1)
        .says("nothing was restored");
    project.expect_totals("25 25");
}

#[test]
fn completions_name_the_commands() {
    Project::new("").cli("completions bash").exits(0).says("gpuledger").says("--instance-type");
}

#[test]
fn a_run_computes_nothing_from_a_damaged_file_and_names_a_lost_one() {
    let mut project = Project::new("");
    project.bill(&[spend("research", "llm", 10.0)]).metrics(&[Series::gpu("i-llm", 0).hours(0, 1, 90)]).run();
    let only_file = |folder| project.path(folder).read_dir().unwrap().next().unwrap().unwrap().path();
    let (readings, samples) = (only_file("data/lake/gpu_readings"), only_file("data/lake/samples"));
    let sound = std::fs::read(&readings).unwrap();
    let mut flipped = sound.clone();
    flipped[20] ^= 1;
    std::fs::write(&readings, flipped).unwrap();
    project.bill(&[spend("research", "llm", 25.0)]).try_run().exits(4).says(readings.to_str().unwrap()).says("restore");
    project.expect_totals("10 10");

    std::fs::write(&readings, sound).unwrap();
    std::fs::remove_file(&samples).unwrap();
    project.try_run().exits(4).says(samples.to_str().unwrap()).says("restore");
    project.expect_totals("25 25");
}
