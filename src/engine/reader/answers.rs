//! Short answers to the program's own queries. Each is computed only if the query, its audience or a row that it could read is new.

use std::cell::OnceCell;

use anyhow::Result;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::prelude::DataFrame;
use serde::de::DeserializeOwned;

use super::{Access, Reader, kept};
use crate::engine::{Collected, Parameters, QueryResult, Selection, Table};
use crate::models::{Model, Scope, Sql, built_in};
use crate::values::digest::Digest;

/// An answer that is known already, or a planned query whose work can be done on any thread.
pub struct Answer(Source);

enum Source {
    Kept(Collected),
    /// With the digest under which its rows will be kept, if they can be.
    Query(Box<DataFrame>, Option<String>),
}

impl Answer {
    fn of(digest: Option<String>, plan: impl FnOnce() -> Result<DataFrame>) -> Result<Self> {
        Ok(Self(match digest.as_deref().and_then(kept::find) {
            Some(rows) => Source::Kept(rows),
            None => Source::Query(Box::new(plan()?), digest),
        }))
    }

    pub fn collect(self) -> Result<Collected> {
        match self.0 {
            Source::Kept(rows) => Ok(rows),
            Source::Query(query, digest) => {
                let rows = QueryResult::of(*query)?.collect_at_most(usize::MAX)?.compacted()?;
                if let Some(digest) = digest {
                    kept::add(digest, &rows);
                }
                Ok(rows)
            }
        }
    }
}

/// A table that a session was given as rows or files.
pub(super) struct GivenTable {
    pub table: Table,
    digest: OnceCell<String>,
}

impl GivenTable {
    pub fn new(table: Table) -> Self {
        Self { table, digest: OnceCell::new() }
    }

    fn add_to(&self, digest: &mut Digest) -> Result<()> {
        let own = self.digest.get().cloned().map_or_else(|| self.table.digest().map(Digest::fingerprint), Ok)?;
        digest.add(self.digest.get_or_init(|| own));
        Ok(())
    }
}

impl Reader<'_> {
    /// For SQL that gives few rows, and reads neither the clock nor a random number. It is not for users' SQL.
    pub fn answer(&self, sql: &str, parameters: Parameters, selection: &Selection) -> Result<Answer> {
        let (parsed, mut digest) =
            (Sql::parse(sql)?, Digest::of([format!("{selection:?}"), format!("{:?}", self.teams())]));
        let digest = if add_query(sql, &parameters, &mut digest) { self.with_inputs(&parsed, digest)? } else { None };
        Answer::of(digest, || selection.of(self.plan_parsed_for_audience(&parsed, parameters)?))
    }

    /// The rows of a compiled-in query that gives few.
    pub fn rows<T: DeserializeOwned>(&self, name: &str, parameters: Parameters) -> Result<Vec<T>> {
        self.answer(built_in(name)?, parameters, &Selection::default())?.collect()?.rows()
    }

    /// The rows of a model that is declared `small`, over all teams.
    pub(super) fn small_model(&self, name: &str, sql: &Sql, schema: Option<&SchemaRef>) -> Result<Collected> {
        let digest = self.of_all_teams().with_inputs(sql, Digest::of([name]))?;
        Answer::of(digest, || self.plan_model(sql, Vec::new(), schema))?.collect()
    }

    /// The digest, with all that the SQL reads. `None` if some of that is not known.
    fn with_inputs(&self, sql: &Sql, mut digest: Digest) -> Result<Option<String>> {
        Ok((self.replay.is_none() && self.add_inputs(sql, &mut digest)?).then(|| digest.fingerprint()))
    }

    fn add_inputs(&self, sql: &Sql, digest: &mut Digest) -> Result<bool> {
        for name in &sql.tables {
            digest.add(name);
            if !self.add_table(name, digest)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The digests are of the very tables that the query will read, so a change in between cannot file an answer under the wrong one.
    /// Returns false for a table that is not known, such as a view that `define` made.
    fn add_table(&self, name: &str, digest: &mut Digest) -> Result<bool> {
        if let Some(audience) = &self.audience {
            if let Some(own) = audience.given.borrow().get(name) {
                return own.add_to(digest).map(|()| true);
            }
            if let Some(visible) = self.visible_part(name)? {
                return self.of_all_teams().add_inputs(&visible, digest);
            }
        }
        if let Some((sql, parameters)) = self.unplanned.get(name) {
            return Ok(add_query(sql, parameters, digest) && self.add_inputs(&Sql::parse(sql)?, digest)?);
        }
        let Some(model) = self.models.get(name) else { return Ok(false) };
        // An audience gets a published table as it is worked out over all teams, and any other from its own rows.
        let reader = if model.is_published() { &self.of_all_teams() } else { self };
        if let Some(sql) = reader.sql_to_follow(model)? {
            return reader.add_inputs(sql, digest);
        }
        self.load(name, Access::Stored)?;
        self.given.borrow().get(name).map_or(Ok(false), |given| given.add_to(digest).map(|()| true))
    }

    /// The SQL of a model that is planned into the query that reads it. `None` for a table that has rows of its own.
    fn sql_to_follow<'m>(&self, model: &'m Model) -> Result<Option<&'m Sql>> {
        if model.scope() != Scope::Read {
            return Ok(None);
        }
        let has_rows = self.audience.is_none()
            && (model.declared.small
                || self.given.borrow().contains_key(&model.name)
                || self.columns_if_empty(model)?.is_some());
        if has_rows { Ok(None) } else { model.sql() }
    }
}

/// Adds the SQL and the parameters that it names. Returns false if one is a list, since two different lists can have the same text.
fn add_query(sql: &str, parameters: &Parameters, digest: &mut Digest) -> bool {
    digest.add(sql);
    let mut named = parameters.iter().filter(|(name, _)| sql.contains(&format!("${name}")));
    for (name, value) in named.clone() {
        digest.add(name);
        digest.add(format!("{value:?}"));
    }
    named.all(|(_, value)| !value.data_type().is_nested())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::texts;
    use crate::lake::Lake;
    use crate::state::State;

    #[test]
    fn lists_with_the_same_text_do_not_share_an_answer() {
        let folder = tempfile::tempdir().unwrap();
        let (lake, state) = (Lake::open(folder.path()).unwrap(), State::in_memory().unwrap());
        let reader = Reader::open(&lake, &state).unwrap();
        let length = |list: &[&str]| {
            let (sql, parameters) = ("select cardinality($list) as length", vec![("list".to_owned(), texts(list))]);
            let answer = reader.answer(sql, parameters, &Selection::default()).unwrap().collect().unwrap();
            answer.rows::<serde_json::Value>().unwrap()[0]["length"].as_i64()
        };
        assert_eq!([length(&["a, b"]), length(&["a", "b"])], [Some(1), Some(2)]);
    }
}
