//! The rules over past days, with a history of their own.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Rules, judge};
use crate::config::Config;
use crate::engine::Reader;
use crate::lake::Lake;
use crate::models::Models;
use crate::state::{Recorded, State};
use crate::system::progress;
use crate::text::counted;
use crate::values::time::{DAY, Time};

/// Judges each day in its last second. Returns what was raised, and a message for each broken rule.
pub fn backtest(
    rules: &Rules,
    models: &Models,
    lake: &Lake,
    state: &State,
    first: Time,
    last: Time,
) -> Result<(Vec<Recorded>, BTreeSet<String>)> {
    let (history, no_channels, mut failures) = (State::in_memory()?, Config::default(), BTreeSet::new());
    let days: Vec<Time> = (0..=(last - first) / DAY).map(|number| first + number * DAY).collect();
    let bar = progress::step(format!("Replaying {}", counted(days.len(), "day")), days.len());
    for day in days {
        let reader = Reader::open(lake, state)?.replaying(day + DAY, &history, models);
        failures.extend(judge(rules, &reader, &history, &no_channels, day + DAY - 1, || ())?.failures);
        bar.inc(1);
    }
    Ok((history.alerts()?, failures))
}
