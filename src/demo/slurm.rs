//! The training cluster: its nodes and jobs, and the `sacct` export and node map that record them.

use std::fmt::Write;
use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use fastrand::Rng;

use super::company::{
    Company, Hardware, Load, Machine, Monitor, P4D, P5, Pricing, Span, TRAINING, Work, instance_id, minutes, tags,
};
use super::write_file;
use crate::values::time::{DAY, HOUR, Time};

const HEADER: &str = "Cluster|JobID|JobIDRaw|User|Account|Partition|State|Submit|Start|End|ElapsedRaw|NNodes|NodeList|AllocTRES|ExitCode|Comment|JobName";

/// A kind of job that somebody submits again and again.
struct Recipe {
    name: &'static str,
    user: &'static str,
    account: &'static str,
    team: &'static str,
    load: Load,
}

const fn research(name: &'static str, user: &'static str, load: Load) -> Recipe {
    Recipe { name, user, account: "llm", team: "research", load }
}

const fn vision(name: &'static str, user: &'static str, load: Load) -> Recipe {
    Recipe { name, user, account: "cv", team: "vision", load }
}

static PRETRAINING: Recipe = research("llm-pretrain", "u1001", Load::Training(94));
static HUNG: Recipe = research("llm-long-context", "u1002", Load::Stalled);
static SMALLER: [Recipe; 5] = [
    research("llm-finetune", "u1002", Load::Training(85)),
    research("llm-eval", "u1003", Load::Training(55)),
    vision("detector-train", "u1004", Load::Training(80)),
    vision("video-pretrain", "u1005", Load::Training(90)),
    vision("depth-ablation", "u1005", Load::Training(25)),
];

pub struct Job {
    recipe: &'static Recipe,
    partition: &'static str,
    node_list: String,
    nodes: usize,
    gpus: usize,
    /// Each with the state in which it ended.
    attempts: Vec<(Span, &'static str)>,
}

/// The same GPUs on each of some machines.
#[derive(Clone)]
struct Place {
    machines: Range<usize>,
    gpus: Range<u8>,
    node_list: String,
}

struct Cluster<'a> {
    company: &'a mut Company,
    rng: &'a mut Rng,
    jobs: Vec<Job>,
}

pub fn simulate(company: &mut Company, rng: &mut Rng) -> Vec<Job> {
    let mut cluster = Cluster { company, rng, jobs: Vec::new() };
    cluster.static_nodes();
    cluster.dynamic_node();
    cluster.block_node();
    cluster.jobs.sort_by_key(|job| job.attempts.first().map(|(span, _)| span.start));
    cluster.jobs
}

impl Cluster<'_> {
    /// Two nodes that take turns at one large job and at many small ones.
    fn static_nodes(&mut self) {
        let span = self.company.span;
        let nodes = ["gpu-st-p5-1", "gpu-st-p5-2"].map(|name| self.launch(name, &P5, Pricing::SavingsPlan, span));
        let both = Place {
            machines: nodes[0].machines.start..nodes[1].machines.end,
            gpus: 0..8,
            node_list: "gpu-st-p5-[1-2]".to_owned(),
        };
        let (mut time, mut has_hung) = (span.start, false);
        while time < span.end {
            time = time + minutes(self.rng, 10..240);
            if !has_hung && time > span.end - 8 * DAY {
                has_hung = true;
                time = self.record(&HUNG, &both, vec![(Span::lasting(time, 2 * DAY), "TIMEOUT")]);
            } else if self.rng.u32(..100) < 55 {
                let planned = Span::lasting(time, minutes(self.rng, 900..3600));
                time = self.submit(&PRETRAINING, &both, planned);
            } else {
                let phase = Span::lasting(time, minutes(self.rng, 900..2400));
                self.fill(&nodes[0], phase);
                for gpus in [0..4, 4..8] {
                    self.fill(&Place { gpus, ..nodes[1].clone() }, phase);
                }
                time = phase.end;
            }
        }
    }

    /// Scaled up when jobs wait. Each new instance takes the same node name.
    fn dynamic_node(&mut self) {
        let mut time = self.company.span.start + 9 * HOUR;
        while time < self.company.span.end {
            let span = Span::lasting(time, minutes(self.rng, 900..4000));
            let node = self.launch("gpu-dy-p4d-1", &P4D, Pricing::OnDemand, span);
            self.fill(&node, span);
            time = span.end + minutes(self.rng, 600..3600);
        }
    }

    /// The block's first and last day go to waste.
    fn block_node(&mut self) {
        let block = self.company.block;
        let span = Span::new(block.start + 20 * HOUR, block.end - DAY);
        let node = self.launch("gpu-cb-p5-1", &P5, Pricing::CapacityBlock, span);
        self.fill(&node, span);
    }

    fn launch(&mut self, name: &str, hardware: &'static Hardware, pricing: Pricing, span: Span) -> Place {
        let at = self.company.machines.len();
        self.company.machines.push(Machine {
            id: instance_id(self.rng),
            account: TRAINING,
            hardware,
            pricing,
            span: span.within(self.company.span),
            tags: tags([("Team", "platform"), ("Project", "train-cluster")]),
            monitor: Monitor::Slurm(name.to_owned()),
            work: Vec::new(),
        });
        Place { machines: at..at + 1, gpus: 0..hardware.gpus, node_list: name.to_owned() }
    }

    /// Runs small jobs one after another.
    fn fill(&mut self, place: &Place, span: Span) {
        let mut time = span.start + minutes(self.rng, 8..20);
        while time + HOUR < span.end {
            let recipe = &SMALLER[self.rng.usize(..SMALLER.len())];
            let planned = Span::lasting(time, minutes(self.rng, 120..1000)).within(span);
            time = self.submit(recipe, place, planned) + minutes(self.rng, 3..150);
        }
    }

    /// Decides the job's fate, and returns when its GPUs are free again.
    fn submit(&mut self, recipe: &'static Recipe, place: &Place, planned: Span) -> Time {
        let cut_short = Span::lasting(planned.start, (planned.end - planned.start) * self.rng.i64(15..70) / 100);
        let resumed = Span::new(cut_short.end + 600, planned.end);
        let attempts = match self.rng.u32(..100) {
            0..9 => vec![(cut_short, "FAILED")],
            9..14 => vec![(cut_short, "OUT_OF_MEMORY")],
            14..18 => vec![(cut_short, "CANCELLED by 1001")],
            18..23 => vec![(planned, "TIMEOUT")],
            23..28 => vec![(cut_short, "NODE_FAIL"), (resumed, "COMPLETED")],
            28..32 => vec![(cut_short, "REQUEUED"), (resumed, "COMPLETED")],
            _ => vec![(planned, "COMPLETED")],
        };
        self.record(recipe, place, attempts)
    }

    fn record(&mut self, recipe: &'static Recipe, place: &Place, mut attempts: Vec<(Span, &'static str)>) -> Time {
        let end = self.company.span.end;
        let freed = attempts.last().map_or(end, |(span, _)| span.end);
        attempts.retain(|(span, _)| span.start < end);
        let machines = &mut self.company.machines[place.machines.clone()];
        for machine in &mut *machines {
            machine.work.extend(attempts.iter().map(|(span, _)| Work {
                team: recipe.team,
                gpus: place.gpus.clone(),
                span: *span,
                load: recipe.load,
                pod: None,
            }));
        }
        self.jobs.push(Job {
            recipe,
            partition: machines[0].hardware.name.split('.').next().unwrap_or_default(),
            node_list: place.node_list.clone(),
            nodes: machines.len(),
            gpus: machines.len() * place.gpus.len(),
            attempts,
        });
        freed
    }
}

pub fn write(folder: &Path, company: &Company, jobs: &[Job]) -> Result<()> {
    write_file(&folder.join("jobs/sacct.txt"), sacct(jobs, company.span.end)?)?;
    let mut map = String::from("node,instance_id,start,end\n");
    for machine in &company.machines {
        if let Monitor::Slurm(node) = &machine.monitor {
            let end = if machine.span.end < company.span.end { machine.span.end.to_string() } else { String::new() };
            writeln!(map, "{node},{},{},{end}", machine.id, machine.span.start)?;
        }
    }
    write_file(&folder.join("nodes.csv"), map)
}

fn sacct(jobs: &[Job], exported_at: Time) -> Result<String> {
    let stamp = |time: Time| time.to_string().replace('Z', "");
    let mut text = format!("{HEADER}\n");
    for (id, job) in (4100..).zip(jobs) {
        let Job { recipe: Recipe { name, user, account, .. }, partition, node_list, nodes, gpus, .. } = job;
        let resources = format!("cpu={},gres/gpu={gpus},mem={}G,node={nodes}", gpus * 12, gpus * 120);
        // The other jobs get their projects from their names.
        let comment = match *name {
            "detector-train" => "project=detector customer=acme",
            "video-pretrain" => "project=video customer=globex",
            _ => "",
        };
        for &(span, state) in &job.attempts {
            let (state, end) =
                if span.end > exported_at { ("RUNNING", "Unknown".into()) } else { (state, stamp(span.end)) };
            let exit = match state {
                "FAILED" => "1:0",
                "OUT_OF_MEMORY" => "0:125",
                _ => "0:0",
            };
            let (submit, start) = (stamp(span.start - 300), stamp(span.start));
            let elapsed = span.end.min(exported_at) - span.start;
            writeln!(
                text,
                "train|{id}|{id}|{user}|{account}|{partition}|{state}|{submit}|{start}|{end}|{elapsed}|{nodes}|{node_list}|\
                 {resources}|{exit}|{comment}|{name}"
            )?;
        }
    }
    Ok(text)
}
