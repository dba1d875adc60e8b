//! Which folder in S3 is this data folder's own. A copy that took the original's for its own would delete its files.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::remote::Remote;
use super::{Lake, Lock};
use crate::config::LAKE_FOLDER_PREFIX;
use crate::digest::Digest;
use crate::whole_file;

const ID: &str = "lake.id";
/// The marks that this data folder's runs have left in S3, newest first.
const MARKS: &str = "lake.marks";
/// Older ones are still in S3 after a run that was killed, or in a folder that the lake has left.
const MARKS_KEPT: usize = 1000;

impl Lake {
    /// This lake's folder under `prefix`. A copy of the data folder's files has another.
    pub fn folder_under(&self, prefix: &str, _writing: &Lock) -> Result<String> {
        let path = self.data_dir.join(ID);
        if !path.exists() {
            whole_file::write(&path, random_line())?;
        }
        let identity = Digest::of([fs_err::read_to_string(&path)?, never_copied(&path)?]).fingerprint();
        Ok(format!("{}/{LAKE_FOLDER_PREFIX}{identity}", prefix.trim_end_matches('/')))
    }

    /// Leaves a new mark in that folder. A clone of the disk has the same folder, but not the marks made since.
    pub(super) fn claim(&self, prefix: &str, writing: &Lock) -> Result<Arc<Remote>> {
        let folder = || self.folder_under(prefix, writing).map(|location| self.remote_at(location));
        let mut remote = folder()?;
        if !self.wrote_last_to(&remote).context("cannot reach the lake")? {
            tracing::warn!("another copy of this data folder has run on {}, so this one leaves it", remote.location);
            fs_err::remove_file(self.data_dir.join(ID))?;
            remote = folder()?;
        }
        let mark = random_line();
        let earlier: String = self.marks()?.split_inclusive('\n').take(MARKS_KEPT).collect();
        self.set_record(MARKS, &format!("{mark}{earlier}"))?;
        let draft = self.scratch()?;
        let path = draft.path().join("mark");
        fs_err::write(&path, mark)?;
        remote.set_mark(&path).map(|()| remote)
    }

    /// Whether the settings name it, and no copy of this data folder has taken it over.
    pub(super) fn owns(&self, remote: &Remote, writing: &Lock) -> Result<bool> {
        let Some(prefix) = &self.settings.path else { return Ok(false) };
        Ok(remote.location == self.folder_under(prefix, writing)? && self.wrote_last_to(remote)?)
    }

    fn wrote_last_to(&self, remote: &Remote) -> Result<bool> {
        let own = self.marks()?;
        Ok(remote.mark()?.is_none_or(|last| own.lines().any(|mark| mark == last.trim())))
    }

    fn marks(&self) -> Result<String> {
        Ok(self.record(MARKS)?.unwrap_or_default())
    }
}

fn random_line() -> String {
    format!("{:032x}\n", fastrand::u128(..))
}

/// Something of a file that renaming its folder keeps, and that copying does not.
fn never_copied(path: &Path) -> Result<String> {
    cfg_select! {
        unix => Ok(std::os::unix::fs::MetadataExt::ino(&fs_err::metadata(path)?).to_string()),
        _ => Ok(format!("{:?}", fs_err::metadata(path)?.created()?)),
    }
}
