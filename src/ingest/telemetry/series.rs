//! A day's series and their points, and the rows in which the lake stores them.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use datafusion::arrow::array::RecordBatch;

use super::labels::{Labels, SLURM_CLUSTER};
use super::metrics::Metric;
use crate::lake::datasets::SAMPLES;
use crate::lake::{Cell, Cells, Rows};
use crate::row;
use crate::values::digest::Digest;
use crate::values::time::SLOT;

pub const SERIES_PER_BATCH: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Series {
    pub metric: &'static str,
    pub labels: Labels,
}

impl Series {
    /// Stands for it in `SERIES_SOURCES`. It does not change with the source's `cluster` setting.
    pub fn key(&self) -> i64 {
        let labels = self.labels.0.iter().filter(|(name, _)| *name != SLURM_CLUSTER);
        Digest::of(labels.flat_map(|(name, value)| [name.as_str(), value]).chain([self.metric])).id()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    /// Since midnight.
    pub second: u32,
    /// 0 for a single sample. Otherwise the number of samples that a server reduced to this slot's mean or peak.
    pub count: u32,
    pub value: f64,
}

impl Point {
    /// Its time in seconds since midnight. A reduced slot counts as sampled in its middle.
    pub fn moment(self) -> i64 {
        let second = i64::from(self.second);
        if self.count == 0 { second } else { second - second % SLOT + SLOT / 2 }
    }
}

/// Sorts points, and keeps one of those that stand for the same sample or the same reduced slot.
pub fn merge_repeats(points: &mut Vec<Point>) {
    if points.is_sorted_by(|a, b| a.second < b.second) {
        return;
    }
    points.sort_by_key(|point| (point.second, point.count > 0));
    points.dedup_by(|later, kept| {
        let is_repeat = later.second == kept.second && (later.count > 0) == (kept.count > 0);
        // A slot that is read again may have gained late samples.
        if is_repeat && (later.count >= kept.count.max(1) || later.count == 0 && later.value > kept.value) {
            *kept = *later;
        }
        is_repeat
    });
}

#[derive(Default)]
pub struct Day(pub BTreeMap<Arc<Series>, Vec<Point>>);

impl Day {
    pub fn add_stored(&mut self, batches: &[RecordBatch]) -> Result<()> {
        for cells in Cells::each(batches) {
            let metric = Metric::named(cells.text("metric")).context("stored samples of an unknown metric")?;
            let series = Series { metric: metric.name, labels: serde_json::from_str(cells.text("labels"))? };
            let lists = cells.ints("seconds").zip(cells.ints("counts")).zip(cells.floats("values"));
            let ((seconds, counts), values) = lists.context("stored samples without values")?;
            let points = self.0.entry(Arc::new(series)).or_default();
            points.reserve_exact(values.len());
            let counts = counts.into_iter().chain(std::iter::repeat(0));
            for ((second, count), value) in seconds.into_iter().zip(counts).zip(values) {
                points.push(Point { second: second.try_into()?, count: count.try_into()?, value });
            }
        }
        Ok(())
    }

    pub fn add(&mut self, other: Self) {
        for (series, points) in other.0 {
            match self.0.entry(series) {
                Entry::Vacant(place) => drop(place.insert(points)),
                Entry::Occupied(known) => known.into_mut().extend(points),
            }
        }
    }

    /// As `add`, but a series that is read again under another `cluster` setting takes its earlier samples along.
    pub fn update(&mut self, newer: Self) {
        let unnamed = |series: &Series| {
            let mut series = series.clone();
            series.labels.0.remove(SLURM_CLUSTER);
            series
        };
        if !self.0.is_empty() {
            let of_jobs = newer.0.keys().filter(|series| series.labels.hpc_job().is_some());
            let current: BTreeMap<Series, &Arc<Series>> = of_jobs.map(|series| (unnamed(series), series)).collect();
            for (series, points) in std::mem::take(&mut self.0) {
                let renamed = series.labels.hpc_job().and_then(|_| current.get(&unnamed(&series)).copied());
                self.0.entry(renamed.cloned().unwrap_or(series)).or_default().extend(points);
            }
        }
        self.add(newer);
    }

    pub fn remove(&mut self, wrong: &Self) {
        self.0.retain(|series, points| {
            if let Some(wrong) = wrong.0.get(series) {
                let seconds: BTreeSet<u32> = wrong.iter().map(|point| point.second).collect();
                points.retain(|point| !seconds.contains(&point.second));
            }
            !points.is_empty()
        });
    }

    /// Drops all but the last point of each series.
    pub fn keep_last_points(&mut self) {
        for points in self.0.values_mut() {
            *points = points.iter().max_by_key(|point| point.second).copied().into_iter().collect();
        }
    }

    pub fn batches(&self) -> impl Iterator<Item = Result<RecordBatch>> {
        let mut remaining = self.0.iter().peekable();
        std::iter::from_fn(move || {
            remaining.peek()?;
            let batch = Rows::new(SAMPLES.schema().ok()?);
            Some(
                remaining
                    .by_ref()
                    .take(SERIES_PER_BATCH)
                    .try_fold(batch, push_series)
                    .and_then(|mut rows| rows.finish()),
            )
        })
    }
}

fn push_series(mut rows: Rows, (series, points): (&Arc<Series>, &Vec<Point>)) -> Result<Rows> {
    let seconds: Vec<i64> = points.iter().map(|point| point.second.into()).collect();
    // Most series have only single samples, and then need no counts.
    let counted = if points.iter().any(|point| point.count > 0) { points.as_slice() } else { &[] };
    let counts: Vec<i64> = counted.iter().map(|point| point.count.into()).collect();
    let values: Vec<f64> = points.iter().map(|point| point.value).collect();
    let labels = serde_json::to_string(&series.labels)?;
    rows.push(row![series.metric, &labels, Cell::Ints(&seconds), Cell::Ints(&counts), Cell::Floats(&values)])?;
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn point(second: u32, count: u32, value: f64) -> Point {
        Point { second, count, value }
    }

    #[test]
    fn a_sample_counts_once_and_a_fuller_slot_replaces_a_thinner_one() {
        let mut points =
            vec![point(60, 0, 7.0), point(0, 3, 50.0), point(60, 0, 7.0), point(0, 5, 30.0), point(0, 2, 90.0)];
        merge_repeats(&mut points);
        assert_eq!(points, [point(0, 5, 30.0), point(60, 0, 7.0)]);
    }
}
