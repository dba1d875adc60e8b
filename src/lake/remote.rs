//! A lake's folder in S3.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

use super::LakeFile;
use crate::config::AwsSettings;
use crate::store::{Object, Store};

/// The object that says which run wrote to the folder last.
const MARK: &str = "MARK";

pub(super) type Held = HashMap<LakeFile, Object>;

pub(super) struct Remote {
    pub location: String,
    store: Store,
}

impl Remote {
    pub fn new(location: String, aws: &AwsSettings) -> Self {
        Self { store: Store::open(&location, aws), location }
    }

    pub fn address(&self, file: &LakeFile) -> String {
        format!("{}/{}", self.location, file.0)
    }

    /// With the leftovers.
    pub fn everything(&self) -> Result<Held> {
        let named = |object: Object| Some((LakeFile(object.name.get(self.location.len() + 1..)?.to_owned()), object));
        let objects = self.store.list(&self.location)?;
        Ok(objects.into_iter().filter_map(named).filter(|(file, _)| file.0 != MARK).collect())
    }

    pub fn mark(&self) -> Result<Option<String>> {
        let Some(object) = self.store.list(&format!("{}/{MARK}", self.location))?.pop() else { return Ok(None) };
        Ok(Some(String::from_utf8_lossy(&self.store.range(&object, 0..object.size)?).into_owned()))
    }

    pub fn set_mark(&self, content: &Path) -> Result<()> {
        self.store.put(&format!("{}/{MARK}", self.location), content)
    }

    pub fn find(&self, file: &LakeFile) -> Result<Object> {
        let address = self.address(file);
        let found = self.store.list(&address)?.into_iter().find(|object| object.name == address && object.size > 0);
        found.with_context(|| super::missing(&address))
    }

    pub fn download(&self, file: &LakeFile, object: &Object, target: impl Write) -> Result<()> {
        file.copy_checked(&object.name, self.store.reader(object)?, target)
    }

    pub fn upload(&self, file: &LakeFile, content: &Path) -> Result<()> {
        self.store.put(&self.address(file), content)
    }

    pub fn remove(&self, objects: &[Object]) -> Result<()> {
        self.store.remove(objects)
    }
}
