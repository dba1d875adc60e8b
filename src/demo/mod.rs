//! An invented company's last 120 days, written in the formats that real sources use.
//!
//! `slurm`, `kubernetes`, `standalone` and `applied` decide which machines ran and what used them. The others write that
//! one story down as each source would have seen it, so the files agree with each other.

mod applied;
mod azure;
mod bill;
mod company;
mod cur;
mod kubernetes;
mod settings;
mod slurm;
mod standalone;
mod telemetry;

use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::engine::Table;
use crate::lake::{Lake, TableWriter, recast};
use crate::models::Models;
use crate::state::{Partition, State};
use crate::values::time::{DAY, Time};
use company::{Company, Span};

const DAYS: i64 = 120;
const SEED: u64 = 20_260_201;

/// Writes the sources and `gpuledger.toml` into `folder`. The data ends at the midnight before `now`.
pub fn write(folder: &Path, now: Time) -> Result<()> {
    let (company, jobs) = simulate(now);
    fs_err::create_dir_all(folder)?;
    bill::write(&folder.join("bills"), &company)?;
    azure::write(&folder.join("azure"), &company)?;
    telemetry::write(&folder.join("metrics"), &company)?;
    applied::write_counters(&folder.join("units"), &company)?;
    slurm::write(folder, &company, &jobs)?;
    settings::write(folder, &company)
}

/// Gives a new data folder the advice of three weeks ago, which the company has acted on since. It is invented like the rest.
pub fn record_earlier_advice(lake: &Lake, state: &State, now: Time) -> Result<()> {
    const LOG: &str = "advice_log";
    let (_writing, schema) = (lake.lock_for_writing()?, Models::built_in()?.schema(LOG)?);
    let rows = Vec::from_iter(applied::earlier_advice(&simulate(now).0));
    let mut writer = TableWriter::new(lake, LOG, schema.clone())?;
    if let Table::Rows(_, batches) = Table::of_rows(&schema, &rows)? {
        batches.iter().try_for_each(|batch| writer.write(&recast(batch, &schema)?))?;
    }
    state.replace_files(&Partition::new(LOG, "all", writer.finish("demo")?, (Time::EARLIEST, Time::LATEST)))
}

/// Whether `write` has finished in this folder.
pub fn is_in(folder: &Path) -> bool {
    fs_err::read_to_string(folder.join("README.txt")).is_ok_and(|text| text == settings::README)
}

fn simulate(now: Time) -> (Company, Vec<slurm::Job>) {
    let end = now.floor(DAY);
    let mut company = Company::new(Span::new(end - DAYS * DAY, end));
    let rng = &mut fastrand::Rng::with_seed(SEED);
    let jobs = slurm::simulate(&mut company, rng);
    kubernetes::simulate(&mut company, rng);
    standalone::simulate(&mut company, rng);
    applied::simulate(&mut company);
    (company, jobs)
}

fn write_file(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    path.parent().map(fs_err::create_dir_all).transpose()?;
    Ok(fs_err::write(path, content)?)
}

fn write_gzip(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    let mut buffered = BufWriter::with_capacity(1 << 16, &mut encoder);
    fill(&mut buffered)?;
    buffered.flush()?;
    drop(buffered);
    write_file(path, encoder.finish()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::values::time::Month;

    #[test]
    fn a_budget_is_half_spent_on_any_day() {
        let january = Month::new(2026, 1).unwrap().start();
        for now in (0..90).map(|day| january + day * DAY + DAY / 2) {
            let (company, _) = simulate(now);
            // The bill lags, so last month is still judged for 14 days.
            let judged = [now.month(), (now - 14 * DAY).month()];
            let is_half_spent = |(team, budget): (&str, f64)| {
                judged.iter().any(|month| company.gpu_spend(team, Span::of(*month)) >= budget / 2.0)
            };
            assert!(settings::budgets(&company).into_iter().any(is_half_spent), "{now}");
        }
    }
}
