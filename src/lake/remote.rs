//! A lake's folder in S3.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

use super::LakeFile;
use crate::config::AwsSettings;
use crate::store::{Object, Store};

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
    pub fn everything(&self) -> Result<HashMap<LakeFile, Object>> {
        let named = |object: Object| Some((LakeFile(object.name.get(self.location.len() + 1..)?.to_owned()), object));
        Ok(self.store.list(&self.location)?.into_iter().filter_map(named).collect())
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
