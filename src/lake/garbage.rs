//! Deleting the files that are no longer current, and what a lake in S3 has on disk beyond its cache's size.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::remote::{Held, Remote};
use super::{Lake, LakeFile, Lock};
use crate::store::Object;

impl Lake {
    /// While somebody reads, all of it is left to the next run.
    pub fn collect_garbage(&self, current: &HashSet<LakeFile>, writing: &Lock) -> Result<()> {
        // Readers are never kept waiting for the network.
        let in_s3 = self.own_objects(writing);
        let Some(alone) = self.keep_readers_out()? else { return Ok(()) };
        self.sweep_disk(current)?;
        let Some((mut held, remote)) = in_s3? else { return Ok(()) };
        self.trim_cache(&held)?;
        // Whoever starts reading from now on sees only current files.
        drop(alone);
        held.retain(|file, _| !current.contains(file));
        remote.remove(&held.into_values().collect::<Vec<_>>())
    }

    /// `None` unless the lake has a folder in S3 that is its own to delete from.
    fn own_objects(&self, writing: &Lock) -> Result<Option<(Held, Arc<Remote>)>> {
        match self.remote()? {
            Some(remote) if self.owns(&remote, writing)? => Ok(Some((remote.everything()?, remote))),
            _ => Ok(None),
        }
    }

    fn sweep_disk(&self, current: &HashSet<LakeFile>) -> Result<()> {
        let kept: HashSet<PathBuf> = current.iter().map(|file| self.path(file)).collect();
        for entry in walkdir::WalkDir::new(&self.root).min_depth(2).contents_first(true) {
            let entry = entry?;
            if entry.file_type().is_dir() {
                fs_err::remove_dir(entry.path())?;
            } else if !kept.contains(entry.path()) {
                fs_err::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    /// Keeps the files that were written or fetched last, and any that S3 does not have whole.
    fn trim_cache(&self, held: &Held) -> Result<()> {
        let cached = |(file, object): (&LakeFile, &Object)| {
            let path = self.path(file);
            let found = path.metadata().ok().filter(|found| found.len() == object.size)?;
            Some((Reverse(found.modified().ok()), path, object.size))
        };
        let mut cached: Vec<_> = held.iter().filter_map(cached).collect();
        cached.sort();
        let mut total = 0;
        for (_, path, size) in cached {
            total += size;
            if total > self.settings.cache_bytes() {
                fs_err::remove_file(path)?;
            }
        }
        Ok(())
    }
}
