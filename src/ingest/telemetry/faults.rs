//! The samples of one GPU's day that may show a hardware error, each with its time and the series that has it.

use std::collections::BTreeMap;

use anyhow::Result;

use super::metrics::Gauge;
use super::series::Point;
use super::xid::XidGauge;
use crate::lake::RowWriter;
use crate::row;
use crate::values::time::{SLOT, Time};

/// A GPU that has reported nothing for this long has been silent, and was not only sampled rarely.
const LEAST_SILENCE: i64 = 3 * SLOT;

/// The points of one holder's XID or ECC gauge.
pub struct Counter<'a> {
    pub series_id: i64,
    pub is_held: bool,
    pub gauge: Gauge,
    pub points: &'a [Point],
}

/// What the GPU's slots have shown so far. Times are seconds since midnight.
#[derive(Default)]
pub struct Faults {
    xid: XidGauge,
    xid_errors: Vec<Point>,
    reported_until: i64,
    /// When each silence began, by the slot that ended it.
    silences: BTreeMap<i64, i64>,
}

impl Faults {
    /// `xid` is the gauge as the day before left it.
    pub fn after(xid: XidGauge) -> Self {
        Self { xid, ..Self::default() }
    }

    /// Takes the next slot in which the GPU reported. Returns the number of new XID errors, or `None` if that gauge is absent.
    pub fn add_slot(&mut self, slot: i64, xids: &[Point]) -> Option<i64> {
        if slot - self.reported_until >= LEAST_SILENCE {
            self.silences.insert(slot, self.reported_until);
        }
        self.reported_until = slot + SLOT;
        let errors = self.xid.new_errors(slot, xids)?;
        self.xid_errors.extend(&errors);
        i64::try_from(errors.len()).ok()
    }

    /// Writes a row for each new XID error, and for the first sample of each count of memory errors.
    pub fn write(
        &self,
        day: Time,
        (node, gpu_id): (&str, &str),
        counters: &[Counter<'_>],
        out: &mut RowWriter,
    ) -> Result<()> {
        let mut push = |series_id: Option<i64>, second: i64, xid_code: Option<i64>, ecc_errors: Option<i64>| {
            let silent_since = self.silences.get(&(second - second % SLOT)).map(|since| day + *since);
            out.push(row![series_id, node, gpu_id, day + second, silent_since, xid_code, ecc_errors])
        };
        for error in &self.xid_errors {
            push(series_with(counters, *error), error.moment(), Some(whole(error.value)), None)?;
        }
        for (count, (second, _, series_id)) in first_sightings(counters) {
            push(Some(series_id), second, None, Some(count))?;
        }
        Ok(())
    }
}

/// The series that has this XID sample. A holder's comes before the whole device's.
fn series_with(counters: &[Counter<'_>], sample: Point) -> Option<i64> {
    let has_it = |counter: &&Counter<'_>| {
        counter.gauge == Gauge::Xid && counter.points.binary_search_by_key(&sample.second, |point| point.second).is_ok()
    };
    counters.iter().filter(has_it).min_by_key(|counter| !counter.is_held).map(|counter| counter.series_id)
}

/// For each count of memory errors: when it was first seen, whether nobody held that series, and the series.
fn first_sightings(counters: &[Counter<'_>]) -> BTreeMap<i64, (i64, bool, i64)> {
    let mut counts = BTreeMap::new();
    for counter in counters.iter().filter(|counter| counter.gauge == Gauge::Ecc) {
        // Two sources may count from different moments, so only each slot's highest count is used.
        let slots = counter.points.chunk_by(|a, b| a.moment() / SLOT == b.moment() / SLOT);
        for peak in slots.filter_map(|points| points.iter().min_by(|a, b| b.value.total_cmp(&a.value))) {
            let sighting = (peak.moment(), !counter.is_held, counter.series_id);
            let first = counts.entry(whole(peak.value)).or_insert(sighting);
            *first = sighting.min(*first);
        }
    }
    counts
}

#[expect(clippy::cast_possible_truncation, reason = "codes and counts are small whole numbers")]
pub fn whole(value: f64) -> i64 {
    value as i64
}
