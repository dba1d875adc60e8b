//! The writers of the datasets that are derived from one day's samples.

use std::collections::BTreeSet;

use crate::lake::RowWriter;
use crate::values::tags::TagSet;

pub struct Derived {
    pub series: RowWriter,
    pub readings: RowWriter,
    pub faults: RowWriter,
    pub pod_sightings: RowWriter,
    pub pod_requests: RowWriter,
    pub node_sightings: RowWriter,
    pub label_sets: BTreeSet<TagSet>,
}
