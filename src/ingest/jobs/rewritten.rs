//! What a file of Slurm's records that is read again says about the times that it gave before.

use foldhash::HashMap;

use super::Attempt;
use crate::values::time::{HOUR, Time};

/// The records that one file has now.
pub struct AccountingFile<'a> {
    runs: HashMap<&'a str, Vec<&'a Attempt>>,
    /// For each cluster.
    first_starts: HashMap<&'a str, Time>,
}

impl<'a> AccountingFile<'a> {
    pub fn of(export: &'a [Attempt]) -> Self {
        let mut file = Self { runs: HashMap::default(), first_starts: HashMap::default() };
        for record in export.iter().filter(|record| !record.is_editable() && !record.file.is_empty()) {
            file.runs.entry(&record.run_name).or_default().push(record);
            let first_start = file.first_starts.entry(&record.cluster).or_insert(record.started_at);
            *first_start = record.started_at.min(*first_start);
        }
        file
    }

    pub fn run_names(&self) -> impl Iterator<Item = &'a str> {
        self.runs.keys().copied()
    }

    /// Gives a stored attempt that came from this file the times that the file has for it now. Merging alone would keep the longer.
    pub fn correct(&self, stored: &mut Attempt) {
        let of_run = self.runs.get(stored.run_name.as_str()).into_iter().flatten();
        let records = of_run.filter(|record| record.file == stored.file && record.is_same_as(stored));
        let first = records.clone().min_by_key(|record| record.started_at);
        let last = records.max_by_key(|record| record.ended_at).filter(|last| !last.is_running());
        let Some((first, last)) = first.zip(last) else { return };
        // `sacct --truncate` reports a job that began before its window as starting with the window. The hour allows for a file that
        // was made by several calls, whose windows differ slightly.
        let window_start = self.first_starts.get(first.cluster.as_str());
        let may_be_cut = window_start.is_some_and(|start| first.started_at <= *start + HOUR);
        if first.started_at <= stored.started_at || !may_be_cut {
            (stored.started_at, stored.ended_at) = (first.started_at, last.ended_at);
        }
    }
}
