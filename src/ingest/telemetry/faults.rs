//! The samples of one GPU's day that may show a hardware error, each with its time and the series that has it.

use std::collections::BTreeMap;

use anyhow::Result;

use super::metrics::Gauge;
use super::series::Point;
use crate::lake::RowWriter;
use crate::row;
use crate::values::time::{SLOT, Time};

/// The points of one holder's XID or ECC gauge.
pub struct Counter<'a> {
    pub series_id: i64,
    pub is_held: bool,
    pub gauge: Gauge,
    pub points: &'a [Point],
}

/// Writes a row for each of the `xid_errors`, and for the first sample of each count of memory errors.
pub fn write(
    day: Time,
    (node, gpu_id): (&str, &str),
    counters: &[Counter<'_>],
    xid_errors: &[Point],
    out: &mut RowWriter,
) -> Result<()> {
    let of = |gauge: Gauge| counters.iter().filter(move |counter| counter.gauge == gauge);
    for error in xid_errors {
        let shows_it = |counter: &&Counter<'_>| {
            let from = counter.points.partition_point(|point| point.second < error.second);
            counter.points.get(from).is_some_and(|point| point.second == error.second)
        };
        let series_id = of(Gauge::Xid).filter(shows_it).min_by_key(|counter| !counter.is_held).map(|own| own.series_id);
        out.push(row![series_id, node, gpu_id, day + error.moment(), whole(error.value), None::<i64>])?;
    }
    // For each count, its earliest sighting. At one moment, a holder's series comes before the whole device's.
    let mut counts = BTreeMap::new();
    for counter in of(Gauge::Ecc) {
        // Two sources may count from different moments, so only each slot's highest count is used.
        let slots = counter.points.chunk_by(|a, b| a.moment() / SLOT == b.moment() / SLOT);
        for peak in slots.filter_map(|points| points.iter().min_by(|a, b| b.value.total_cmp(&a.value))) {
            let sighting = (peak.moment(), !counter.is_held, counter.series_id);
            let first = counts.entry(whole(peak.value)).or_insert(sighting);
            *first = sighting.min(*first);
        }
    }
    counts.into_iter().try_for_each(|(count, (second, _, series_id))| {
        out.push(row![series_id, node, gpu_id, day + second, None::<i64>, count])
    })
}

#[expect(clippy::cast_possible_truncation, reason = "codes and counts are small whole numbers")]
pub fn whole(value: f64) -> i64 {
    value as i64
}
