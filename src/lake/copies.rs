//! Copying stored files, each checked against its name, and finding those that are damaged.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow};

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

    /// Fetches those that are not sound on disk. Without S3, it fails on the first.
    pub(super) fn mend<'a>(&self, files: impl IntoIterator<Item = &'a LakeFile>) -> Result<()> {
        let files: Vec<&LakeFile> = files.into_iter().collect();
        if files.is_empty() {
            return Ok(());
        }
        if self.location()?.is_some() {
            return self.take_from(self, files);
        }
        let check = |file| self.fault_on_disk(file).map_or(Ok(()), |fault| Err(anyhow!(fault)));
        try_in_parallel(files, TRANSFERS, check).map(drop)
    }

    /// One line for each file of which no copy is left. None is read.
    pub fn losses(&self, files: impl IntoIterator<Item = LakeFile>) -> Result<Vec<String>> {
        let mut absent: Vec<LakeFile> = files.into_iter().filter(|file| self.size_on_disk(file).is_none()).collect();
        absent.sort();
        let Some(remote) = self.remote()?.filter(|_| !absent.is_empty()) else {
            return Ok(absent.iter().filter_map(|file| self.fault_on_disk(file)).collect());
        };
        let held = remote.everything()?;
        absent.retain(|file| held.get(file).is_none_or(|object| object.size == 0));
        Ok(absent.iter().map(|file| super::missing(&remote.address(file))).collect())
    }

    /// One line for each fault, with its fix. Every copy of every file is read.
    pub fn damage(&self, files: &[LakeFile]) -> Result<Vec<String>> {
        let Some(remote) = self.remote()? else {
            return Ok(files.iter().filter_map(|file| self.fault_on_disk(file)).collect());
        };
        let held = remote.everything()?;
        let faults = try_in_parallel(files, TRANSFERS, |file| self.fault_of(file, &remote, held.get(file)))?;
        Ok(faults.into_iter().flatten().collect())
    }

    fn fault_on_disk(&self, file: &LakeFile) -> Option<String> {
        let error = self.copy_from_disk(file, io::sink()).err()?;
        let place = self.path(file).display().to_string();
        Some(match self.size_on_disk(file) {
            Some(_) => format!("{error:#}; {RESTORE}"),
            // Restoring would lose all that is newer than the backup.
            None if self.settings.path.is_some() => {
                format!("the stored file {place} is missing or empty; run `gpuledger run`, which looks for it in S3")
            }
            None => super::missing(&place),
        })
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
                format!("the stored file {address} is damaged; delete it before the next run, which uploads it again")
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

    /// It is there, and ends as Parquet does.
    pub(super) fn is_whole_on_disk(&self, file: &LakeFile) -> bool {
        let mut end = [0; 4];
        let read = File::open(self.path(file))
            .and_then(|mut content| content.seek(SeekFrom::End(-4)).and_then(|_| content.read_exact(&mut end)));
        read.is_ok() && &end == b"PAR1"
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
