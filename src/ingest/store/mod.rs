//! Files on disk or in S3, behind one way of listing and reading them.

mod local;
mod s3;

use std::io::Read;
use std::ops::Range;

use anyhow::Result;
use bytes::Bytes;

use crate::config::AwsSettings;
use crate::time::Time;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    /// An absolute path, or `s3://bucket/key`.
    pub name: String,
    pub size: u64,
    /// Changes whenever the content does.
    pub version: String,
    pub modified: Time,
}

impl Object {
    pub fn file_name(&self) -> &str {
        self.name.rsplit_once('/').map_or(&self.name, |(_, name)| name)
    }

    pub fn folder(&self) -> &str {
        self.name.rsplit_once('/').map_or("", |(folder, _)| folder)
    }
}

pub enum Store {
    Local,
    S3(Box<s3::Bucket>),
}

impl Store {
    pub fn open(location: &str, aws: &AwsSettings) -> Self {
        if location.starts_with("s3://") { Self::S3(Box::new(s3::Bucket::new(location, aws))) } else { Self::Local }
    }

    /// The file at `location`, or every file under it, by name.
    pub fn list(&self, location: &str) -> Result<Vec<Object>> {
        let mut objects = match self {
            Self::Local => local::list(location)?,
            Self::S3(bucket) => bucket.list(location)?,
        };
        objects.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(objects)
    }

    /// From S3, reading fails if the object is no longer the version that was listed.
    pub fn reader<'a>(&'a self, object: &'a Object) -> Result<Box<dyn Read + Send + 'a>> {
        Ok(match self {
            Self::Local => Box::new(std::fs::File::open(&object.name)?),
            Self::S3(bucket) => Box::new(bucket.reader(object, 0..object.size)),
        })
    }

    pub fn range(&self, object: &Object, range: Range<u64>) -> Result<Bytes> {
        anyhow::ensure!(range.start <= range.end && range.end <= object.size, "it points past its own end");
        let mut bytes = vec![0; usize::try_from(range.end - range.start)?];
        match self {
            Self::Local => local::reader_from(object, range.start)?.read_exact(&mut bytes)?,
            Self::S3(bucket) => bucket.reader(object, range).read_exact(&mut bytes)?,
        }
        Ok(bytes.into())
    }

    /// How many files to read at once. S3 leaves cores waiting on the network.
    pub fn readers(&self) -> usize {
        let readers = crate::resources::readers();
        if matches!(self, Self::Local) { readers } else { readers.max(4) }
    }
}
