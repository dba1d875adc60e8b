//! Published tables that hold only made-up rows.

use anyhow::{Context, Result};
use datafusion::arrow::json::ReaderBuilder;
use serde::Serialize;
use tempfile::TempDir;

use crate::engine::{Reader, Table, published_schema};
use crate::lake::Lake;
use crate::state::State;

pub struct Sandbox {
    lake: Lake,
    pub state: State,
    _folder: TempDir,
}

impl Sandbox {
    pub fn new() -> Result<Self> {
        let folder = tempfile::tempdir()?;
        Ok(Self { lake: Lake::open(folder.path())?, state: State::in_memory()?, _folder: folder })
    }

    /// Every table is empty until `fill` is called for it.
    pub fn reader(&self) -> Result<Reader<'_>> {
        Reader::open(&self.lake, &self.state)
    }
}

/// A column that a row leaves out is NULL.
pub fn fill(reader: &Reader<'_>, table: &str, rows: &[impl Serialize]) -> Result<()> {
    let schema = published_schema(table)?;
    let decode = || {
        let mut decoder = ReaderBuilder::new(schema.clone()).with_strict_mode(true).build_decoder()?;
        decoder.serialize(rows)?;
        decoder.flush()
    };
    let batch =
        decode().with_context(|| format!("the rows of {table} do not fit it; see `gpuledger tables {table}`"))?;
    reader.set(table, Table::Rows(schema, batch.into_iter().collect()))
}
