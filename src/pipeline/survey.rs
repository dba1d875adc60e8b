//! A first look at a bill: its format, and what its tags say about who owns the spend.

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use super::Pipeline;
use super::inputs::{Sources, StepInputs};
use crate::config::Config;
use crate::engine::Build;
use crate::ingest::Ingest;
use crate::lake::Lake;
use crate::models::{Models, built_in};
use crate::state::{Bill, State};
use crate::values::money::Money;
use crate::values::time::{Month, Time};

pub struct Survey {
    pub bills: Vec<Bill>,
    /// The month that the figures are of: the latest that is over, else the latest.
    pub month: Month,
    pub currency: String,
    /// Largest first.
    pub tags: Vec<TagCoverage>,
    pub accounts: Vec<Spend>,
    pub failures: Vec<String>,
}

#[derive(Deserialize)]
pub struct TagCoverage {
    pub key: String,
    /// Of all spend, 0 to 1.
    pub share: f64,
    /// Of GPU spend, if there is any.
    pub gpu_share: Option<f64>,
    /// In lower case, largest first.
    #[serde(skip)]
    pub values: Vec<Spend>,
}

/// A row of `queries/app/summary/tag_coverage.sql`.
#[derive(Deserialize)]
struct TagValue {
    #[serde(flatten)]
    tag: TagCoverage,
    #[serde(flatten)]
    value: Spend,
}

#[derive(Deserialize)]
pub struct Spend {
    pub name: String,
    pub cost: Money,
    pub gpu_cost: Money,
}

/// Reads the bills into a folder of its own, so that a look at the wrong bill leaves nothing behind.
pub fn survey(config: &Config, as_of: Time) -> Result<Survey> {
    let folder = tempfile::Builder::new().prefix(".gpuledger-init").tempdir_in(&config.folder)?;
    let (lake, state) = (&Lake::open(folder.path())?, &State::open(folder.path())?);
    let failures = Ingest { config, lake, state, until: as_of, window: None }.run(None, &[])?.failures;
    let (pipeline, models) = (Pipeline { config, lake, state, as_of }, Models::load(None)?);
    let sources = Sources::new(&pipeline, &models, as_of)?;
    if sources.bills.is_empty() && !failures.is_empty() {
        bail!(failures.join("\n"));
    }
    let months = sources.bills.iter().map(|bill| bill.month);
    let month = months.max_by_key(|month| (month.end() <= as_of, *month)).context("the bill has no rows yet")?;
    let inputs = StepInputs::of_span(&sources, month.start()..month.end());
    let mut build = Build::new(&models, &inputs, Some(lake.scratch()?), None)?;
    let mut tags: Vec<TagCoverage> = Vec::new();
    build.query(built_in("summary/tag_coverage")?)?.for_each_row(|TagValue { tag, value }| match tags.last_mut() {
        Some(known) if known.key == tag.key => known.values.push(value),
        _ => tags.push(TagCoverage { values: vec![value], ..tag }),
    })?;
    Ok(Survey {
        tags,
        accounts: build.query(built_in("summary/account_spend")?)?.rows()?,
        bills: sources.bills.clone(),
        currency: sources.currency.clone(),
        month,
        failures,
    })
}
