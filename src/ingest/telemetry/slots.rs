//! A day's GPU samples reduced to five-minute slots, for each GPU and holder.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::days::Derived;
use super::labels::{Labels, SLURM_CLUSTER};
use super::metrics::{GAUGES, Gauge, Kind, Metric, SAGEMAKER_UTILIZATION};
use super::samples::{Day, Point, merge_repeats};
use crate::catalog::mig_fraction;
use crate::digest::Digest;
use crate::row;
use crate::tags::TagSet;
use crate::time::{DAY, SLOT, Time};

/// After this fault the profiling counters can stay at 0 while work goes on.
const XID_THAT_FREEZES_COUNTERS: f64 = 31.0;

/// The slots, as seconds since midnight, in which some GPU's telemetry names a (namespace, pod).
pub type MeasuredPods<'a> = BTreeMap<(&'a str, &'a str), BTreeSet<i64>>;

/// A GPU or one of its MIG slices, and who holds it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Holding<'a> {
    mig_id: Option<&'a str>,
    pod: Option<(&'a str, &'a str)>,
    hpc_job: Option<&'a str>,
}

impl Holding<'_> {
    fn is_held(&self) -> bool {
        self.pod.is_some() || self.hpc_job.is_some()
    }
}

/// All series of one holding, which replicas and each metric repeat under other labels.
#[derive(Default)]
struct Stream<'a> {
    labels: Vec<&'a Labels>,
    gauges: [Vec<Point>; GAUGES],
    is_whole_host: bool,
}

impl Stream<'_> {
    fn label(&self, names: &[&str]) -> Option<&str> {
        self.labels.iter().find_map(|labels| labels.first(names))
    }
}

/// A stream's points in one slot.
struct Window<'a> {
    stream: usize,
    holding: &'a Holding<'a>,
    gauges: [Cow<'a, [Point]>; GAUGES],
}

impl Window<'_> {
    fn of(&self, gauge: Gauge) -> &[Point] {
        &self.gauges[gauge as usize]
    }
}

pub fn derive<'a>(start: Time, day: &'a Day, out: &mut Derived) -> Result<MeasuredPods<'a>> {
    let gpu_series = day.0.iter().filter_map(|(series, points)| match Metric::named(series.metric)?.kind {
        Kind::Gpu(gauge) => Some((series, gauge, points)),
        Kind::Kube => None,
    });
    let exporters: BTreeSet<&str> = gpu_series.clone().filter_map(|(series, ..)| series.labels.scraped_pod()).collect();
    let mut gpus: BTreeMap<(String, String), BTreeMap<Holding<'a>, Stream<'a>>> = BTreeMap::new();
    for (series, gauge, points) in gpu_series {
        let labels = &series.labels;
        let node = labels.node(&exporters);
        let numbered = || format!("{node}/{}", labels.first(&["gpu", "index", "device", "pci_bus_id"]).unwrap_or("0"));
        let gpu_id = labels.uuid().map_or_else(numbered, str::to_owned);
        let hpc_job = labels.hpc_job();
        let pod = labels.holder(&exporters).filter(|_| hpc_job.is_none());
        let holding = Holding { mig_id: labels.first(&["GPU_I_ID"]), pod, hpc_job };
        let stream = gpus.entry((node, gpu_id)).or_default().entry(holding).or_default();
        stream.labels.push(labels);
        stream.gauges[gauge as usize].extend(points);
        stream.is_whole_host |= series.metric == SAGEMAKER_UTILIZATION.name;
    }
    let mut measured = MeasuredPods::new();
    for ((node, gpu_id), mut streams) in gpus {
        streams.values_mut().flat_map(|stream| &mut stream.gauges).for_each(merge_repeats);
        let streams: Vec<_> = streams.into_iter().collect();
        let id = |holding: &Holding<'_>| {
            let (namespace, pod) = holding.pod.unwrap_or_default();
            Digest::of([
                &start.date(),
                &node,
                &gpu_id,
                holding.mig_id.unwrap_or_default(),
                namespace,
                pod,
                holding.hpc_job.unwrap_or_default(),
            ])
            .id()
        };
        let ids = streams.iter().map(|(holding, _)| id(holding)).collect();
        let remaining = streams.iter().map(|(_, stream)| stream.gauges.each_ref().map(Vec::as_slice)).collect();
        let mut gpu = Gpu { start, streams: &streams, ids, remaining, seen: vec![None; streams.len()], last_xid: None };
        for slot in (0..DAY / SLOT).map(|number| number * SLOT) {
            gpu.write_slot(slot, out, |holding| {
                if let Some(pod) = holding.pod {
                    measured.entry(pod).or_default().insert(slot);
                }
            })?;
        }
        gpu.write_series(&node, &gpu_id, out)?;
    }
    Ok(measured)
}

struct Gpu<'s, 'a> {
    start: Time,
    streams: &'s [(Holding<'a>, Stream<'a>)],
    ids: Vec<i64>,
    /// For each stream and gauge, the points of the slots that are still to be written.
    remaining: Vec<[&'s [Point]; GAUGES]>,
    /// For each stream, its first and last slot.
    seen: Vec<Option<(i64, i64)>>,
    last_xid: Option<f64>,
}

impl<'a> Gpu<'_, 'a> {
    fn write_slot(&mut self, slot: i64, out: &mut Derived, mut on_row: impl FnMut(&Holding<'a>)) -> Result<()> {
        let streams = self.streams;
        let windows = streams.iter().zip(&mut self.remaining).enumerate().map(|(stream, ((holding, _), gauges))| {
            Window { stream, holding, gauges: gauges.each_mut().map(|remaining| take_slot(remaining, slot)) }
        });
        let mut windows: Vec<Window<'_>> =
            windows.filter(|window| window.gauges.iter().any(|points| !points.is_empty())).collect();
        let xids = pooled(&windows, Gauge::Xid);
        let mut xid_errors = (!xids.is_empty()).then(|| self.count_new_codes(&xids));
        let xid_code = xids.last().map(|point| point.value);
        // A GPU that is cut into slices reports 0 for itself.
        if windows.iter().any(|window| window.holding.mig_id.is_some()) {
            windows.retain(|window| window.holding.mig_id.is_some());
        }

        let slices: Vec<&[Window<'_>]> = windows.chunk_by(|a, b| a.holding.mig_id == b.holding.mig_id).collect();
        let fractions = self.fractions(&slices);
        for (slice, fraction) in slices.into_iter().zip(fractions) {
            let has_own = slice[0].holding.mig_id.is_none()
                && slice.iter().any(|window| !window.of(Gauge::Utilization).is_empty());
            let (primary, percent) = if has_own { (Gauge::Utilization, 1.0) } else { (Gauge::Engine, 100.0) };
            let gpu_utilization = mean(&pooled(slice, primary)).map(|mean| mean * percent);
            let others = [Gauge::Engine, Gauge::Tensor].into_iter().filter(|gauge| *gauge != primary);
            let other_activity =
                others.filter_map(|gauge| mean(&pooled(slice, gauge))).map(|mean| mean * 100.0).reduce(f64::max);
            let may_be_frozen = !has_own && gpu_utilization == Some(0.0) && xid_code == Some(XID_THAT_FREEZES_COUNTERS);

            let weights = weights(slice, gpu_utilization.map(|_| primary));
            let total: f64 = weights.iter().sum();
            for (window, weight) in slice.iter().zip(weights).filter(|(_, weight)| *weight > 0.0) {
                let sampled = window.gauges.iter().filter_map(|points| points.first()).map(|point| match point.count {
                    0 => i64::from(point.second),
                    _ => slot + SLOT / 2,
                });
                out.readings.push(row![
                    self.ids[window.stream],
                    self.start + slot,
                    self.start + sampled.min().unwrap_or(slot),
                    fraction * weight / total,
                    i64::from(count(window.of(primary))),
                    mean(window.of(primary)).map(|mean| mean * percent),
                    gpu_utilization,
                    other_activity,
                    may_be_frozen,
                    peak(window.of(Gauge::Memory)),
                    mean(window.of(Gauge::Power)),
                    mean(window.of(Gauge::Tensor)),
                    xid_code.map(whole),
                    // Errors are the GPU's, so one row bears them.
                    xid_errors.take(),
                    peak(window.of(Gauge::Ecc)).map(whole),
                ])?;
                self.seen[window.stream].get_or_insert((slot, slot)).1 = slot;
                on_row(&streams[window.stream].0);
            }
        }
        Ok(())
    }

    /// The gauge holds the last code even after recovery, so only a change shows an error.
    fn count_new_codes(&mut self, xids: &[Point]) -> i64 {
        let is_new = |point: &&Point| {
            self.last_xid.replace(point.value).is_some_and(|last| whole(last) != whole(point.value))
                && point.value > 0.0
        };
        xids.iter().filter(is_new).map(|_| 1).sum()
    }

    /// Each slice's part of the GPU. They never add up to more than 1, even in a slot where the GPU was cut anew.
    fn fractions(&self, slices: &[&[Window<'_>]]) -> Vec<f64> {
        if matches!(slices, [whole] if whole[0].holding.mig_id.is_none()) {
            return vec![1.0];
        }
        let stated = |slice: &&[Window<'_>]| {
            let stream = &self.streams[slice[0].stream].1;
            mig_fraction(stream.label(&["GPU_I_PROFILE"])?, stream.label(&["modelName"]).unwrap_or_default())
        };
        let fractions: Vec<f64> = slices.iter().map(|slice| stated(slice).unwrap_or(1.0)).collect();
        let total = fractions.iter().sum::<f64>().max(1.0);
        fractions.into_iter().map(|fraction| fraction / total).collect()
    }

    fn write_series(&self, node: &str, gpu_id: &str, out: &mut Derived) -> Result<()> {
        for (((holding, stream), id), seen) in self.streams.iter().zip(&self.ids).zip(&self.seen) {
            let Some((first, last)) = seen.map(|(first, last)| (self.start + first, self.start + last + SLOT)) else {
                continue;
            };
            let machine = stream.labels.iter().find_map(|labels| labels.machine());
            let pod_labels = TagSet::new(
                stream.labels.iter().filter(|_| holding.pod.is_some()).flat_map(|labels| labels.pod_labels()).collect(),
            );
            out.series.push(row![
                *id,
                self.start,
                first,
                last,
                node,
                &machine,
                gpu_id,
                stream.label(&["modelName", "name"]),
                holding.mig_id,
                stream.label(&["GPU_I_PROFILE"]),
                stream.is_whole_host,
                holding.pod.map(|(namespace, _)| namespace),
                holding.pod.map(|(_, pod)| pod),
                holding.hpc_job,
                stream.label(&[SLURM_CLUSTER]),
                pod_labels.id(),
            ])?;
            if machine.is_some() {
                out.node_sightings.push(row![node, &machine, first, last])?;
            }
            out.label_sets.insert(pod_labels);
        }
        Ok(())
    }
}

/// Takes one slot's points off the front: its single samples, or the server's reduction if that saw more of them.
fn take_slot<'p>(remaining: &mut &'p [Point], slot: i64) -> Cow<'p, [Point]> {
    let points;
    (points, *remaining) =
        remaining.split_at(remaining.iter().take_while(|point| i64::from(point.second) < slot + SLOT).count());
    let singles = points.iter().filter(|point| point.count == 0);
    match points.iter().max_by_key(|point| point.count).filter(|point| point.count > 0) {
        None => points.into(),
        Some(reduced) if reduced.count as usize > singles.clone().count() => std::slice::from_ref(reduced).into(),
        Some(_) => singles.copied().collect(),
    }
}

/// The points of several holders together. Under time-slicing each repeats the GPU's samples, which count once.
fn pooled<'w>(windows: &'w [Window<'_>], gauge: Gauge) -> Cow<'w, [Point]> {
    if let [only] = windows {
        return only.of(gauge).into();
    }
    let mut points: Vec<Point> = windows.iter().flat_map(|window| window.of(gauge)).copied().collect();
    points.sort_by_key(|point| point.second);
    points.dedup_by(|later, kept| later.count == 0 && kept.count == 0 && later.second == kept.second);
    points.into()
}

/// How a slot is divided: by each holder's valid samples of `primary` or, where there is none, of any gauge.
/// A series without a holder counts only where no holder has a sample, as it may be the whole device's.
fn weights(slice: &[Window<'_>], primary: Option<Gauge>) -> Vec<f64> {
    let fullest = |window: &Window<'_>| (0..GAUGES).max_by_key(|&gauge| count(&window.gauges[gauge])).unwrap_or(0);
    let points: Vec<&[Point]> = slice
        .iter()
        .map(|window| &window.gauges[primary.map_or_else(|| fullest(window), |gauge| gauge as usize)][..])
        .collect();
    let held =
        || slice.iter().zip(&points).filter(|(window, _)| window.holding.is_held()).flat_map(|(_, points)| *points);
    let is_unheld =
        |point: &&Point| !held().any(|other| point.count == 0 && other.count == 0 && other.second == point.second);
    let weight = |(window, points): (&Window<'_>, &&[Point])| {
        if window.holding.is_held() {
            count(points)
        } else {
            points.iter().filter(is_unheld).map(|point| point.count.max(1)).sum()
        }
    };
    slice.iter().zip(&points).map(weight).map(f64::from).collect()
}

fn count(points: &[Point]) -> u32 {
    points.iter().map(|point| point.count.max(1)).sum()
}

fn mean(points: &[Point]) -> Option<f64> {
    let sum: f64 = points.iter().map(|point| point.value * f64::from(point.count.max(1))).sum();
    (!points.is_empty()).then(|| sum / f64::from(count(points)))
}

fn peak(points: &[Point]) -> Option<f64> {
    points.iter().map(|point| point.value).reduce(f64::max)
}

#[expect(clippy::cast_possible_truncation, reason = "codes and counts are small whole numbers")]
fn whole(value: f64) -> i64 {
    value as i64
}
