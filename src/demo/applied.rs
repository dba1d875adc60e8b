//! A team with steady habits: for each lever of advice, one machine that it suits and one that only looks as if it did.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::company::{
    Company, G5_2XL, G6E_XL, Hardware, Load, Machine, Monitor, NET, Pricing, SANDBOX, Span, Tags, Work, hardware,
    month_and_day, tags, weekday,
};
use super::write_file;
use crate::values::time::{DAY, HOUR, Time};

const TEAM: &str = "applied";
/// Enough for every lever but `commit`.
const DAYS: i64 = 35;
const FORGOTTEN: &str = "hackathon";
const STOPPED_DAYS_AGO: i64 = 17;
const DAYTIME: Range<i64> = 8..20;

static G4DN_XL: Hardware = hardware("g4dn.xlarge", "Tesla T4", 1, 15_360, 0.526);
static G6_8XL: Hardware = hardware("g6.8xlarge", "NVIDIA L4", 1, 23_034, 2.0144);
static G6_12XL: Hardware = hardware("g6.12xlarge", "NVIDIA L4", 4, 23_034, 4.6016);
static G6_48XL: Hardware = hardware("g6.48xlarge", "NVIDIA L4", 8, 23_034, 13.3504);
static P5_4XL: Hardware = hardware("p5.4xlarge", "NVIDIA H100 80GB HBM3", 1, 81_559, 6.88);

pub fn simulate(company: &mut Company) {
    let (all, recent) = (company.span, recent(company));
    let mut team = Team { company, launched: 0 };
    let office = |time: Time| weekday(time) < 5 && (9..17).contains(&hour_of_day(time));

    // idle. The traps are the cluster's idle nodes, which a Savings Plan pays for, and the instance that nobody measures.
    team.keep(&G5_2XL, ("old-demo", "development"), recent, 0, |_| 0);
    // schedule. The second notebook trains all night.
    team.keep(&G5_2XL, ("labelling", "development"), recent, 20_000, |time| if office(time) { 90 } else { 0 });
    team.keep(&G5_2XL, ("overnight", "development"), recent, 20_000, |time| if office(time) { 0 } else { 90 });
    for _ in 0..3 {
        team.keep(&G6E_XL, ("chat", "inference"), recent, 36_000, |time| if is_daytime(time) { 90 } else { 20 });
    }
    // rightsize. The second is as quiet, but fills its memory.
    team.keep(&P5_4XL, ("tagger", "inference"), recent, 8000, |_| 10);
    team.keep(&P5_4XL, ("summarizer", "inference"), recent, 70_000, |_| 10);
    // share. No two of the last pair fit in one GPU's memory.
    for project in ["spam", "language", "nsfw", "dedupe"] {
        team.keep(&G4DN_XL, (project, "inference"), recent, 2000, |_| 15);
    }
    for project in ["translate", "transcribe"] {
        team.keep(&G4DN_XL, (project, "inference"), recent, 12_000, |_| 15);
    }
    // commit. The others have not run for 90 days.
    team.keep(&G6_8XL, ("speech", "inference"), all, 20_000, |_| 90);
    // spot. All three write checkpoints, but the second is inference, and the third has 72 GPUs.
    for day in recent.every(DAY) {
        team.run(2, &G6_12XL, ("recommender", "training"), Span::lasting(day + 2 * HOUR, 10 * HOUR));
        team.run(1, &G6_12XL, ("scoring", "inference"), Span::lasting(day + 13 * HOUR, 3 * HOUR));
    }
    for day in recent.every(7 * DAY) {
        team.run(9, &G6_48XL, ("foundation", "training"), Span::lasting(day + 18 * HOUR, 2 * HOUR));
    }
    // Advice that was taken.
    team.keep(&G5_2XL, (FORGOTTEN, "development"), Span::new(recent.start, all.end - STOPPED_DAYS_AGO * DAY), 0, |_| 0);
}

/// The row of `advice_log` that a run would have written three weeks ago about the machine that was then stopped.
pub fn earlier_advice(company: &Company) -> Option<Value> {
    let machine = company.machines.iter().find(|machine| machine.tags.iter().any(|(_, value)| value == FORGOTTEN))?;
    let advised_at = machine.span.start + 14 * DAY;
    Some(json!({
        "id": format!("idle/{}", machine.id),
        "lever": "idle",
        "team": TEAM,
        "subject": machine.id,
        "title": format!("Stop {}, which has done nothing for a week", machine.id),
        "monthly_saving": format!("{:.2}", machine.hardware.price * NET * 720.0),
        "baseline_from": machine.span.start.to_string(),
        "first_advised_at": advised_at.to_string(),
        "last_advised_at": machine.span.end.to_string(),
        "resource_ids": machine.id,
    }))
}

struct Team<'a> {
    company: &'a mut Company,
    launched: u32,
}

impl Team<'_> {
    /// An instance that stays on, with its utilization in each hour.
    fn keep(
        &mut self,
        hardware: &'static Hardware,
        (project, workload): (&str, &str),
        span: Span,
        memory_mib: u32,
        utilization: impl Fn(Time) -> u32,
    ) {
        let hours: Vec<Time> = span.every(HOUR).collect();
        let spells = hours.chunk_by(|a, b| utilization(*a) == utilization(*b));
        let work = spells.map(|spell| Work {
            team: TEAM,
            gpus: 0..hardware.gpus,
            span: Span::new(spell[0], spell[spell.len() - 1] + HOUR),
            load: Load::Steady { utilization: utilization(spell[0]), memory_mib },
            pod: None,
        });
        let machine = self.launch(hardware, span, tags([("Team", TEAM), ("Project", project), ("Workload", workload)]));
        (machine.monitor, machine.work) = (Monitor::NvidiaSmi, work.collect());
    }

    fn run(&mut self, instances: usize, hardware: &'static Hardware, (project, workload): (&str, &str), span: Span) {
        let run = format!("{project}-{}", month_and_day(span.start));
        let version = format!("v{}", (span.start - self.company.span.start) / (14 * DAY));
        let mut tags = tags([("Team", TEAM), ("Project", project), ("Workload", workload), ("RunId", &run)]);
        tags.extend([
            ("Model", project.to_owned()),
            ("ModelVersion", version),
            ("CheckpointInterval", "30m".to_owned()),
        ]);
        for _ in 0..instances {
            self.launch(hardware, span, tags.clone());
        }
    }

    fn launch(&mut self, hardware: &'static Hardware, span: Span, tags: Tags) -> &mut Machine {
        self.launched += 1;
        self.company.machines.push_mut(Machine {
            id: format!("i-0a991{:012}", self.launched),
            account: SANDBOX,
            hardware,
            pricing: Pricing::OnDemand,
            span,
            tags,
            monitor: Monitor::Nothing,
            work: Vec::new(),
        })
    }
}

fn recent(company: &Company) -> Span {
    Span::new(company.span.end - DAYS * DAY, company.span.end)
}

fn hour_of_day(time: Time) -> i64 {
    (time - time.floor(DAY)) / HOUR
}

fn is_daytime(time: Time) -> bool {
    DAYTIME.contains(&hour_of_day(time))
}

/// The chat service's vLLM counters, as a saved Prometheus answer. Each Monday's release starts them from 0.
pub fn write_counters(folder: &Path, company: &Company) -> Result<()> {
    let span = recent(company);
    let counter = |(metric, per_request): (&str, u64)| {
        let mut requests = 0;
        let mut values = vec![json!([span.start.seconds(), "0"])];
        for hour in span.every(HOUR) {
            if weekday(hour) == 0 && hour_of_day(hour) == 3 {
                requests = 0;
            }
            requests += if is_daytime(hour) { 9000 } else { 2000 };
            values.push(json!([(hour + HOUR).seconds(), (requests * per_request).to_string()]));
        }
        json!({ "metric": { "__name__": metric, "model_name": "chat" }, "values": values })
    };
    let result =
        [("vllm:request_success_total", 1), ("vllm:prompt_tokens_total", 600), ("vllm:generation_tokens_total", 200)];
    let answer = json!({ "status": "success", "data": { "resultType": "matrix", "result": result.map(counter) } });
    write_file(&folder.join("chat.json"), answer.to_string())
}
