//! Read-only SQL over the published tables, as they were at one moment.

use anyhow::{Result, bail};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::prelude::DataFrame;
use serde::de::DeserializeOwned;

use super::session::Session;
use super::{Answer, Parameters, PublishedTable, Table, built_in, published_tables};
use crate::lake::{Lake, Lock, Rows};
use crate::row;
use crate::state::{Files, State};
use crate::text::nearest;

pub struct Reader<'a> {
    lake: &'a Lake,
    state: &'a State,
    files: Files,
    tables: Vec<PublishedTable>,
    session: Session,
    _reading: Lock,
}

impl<'a> Reader<'a> {
    pub fn open(lake: &'a Lake, state: &'a State) -> Result<Self> {
        // The lock comes first, so that no file on the list can be collected.
        let reading = lake.lock_for_reading()?;
        let (files, tables) = (state.files()?, published_tables()?);
        Ok(Self { lake, state, files, tables, session: Session::new(None)?, _reading: reading })
    }

    pub fn query(&self, sql: &str, parameters: Parameters) -> Result<Answer> {
        Answer::of(self.plan(sql, parameters)?)
    }

    /// The rows of a compiled-in query.
    pub fn rows<T: DeserializeOwned>(&self, name: &str) -> Result<Vec<T>> {
        self.query(built_in(name)?, Vec::new())?.rows()
    }

    /// Lets later queries read `sql` by `name`.
    pub fn define(&self, name: &str, sql: &str, parameters: Parameters) -> Result<()> {
        self.session.set_view(name, self.plan(sql, parameters)?)
    }

    /// The currency of every amount.
    pub fn currency(&self) -> Result<String> {
        Ok(self.state.mark(crate::state::CURRENCY_MARK)?.unwrap_or_else(|| "USD".to_owned()))
    }

    fn plan(&self, sql: &str, parameters: Parameters) -> Result<DataFrame> {
        let (statement, names) = self.session.parse(sql)?;
        let mut unknown = None;
        for name in names.iter().filter(|name| !self.session.has(name)) {
            match self.tables.iter().find(|table| table.name == *name) {
                Some(table) => self.session.set(name, self.load(name, table.schema()?)?)?,
                None => unknown = Some(name),
            }
        }
        // An unknown name may also be a table function, so it is blamed only if planning misses it.
        match (self.session.plan(statement, parameters), unknown) {
            (Err(error), Some(name)) if error.to_string().contains("not found") => {
                let meant = nearest(name, self.tables.iter().map(|table| table.name.as_str()));
                let hint =
                    meant.map_or("`gpuledger tables` lists them".into(), |meant| format!("did you mean {meant}?"));
                bail!("{name} is not a published table; {hint}")
            }
            (planned, _) => planned,
        }
    }

    fn load(&self, name: &str, schema: SchemaRef) -> Result<Table> {
        let mut rows = Rows::new(schema.clone());
        match name {
            "alerts" => self.state.alerts()?.iter().try_for_each(|alert| {
                let (rule, team, severity, title) = (&alert.rule, &alert.team, &alert.severity, &alert.title);
                rows.push(row![
                    rule,
                    team,
                    severity,
                    title,
                    &alert.message,
                    &alert.command,
                    &alert.key,
                    alert.raised_at
                ])
            }),
            "deliveries" => self.state.deliveries()?.iter().try_for_each(|sent| {
                let (rule, key, title) = (&sent.alert.rule, &sent.alert.key, &sent.alert.title);
                rows.push(row![
                    rule,
                    key,
                    title,
                    &sent.channel,
                    &sent.status,
                    sent.attempts,
                    &sent.last_error,
                    sent.last_tried_at
                ])
            }),
            "node_map" => (self.state.node_spans()?.iter())
                .try_for_each(|span| rows.push(row![&span.node, &span.machine_id, span.start, span.end])),
            "skipped_inputs" => (self.state.skipped_inputs()?.iter())
                .try_for_each(|(kind, name, skipped)| rows.push(row![kind, name, skipped.count, &skipped.example])),
            _ => return Ok(Table::stored(self.lake, schema, &self.files.all(name))),
        }?;
        Ok(rows.finish()?.into())
    }
}
