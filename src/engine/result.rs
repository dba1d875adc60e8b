//! A query's rows, as they are computed.

use anyhow::{Context, Result};
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::BatchCoalescer;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::json::WriterBuilder;
use datafusion::arrow::json::writer::JsonArray;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::prelude::DataFrame;
use futures::TryStreamExt;
use futures::stream::SelectAll;
use serde::de::DeserializeOwned;

use super::Table;
use super::table::{with_plain_text, with_text_views};
use super::timeout::QueryTimeout;
use crate::lake::recast;
use crate::system::resources;
use crate::text::counted;

/// A query whose names have been resolved. The rest of its work can be done on any thread.
pub struct Planned(pub(super) DataFrame);

impl Planned {
    pub fn run(self) -> Result<QueryResult> {
        QueryResult::of(self.0)
    }
}

pub struct QueryResult(SendableRecordBatchStream, QueryTimeout);

impl QueryResult {
    pub(super) fn of(query: DataFrame) -> Result<Self> {
        let query_timeout = QueryTimeout::of(&query);
        Ok(Self(query_timeout.wait(query.execute_stream())?, query_timeout))
    }

    /// At most one part for each thread. They must be read at the same time, since they wait for each other.
    pub(super) fn in_parts(query: DataFrame) -> Result<Vec<Self>> {
        let query_timeout = QueryTimeout::of(&query);
        let streams = query_timeout.wait(query.execute_stream_partitioned())?;
        let Some(schema) = streams.first().map(|stream| stream.schema()) else { return Ok(Vec::new()) };
        let count = streams.len().min(resources::threads());
        let mut parts: Vec<SelectAll<_>> = (0..count).map(|_| SelectAll::new()).collect();
        for (at, stream) in streams.into_iter().enumerate() {
            parts[at % count].push(stream);
        }
        let answer = |part| Self(Box::pin(RecordBatchStreamAdapter::new(schema.clone(), part)), query_timeout);
        Ok(parts.into_iter().map(answer).collect())
    }

    pub fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    /// Its rows end, and its work stops, once the registration's handle is aborted.
    pub(super) fn abortable(self, registration: futures::future::AbortRegistration) -> Self {
        let schema = self.schema();
        Self(
            Box::pin(RecordBatchStreamAdapter::new(schema, futures::stream::Abortable::new(self.0, registration))),
            self.1,
        )
    }

    /// Writes one array of objects.
    pub fn write_json(self, out: impl std::io::Write) -> Result<()> {
        write_json(self, out)
    }

    /// Writes one Parquet file.
    pub fn write_parquet(self, out: impl std::io::Write + Send) -> Result<()> {
        crate::lake::write_parquet(out, &with_plain_text(&self.schema()), self)
    }

    /// For showing to people: amounts pass through a float.
    pub fn rows<T: DeserializeOwned>(self) -> Result<Vec<T>> {
        rows(self)
    }

    /// As `rows`, but only one batch of them is held at a time.
    pub fn for_each_row<T: DeserializeOwned>(self, mut take: impl FnMut(T)) -> Result<()> {
        for batch in self {
            rows(std::iter::once(batch))?.into_iter().for_each(&mut take);
        }
        Ok(())
    }

    /// Fails if there are more rows than `most`.
    pub fn collect_at_most(self, most: usize) -> Result<Collected> {
        let too_many = || format!("its query gives more than {}; narrow it", counted(most, "row"));
        self.collect_if_at_most(most)?.with_context(too_many)
    }

    pub(super) fn collect_if_at_most(self, most: usize) -> Result<Option<Collected>> {
        let (schema, mut batches, mut count) = (self.schema(), Vec::new(), 0);
        for batch in self {
            count += batches.push_mut(batch?).num_rows();
            if count > most {
                return Ok(None);
            }
        }
        Ok(Some(Collected(schema, batches)))
    }
}

impl Iterator for QueryResult {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.1.wait(self.0.try_next()).transpose()
    }
}

/// An answer that can be read more than once.
#[derive(Clone)]
pub struct Collected(SchemaRef, Vec<RecordBatch>);

impl Collected {
    pub fn has_column(&self, name: &str) -> bool {
        self.0.index_of(name).is_ok()
    }

    pub fn rows<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        rows(self.1.iter().cloned().map(Ok))
    }

    pub(super) fn bytes(&self) -> usize {
        self.1.iter().map(RecordBatch::get_array_memory_size).sum()
    }

    /// A copy that holds on to no other memory. A query's last few rows can point into all the text that it read.
    pub(super) fn compacted(self) -> Result<Self> {
        let (schema, count) = (with_text_views(&self.0), self.1.iter().map(RecordBatch::num_rows).sum::<usize>());
        let mut copy = BatchCoalescer::new(schema.clone(), count.max(1));
        for batch in &self.1 {
            copy.push_batch(recast(batch, &schema)?)?;
        }
        Ok(Self(schema, Vec::from_iter(copy.next_completed_batch())))
    }
}

impl From<Collected> for QueryResult {
    fn from(Collected(schema, batches): Collected) -> Self {
        let rows = RecordBatchStreamAdapter::new(schema, futures::stream::iter(batches.into_iter().map(Ok)));
        Self(Box::pin(rows), QueryTimeout::default())
    }
}

impl From<Collected> for Table {
    fn from(Collected(schema, batches): Collected) -> Self {
        Self::Rows(schema, batches)
    }
}

fn write_json(batches: impl Iterator<Item = Result<RecordBatch>>, out: impl std::io::Write) -> Result<()> {
    let writer = WriterBuilder::new().with_explicit_nulls(true).with_timestamp_format("%Y-%m-%dT%H:%M:%S%.fZ".into());
    let mut writer = writer.build::<_, JsonArray>(out);
    for batch in batches {
        writer.write(&batch?)?;
    }
    Ok(writer.finish()?)
}

pub(super) fn rows<T: DeserializeOwned>(batches: impl Iterator<Item = Result<RecordBatch>>) -> Result<Vec<T>> {
    let mut json = Vec::new();
    write_json(batches, &mut json)?;
    Ok(serde_json::from_slice(&json)?)
}
