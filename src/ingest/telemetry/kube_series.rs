//! One day of a series from kube-state-metrics.

use super::labels::Labels;
use super::series::Point;
use crate::values::time::SLOT;

/// One series of a pod or a node. It has at least one point, and they are in order.
pub struct KubeSeries<'a> {
    pub metric: &'a str,
    pub labels: &'a Labels,
    pub points: &'a [Point],
}

impl<'a> KubeSeries<'a> {
    /// The first and last slot, as seconds since midnight.
    pub fn span(&self) -> (i64, i64) {
        (self.points.first().map_or(0, slot_of), self.points.last().map_or(0, slot_of))
    }

    fn distance(&self, slot: i64) -> i64 {
        let (first, last) = self.span();
        (first - slot).max(slot - last).max(0)
    }

    pub fn value_in(&self, slot: i64) -> Option<f64> {
        self.points_in(slot).first().map(|point| point.value)
    }

    /// Its points in the slot.
    pub fn points_in(&self, slot: i64) -> &'a [Point] {
        let from = |slot: i64| self.points.partition_point(|point| slot_of(point) < slot);
        &self.points[from(slot)..from(slot + SLOT)]
    }

    pub fn uid(&self) -> Option<&'a str> {
        self.labels.first(&["exported_uid", "uid"])
    }

    pub fn node(&self) -> Option<&'a str> {
        self.labels.first(&["exported_node", "node"])
    }

    /// A static pod's owner is its node, which names no run.
    pub fn owner(&self) -> Option<(&str, &str)> {
        let kind =
            self.labels.first(&["owner_kind", "created_by_kind"]).filter(|kind| !["<none>", "Node"].contains(kind))?;
        Some((kind, self.labels.first(&["owner_name", "created_by_name"])?))
    }
}

pub fn slot_of(point: &Point) -> i64 {
    i64::from(point.second) / SLOT * SLOT
}

/// Of the series that `wanted` accepts, the one seen closest to the slot; of two, the newer.
pub fn nearest<'f, 'a>(
    facts: &'f [KubeSeries<'a>],
    slot: i64,
    wanted: impl Fn(&KubeSeries<'a>) -> bool,
) -> Option<&'f KubeSeries<'a>> {
    facts.iter().filter(|fact| wanted(fact)).min_by_key(|fact| (fact.distance(slot), -fact.span().0))
}
