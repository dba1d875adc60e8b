//! What a file of Slurm's records that is read again says about the times that it gave before.

use foldhash::HashMap;

use super::Attempt;
use crate::state::Skipped;
use crate::values::time::{HOUR, Time};

/// The records that one file has now.
pub struct AccountingFile<'a> {
    runs: HashMap<&'a str, Vec<&'a Attempt>>,
    /// For each cluster.
    first_starts: HashMap<&'a str, Time>,
    /// How many records start at each moment, on each cluster.
    starts: HashMap<(&'a str, Time), usize>,
}

impl<'a> AccountingFile<'a> {
    pub fn of(export: &'a [Attempt]) -> Self {
        let mut file = Self { runs: HashMap::default(), first_starts: HashMap::default(), starts: HashMap::default() };
        for record in export.iter().filter(|record| !record.is_editable() && !record.file.is_empty()) {
            file.runs.entry(&record.run_name).or_default().push(record);
            *file.starts.entry((&record.cluster, record.started_at)).or_default() += 1;
            let first_start = file.first_starts.entry(&record.cluster).or_insert(record.started_at);
            *first_start = record.started_at.min(*first_start);
        }
        file
    }

    pub fn run_names(&self) -> impl Iterator<Item = &'a str> {
        self.runs.keys().copied()
    }

    /// Gives a stored attempt that came from this file the times that the file has for it now. Merging alone would keep the longer.
    /// A later start that could be either a correction or a cut is left as it was, and added to `ambiguous`.
    pub fn correct(&self, stored: &mut Attempt, ambiguous: &mut Skipped) {
        let of_run = self.runs.get(stored.run_name.as_str()).into_iter().flatten();
        let of_file = of_run.filter(|record| record.file == stored.file);
        let has_moved = !of_file.clone().any(|record| record.is_same_as(stored));
        let records =
            of_file.filter(|record| record.is_same_as(stored) || has_moved && is_same_last_attempt(record, stored));
        let first = records.clone().min_by_key(|record| record.started_at);
        let last = records.max_by_key(|record| record.ended_at).filter(|last| !last.is_running());
        let Some((first, last)) = first.zip(last) else { return };
        // `sacct --truncate` reports a job that began before its window as starting with the window. The hour allows for a file that
        // was made by several calls, whose windows differ slightly.
        let window_start = self.first_starts.get(first.cluster.as_str());
        let may_be_cut = window_start.is_some_and(|start| first.started_at <= *start + HOUR);
        if first.started_at <= stored.started_at || !may_be_cut {
            (stored.started_at, stored.ended_at) = (first.started_at, last.ended_at);
            return;
        }
        // Jobs that share their start were cut by the same window.
        if self.starts.get(&(first.cluster.as_str(), first.started_at)) == Some(&1) {
            ambiguous.add(|| {
                format!("{} in {}, from {} to {}", stored.run_name, stored.file, stored.started_at, first.started_at)
            });
        }
    }
}

/// One submission ends for good only once, so two such records are of one attempt even if their times do not meet.
fn is_same_last_attempt(one: &Attempt, other: &Attempt) -> bool {
    let is_final = matches!(one.status.as_str(), "completed" | "failed" | "cancelled" | "timeout" | "out_of_memory");
    is_final && one.status == other.status && one.submitted_at.is_some() && one.submitted_at == other.submitted_at
}
