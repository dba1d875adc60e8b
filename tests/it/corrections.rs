//! Input and settings that are put right after a run has read them.

use crate::support::*;

fn billed() -> Project {
    let mut project = Project::new("");
    project.bill(&Line::gpu("i-a", 10).hours(-3..8));
    project
}

#[test]
fn a_corrected_timezone_moves_jobs_samples_and_nodes_even_across_midnight() {
    let mut project = billed();
    project.write("sacct.txt", sacct(&[Job::new("1", "n1", 1)]));
    project.write("n1.csv", "timestamp, index, utilization.gpu [%]\n2026/02/10 00:01:00.000, 0, 80 %\n");
    project.write("map.csv", "node,instance_id,start,end\nn1,i-a,2026-02-10 00:00,2026-02-10 01:00\n");
    for (zone, start) in
        [("UTC", "2026-02-10T00:00:00Z"), ("Europe/Berlin", "2026-02-09T23:00:00Z"), ("UTC", "2026-02-10T00:00:00Z")]
    {
        let sources = [("jobs", "sacct.txt"), ("metrics", "n1.csv"), ("nodes", "map.csv")];
        project
            .settings(
                &sources.map(|(kind, path)| format!("[[{kind}]]\npath = '{path}'\ntimezone = '{zone}'\n")).concat(),
            )
            .run();
        project.expect("select started_at from jobs union all select slot_start from gpu_slots union all select started_at from node_map", &[start; 3]);
        project.expect("select attempts, cost from runs", &["1 10"]);
    }
}

#[test]
fn a_cluster_name_that_was_only_previewed_leaves_no_trace() {
    let mut project = billed();
    project.write("sacct.txt", sacct(&[Job::new("1", "i-a", 1).set("Cluster", "")]));
    project.write("dcgm.json", answer(&[Series::gpu("i-a", 0).label("hpc_job", "2").hours(2, 3, 80)]));
    let settings =
        |cluster: &str| format!("[[jobs]]\npath = 'sacct.txt'\n{cluster}\n[[metrics]]\npath = 'dcgm.json'\n{cluster}");
    project.settings(&settings("")).run();
    project.settings(&settings("cluster = 'a'")).command(&["run", "--preview"]).exits(0);
    project.settings(&settings("")).run();
    project.expect("select run_id, cost from runs", &["slurm/1 10", "slurm/2 10"]);
}

#[test]
fn a_run_list_s_row_can_be_corrected() {
    let mut project = billed();
    for (start, end) in [(1, 6), (2, 3)] {
        project
            .input(
                "jobs/runs.csv",
                format!("run_id,start,end,nodes\nsweep,{},{},i-a\n", iso(hour(start)), iso(hour(end))),
            )
            .run();
    }
    project.expect("select attempts, cost from runs", &["1 10"]);
}

#[test]
fn a_bill_that_loses_or_gains_its_payer_column_counts_once() {
    let mut project = Project::new("");
    let line = Line::gpu("i-a", 40);
    for line in [line.clone(), line.clone().without("bill/PayerAccountId"), line] {
        project.bill(&[line]).run();
        project.expect_totals("40 40");
    }
}

#[test]
fn a_part_that_is_cut_inside_its_header_leaves_the_month_as_it_was() {
    let mut project = Project::new("");
    let second = legacy_csv(&[Line::gpu("i-b", 60)]);
    project.bill(&[Line::gpu("i-a", 40)]).input("bills/second.csv", &second).run();
    for length in [0, 30, second.find('\n').unwrap() - 3] {
        project
            .input("bills/second.csv", &second[..length])
            .try_run()
            .exits(1)
            .says("second.csv")
            .says("fetch it again");
        project.expect_totals("100 100");
    }
}

#[test]
fn gpu_time_without_its_hours_is_refused() {
    Project::new("")
        .bill(&[Line::gpu("i-a", 1), Line::gpu("i-b", 1200).amount("")])
        .try_run()
        .exits(1)
        .says("line 3")
        .says("usage amount");
}

#[test]
fn job_records_that_charge_nobody_say_why() {
    let mut project = billed();
    let export = sacct(&[Job::new("1", "i-a", 0).set("AllocTRES", "cpu=4")]).replace("JobID", "Job Id");
    project.input("jobs/sacct.txt", export).run().says("AccountingStorageTRES");
    project.jobs(&[Job::new("2.0", "i-a", 1)]).run().says("holds no job that has started");
}
