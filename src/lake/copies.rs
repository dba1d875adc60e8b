//! Copying stored files, each checked against its name, and finding those that are damaged.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};

use super::remote::Remote;
use super::{Lake, LakeFile, RESTORE};
use crate::runtime::try_in_parallel;
use crate::store::{Object, TRANSFERS};

impl Lake {
    /// Puts the files of `source` on this lake's disk. One that is there already, and is sound, stays.
    pub fn take_from<'a>(&self, source: &Self, files: impl IntoIterator<Item = &'a LakeFile>) -> Result<()> {
        let take = |file: &LakeFile| {
            if self.is_sound_on_disk(file) {
                return Ok(());
            }
            source.with_copy(file, self, |draft| self.put_on_disk(draft, file))
        };
        try_in_parallel(files.into_iter().collect::<Vec<_>>(), TRANSFERS, take).map(drop)
    }

    /// One line for each fault, with its fix. Every copy of every file is read.
    pub fn damage(&self, files: &[LakeFile]) -> Result<Vec<String>> {
        let Some(remote) = self.remote()? else {
            let faults = files.iter().filter_map(|file| self.copy_from_disk(file, io::sink()).err());
            return Ok(faults.map(|error| format!("{error:#}; {RESTORE}")).collect());
        };
        let held = remote.everything()?;
        let faults = try_in_parallel(files, TRANSFERS, |file| self.fault_of(file, &remote, held.get(file)))?;
        Ok(faults.into_iter().flatten().collect())
    }

    fn fault_of(&self, file: &LakeFile, remote: &Remote, object: Option<&Object>) -> Result<Option<String>> {
        let address = remote.address(file);
        let is_sound_in_s3 = match object.map(|object| remote.download(file, object, io::sink())) {
            // A network that fails says nothing of the file.
            Some(Err(error)) if error.is::<io::Error>() => return Err(error),
            downloaded => matches!(downloaded, Some(Ok(()))),
        };
        let fault = match (is_sound_in_s3, self.is_sound_on_disk(file), object) {
            (true, false, _) if self.size_on_disk(file).is_some() => {
                format!("the cached copy {} is damaged; delete it, and it is fetched again", self.path(file).display())
            }
            (true, ..) => return Ok(None),
            (false, true, None) => format!("the stored file {address} is missing; the next run uploads it again"),
            (false, true, Some(_)) => {
                format!("the stored file {address} is damaged; delete it, and the next run uploads it again")
            }
            (false, false, None) => super::missing(&address),
            (false, false, Some(_)) => format!("the stored file {address} is damaged; {RESTORE}"),
        };
        Ok(Some(fault))
    }

    /// Gives `work` a sound copy, from this lake's disk or else from S3, in the scratch folder of `host`.
    pub(super) fn with_copy(&self, file: &LakeFile, host: &Self, work: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let scratch = host.scratch()?;
        let draft = scratch.path().join("draft");
        if let Err(error) = self.copy_from_disk(file, fs_err::File::create(&draft)?) {
            let remote = self.remote()?.ok_or(error)?;
            remote.download(file, &remote.find(file)?, fs_err::File::create(&draft)?)?;
        }
        work(&draft)
    }

    pub(super) fn is_sound_on_disk(&self, file: &LakeFile) -> bool {
        self.copy_from_disk(file, io::sink()).is_ok()
    }

    fn copy_from_disk(&self, file: &LakeFile, target: impl Write) -> Result<()> {
        let path = self.path(file);
        let content =
            File::open(&path).with_context(|| format!("the stored file {} cannot be read", path.display()))?;
        file.copy_checked(&path.display().to_string(), content, target)
    }
}
