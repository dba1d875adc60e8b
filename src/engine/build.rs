//! One evaluation of the models over one set of inputs. A model is computed when it is first needed.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, SchemaRef, TimeUnit};
use datafusion::logical_expr::{Expr, cast, ident};
use datafusion::prelude::DataFrame;
use serde_json::{Map, Value};
use tempfile::TempDir;

use super::session::{Session, plain};
use super::table::with_text_views;
use super::{Answer, Models, Table};
use crate::lake::{Lake, LakeFile, TableWriter, recast, write_scratch};

/// A model with more rows than this goes to disk.
const ROWS_IN_MEMORY: usize = 200_000;
const DIFFERENCES_SHOWN: usize = 5;

pub struct Build<'a> {
    models: &'a Models,
    lake: &'a Lake,
    session: Session,
    scratch: TempDir,
    /// The models that wait for the one being planned.
    waiting: Vec<String>,
}

impl<'a> Build<'a> {
    pub fn new(models: &'a Models, lake: &'a Lake, inputs: impl IntoIterator<Item = (&'a str, Table)>) -> Result<Self> {
        let session = Session::new();
        inputs.into_iter().try_for_each(|(name, table)| session.set(name, table))?;
        Ok(Self { models, lake, session, scratch: lake.scratch()?, waiting: Vec::new() })
    }

    /// Fails with the differences if any check returns rows.
    pub fn check(&mut self) -> Result<()> {
        let mut differences = Vec::new();
        for name in self.models.checks() {
            let query = self.table(name)?.limit(0, Some(DIFFERENCES_SHOWN)).map_err(plain)?;
            for row in Answer::of(query)?.rows::<Map<String, Value>>()? {
                let cells: Vec<String> = row.iter().map(|(column, value)| format!("{column} = {value}")).collect();
                differences.push(format!("{name}: {}", cells.join(", ")));
            }
        }
        ensure!(differences.is_empty(), "it failed its checks:\n  {}", differences.join("\n  "));
        Ok(())
    }

    /// Writes a model into the lake under `schema`. Returns no file if it has no rows.
    pub fn store(&mut self, name: &str, schema: &SchemaRef, origin: &str) -> Result<Option<LakeFile>> {
        let schema = with_text_views(schema);
        let mut writer = TableWriter::new(self.lake, name, schema.clone())?;
        for batch in self.conformed(name, &schema)? {
            writer.write(&recast(&batch?, &schema)?)?;
        }
        writer.finish(origin)
    }

    /// A small model's rows under `schema`.
    pub fn batches(&mut self, name: &str, schema: &SchemaRef) -> Result<Vec<RecordBatch>> {
        self.conformed(name, schema)?.map(|batch| recast(&batch?, schema)).collect()
    }

    /// Answers a query that may read any model.
    pub fn query(&mut self, sql: &str) -> Result<Answer> {
        let (statement, tables) = self.session.parse(sql)?;
        tables.iter().try_for_each(|table| self.compute(table))?;
        Answer::of(self.session.plan(statement, Vec::new())?)
    }

    fn conformed(&mut self, name: &str, schema: &SchemaRef) -> Result<Answer> {
        let columns: Vec<Expr> = schema.fields().iter().map(conformed_column).collect();
        let query = self.table(name)?.select(columns).map_err(plain);
        Answer::of(query.with_context(|| format!("the model {name} lacks a column that is stored"))?)
    }

    fn table(&mut self, name: &str) -> Result<DataFrame> {
        self.compute(name)?;
        self.session.get(name)
    }

    fn compute(&mut self, name: &str) -> Result<()> {
        let Some(model) = self.models.get(name).filter(|_| !self.session.has(name)) else { return Ok(()) };
        if self.waiting.iter().any(|waiting| waiting == name) {
            bail!("{} reads itself, through {}", model.origin, self.waiting.join(", "));
        }
        let (statement, tables) = self.session.parse(&model.sql).with_context(|| model.origin.clone())?;
        self.waiting.push(name.to_owned());
        let inputs = tables.iter().try_for_each(|table| self.compute(table));
        self.waiting.pop();
        inputs?;

        let started = std::time::Instant::now();
        let query = self.session.plan(statement, Vec::new()).with_context(|| model.origin.clone())?;
        if model.is_view() {
            return self.session.set_view(name, query);
        }
        let table = Answer::of(query).and_then(|answer| self.materialize(name, answer));
        tracing::debug!("{name} took {:.0?}", started.elapsed());
        self.session.set(name, table.with_context(|| model.origin.clone())?)
    }

    fn materialize(&self, name: &str, mut answer: Answer) -> Result<Table> {
        let schema = with_text_views(&answer.schema());
        let (mut held, mut rows) = (Vec::new(), 0);
        while rows <= ROWS_IN_MEMORY {
            let Some(batch) = answer.next().transpose()? else { return Ok(Table::Rows(schema, held)) };
            rows += batch.num_rows();
            held.push(batch);
        }
        let path = self.scratch.path().join(format!("{name}.parquet"));
        let batches = held.into_iter().map(Ok).chain(answer).map(|batch| recast(&batch?, &schema));
        write_scratch(&path, schema.clone(), batches)?;
        Ok(Table::Files(schema, vec![path]))
    }
}

/// Models give moments as epoch seconds.
fn conformed_column(field: &Arc<Field>) -> Expr {
    let column = match field.data_type() {
        DataType::Timestamp(_, zone) => cast(ident(field.name()), DataType::Timestamp(TimeUnit::Second, zone.clone())),
        _ => ident(field.name()),
    };
    cast(column, field.data_type().clone()).alias(field.name())
}
