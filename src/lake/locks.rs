//! The locks by which several processes share a data folder.

use std::fs::{File, TryLockError};

use anyhow::{Context, Result};

use super::Lake;

const READERS: &str = "readers.lock";

/// An operating-system lock, which ends with the process however that ends.
pub struct Lock(#[expect(dead_code, reason = "held, never read")] File);

impl Lake {
    /// The lock of the one process that may write to the lake.
    pub fn lock_for_writing(&self) -> Result<Lock> {
        let lock = self.try_lock("run.lock")?;
        lock.with_context(|| format!("another run is using {}; wait for it to finish", self.data_dir.display()))
    }

    /// Keeps every file in place for as long as it is held.
    pub fn lock_for_reading(&self) -> Result<Lock> {
        let file = self.lock_file(READERS)?;
        file.lock_shared()?;
        Ok(Lock(file))
    }

    /// `None` while somebody reads.
    pub(super) fn keep_readers_out(&self) -> Result<Option<Lock>> {
        self.try_lock(READERS)
    }

    /// Waits for any other process that holds it.
    pub fn lock(&self, name: &str) -> Result<Lock> {
        let file = self.lock_file(name)?;
        file.lock().with_context(|| format!("cannot lock {name}"))?;
        Ok(Lock(file))
    }

    /// `None` if another process holds it.
    pub fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        let file = self.lock_file(name)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).with_context(|| format!("cannot lock {name}")),
        }
    }

    fn lock_file(&self, name: &str) -> Result<File> {
        let path = self.data_dir.join(name);
        // Someone who may only read the folder can still take a lock on a file that exists.
        let file =
            fs_err::File::open(&path).or_else(|_| fs_err::OpenOptions::new().create(true).append(true).open(&path))?;
        Ok(file.into())
    }
}
