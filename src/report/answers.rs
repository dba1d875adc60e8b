//! Several of a report's queries, answered at the same time.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

use super::Scope;
use super::scope::COMPARED;
use super::table::Table;
use crate::engine::{Answer, Collected, Selection};
use crate::system::resources;
use crate::system::runtime::in_parallel_as_made;

pub(super) struct Answers<'a> {
    currency: &'a str,
    /// By the query's name, with the most rows that are shown of it.
    results: BTreeMap<&'static str, (Collected, Option<usize>)>,
}

impl<'a> Answers<'a> {
    /// Each query is named as in `Scope::query_of`, and comes with the most rows that are shown of it.
    pub fn of(scope: &'a Scope<'_>, queries: impl Iterator<Item = (&'static str, Option<usize>)>) -> Result<Self> {
        let reader = scope.reader().computing_once(&COMPARED);
        let plan = |(id, most): (&'static str, Option<usize>)| {
            let ((sql, parameters), selection) = (scope.query_of(id)?, Selection { most, ..Selection::default() });
            Ok((id, reader.answer(&sql, parameters, &selection)?, most))
        };
        let run =
            |planned: Result<(_, Answer, _)>| planned.and_then(|(id, query, most)| Ok((id, (query.collect()?, most))));
        let results = in_parallel_as_made(queries.map(plan), resources::models_at_once(), run);
        Ok(Self { currency: &scope.billing.currency, results: results.into_iter().collect::<Result<_>>()? })
    }

    pub fn rows<T: DeserializeOwned>(&mut self, id: &str) -> Result<Vec<T>> {
        self.take(id)?.0.rows()
    }

    pub fn table(&mut self, id: &str) -> Result<Table> {
        let (result, most) = self.take(id)?;
        Table::of(result.into(), most.unwrap_or(usize::MAX), self.currency)
    }

    fn take(&mut self, id: &str) -> Result<(Collected, Option<usize>)> {
        self.results.remove(id).with_context(|| format!("the query {id} was not asked"))
    }
}
