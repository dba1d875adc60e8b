//! A DataFusion context that can only read, and the answers that it gives.

use anyhow::{Result, anyhow};
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::json::WriterBuilder;
use datafusion::arrow::json::writer::JsonArray;
use datafusion::error::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::prelude::{DataFrame, SQLOptions, SessionConfig, SessionContext};
use datafusion::scalar::ScalarValue;
use datafusion::sql::parser::Statement;
use futures::StreamExt;
use serde::de::DeserializeOwned;

use super::Table;
use crate::runtime::{block_on, cores};

/// The values of a query's `$name`s.
pub type Parameters = Vec<(String, ScalarValue)>;

pub(super) struct Session(SessionContext);

impl Session {
    pub fn new() -> Self {
        let config = SessionConfig::new().with_target_partitions(cores());
        Self(SessionContext::new_with_config(config))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.table_exist(name).unwrap_or(false)
    }

    pub fn set(&self, name: &str, table: Table) -> Result<()> {
        self.0.register_table(name, table.provider()?)?;
        Ok(())
    }

    pub fn set_view(&self, name: &str, view: DataFrame) -> Result<()> {
        self.0.register_table(name, view.into_view())?;
        Ok(())
    }

    pub fn get(&self, name: &str) -> Result<DataFrame> {
        block_on(self.0.table(name)).map_err(plain)
    }

    /// The statement, and the names of the tables that it reads.
    pub fn parse(&self, sql: &str) -> Result<(Statement, Vec<String>)> {
        let state = self.0.state();
        let statement = state.sql_to_statement(sql, &state.config_options().sql_parser.dialect).map_err(plain)?;
        let tables = state.resolve_table_references(&statement).map_err(plain)?;
        Ok((statement, tables.iter().map(|table| table.table().to_owned()).collect()))
    }

    pub fn plan(&self, statement: Statement, parameters: Parameters) -> Result<DataFrame> {
        let state = self.0.state();
        let plan = block_on(state.statement_to_plan(statement)).map_err(plain)?;
        let only_queries = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
        only_queries.verify_plan(&plan).map_err(|_| anyhow!("only queries can be run: the tables are read-only"))?;
        let plan = if parameters.is_empty() { plan } else { plan.with_param_values(parameters).map_err(plain)? };
        Ok(DataFrame::new(state, plan))
    }
}

/// DataFusion's errors repeat their cause, which a chain of causes would then show twice.
#[expect(clippy::needless_pass_by_value, reason = "for map_err")]
pub(super) fn plain(error: DataFusionError) -> anyhow::Error {
    anyhow!(error.find_root().strip_backtrace())
}

/// A query's rows, as they are computed.
pub struct Answer(SendableRecordBatchStream);

impl Answer {
    pub(super) fn of(query: DataFrame) -> Result<Self> {
        Ok(Self(block_on(query.execute_stream()).map_err(plain)?))
    }

    pub fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    /// Writes one array of objects.
    pub fn write_json(self, out: impl std::io::Write) -> Result<()> {
        let writer =
            WriterBuilder::new().with_explicit_nulls(true).with_timestamp_format("%Y-%m-%dT%H:%M:%S%.fZ".into());
        let mut writer = writer.build::<_, JsonArray>(out);
        for batch in self {
            writer.write(&batch?)?;
        }
        Ok(writer.finish()?)
    }

    /// For showing to people: amounts pass through a float.
    pub fn rows<T: DeserializeOwned>(self) -> Result<Vec<T>> {
        let mut json = Vec::new();
        self.write_json(&mut json)?;
        Ok(serde_json::from_slice(&json)?)
    }
}

impl Iterator for Answer {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        block_on(self.0.next()).map(|batch| batch.map_err(plain))
    }
}
