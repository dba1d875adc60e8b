//! One table of the project: a model, which SQL computes, or a source, which Rust provides.

use std::borrow::Cow;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};
use datafusion::arrow::datatypes::SchemaRef;
use serde::Serialize;

use super::declaration::{Declaration, Scope};
use super::sql::Sql;
use crate::values::columns;

/// In the order in which they may read each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Layer {
    #[value(alias = "sources")]
    Source,
    Staging,
    Intermediate,
    Marts,
    Checks,
}

/// A file's path, for messages, and its text.
#[derive(Clone)]
pub struct File {
    pub path: String,
    pub text: Cow<'static, str>,
}

pub struct Model {
    pub name: String,
    pub layer: Layer,
    pub declared: Declaration,
    /// The files that hold its tests.
    pub test_files: Vec<File>,
    /// A file in the user's `queries_dir` adds or changes it.
    pub is_own: bool,
    /// `None` for a source.
    pub(super) file: Option<File>,
    /// Its folder names its layer, so it may not read a later one.
    pub(super) is_in_layer_folder: bool,
    /// The declaration as it was written.
    pub(super) keys: toml::Table,
    pub(super) parsed: OnceLock<Result<Sql, String>>,
    /// What an earlier run found that the same SQL reads.
    pub(super) known_reads: OnceLock<Vec<String>>,
}

impl Model {
    /// The file that defines it.
    pub fn path(&self) -> &str {
        self.file.as_ref().map_or("queries/sources.toml", |file| &file.path)
    }

    /// `None` for a source. It is parsed when it is first asked for, since most commands need only a few models.
    pub fn sql(&self) -> Result<Option<&Sql>> {
        let Some(file) = &self.file else { return Ok(None) };
        let parsed = self.parsed.get_or_init(|| Sql::parse(&file.text).map_err(|error| format!("{error:#}")));
        parsed.as_ref().map(Some).map_err(|error| anyhow!("{}: {error}", file.path))
    }

    /// The tables that its SQL names.
    pub fn reads(&self) -> Result<&[String]> {
        match self.known_reads.get() {
            Some(reads) => Ok(reads),
            None => Ok(self.sql()?.map_or(&[], |sql| &sql.tables)),
        }
    }

    /// Those, and the ones that its declaration names.
    pub fn inputs(&self) -> Result<Vec<&str>> {
        let declared = self.declared.empty_without.iter().chain(self.declared.slices.iter().map(|slices| &slices.by));
        let mut inputs: Vec<&str> = self.reads()?.iter().chain(declared).map(String::as_str).collect();
        inputs.sort_unstable();
        inputs.dedup();
        Ok(inputs)
    }

    /// The comment that heads its SQL, or what `sources.toml` says of it.
    pub fn description(&self) -> String {
        let Some(file) = &self.file else {
            return format!("One row is {}.", self.declared.row.as_deref().unwrap_or_default());
        };
        file.text.lines().map_while(|line| line.strip_prefix("-- ")).collect::<Vec<_>>().join(" ")
    }

    /// A model that declares none is tested and shown for one month.
    pub fn scope(&self) -> Scope {
        self.declared.scope.unwrap_or(Scope::Month)
    }

    pub fn is_source(&self) -> bool {
        self.file.is_none()
    }

    pub fn is_published(&self) -> bool {
        !self.declared.published_columns.is_empty()
    }

    /// The nightly job writes its rows to the lake.
    pub fn is_output(&self) -> bool {
        !self.is_source() && (self.declared.stored || self.is_published() && self.declared.scope != Some(Scope::Read))
    }

    pub fn keeps_slices(&self) -> bool {
        self.declared.slices.as_ref().is_some_and(|slices| slices.keep)
    }

    /// Whether a build in `scope` is given its rows, and does not compute them. That build's own outputs are aside.
    pub fn is_given_in(&self, scope: Scope) -> bool {
        self.is_source() || self.is_output() && (scope != Scope::Month || self.declared.scope != Some(Scope::Month))
    }

    /// The columns that it declares, if it does.
    pub fn schema(&self) -> Result<Option<SchemaRef>> {
        let published = self.declared.published_columns.iter().map(|(name, kind, _)| (name.as_str(), kind.as_str()));
        let schema = if self.is_published() {
            Some(columns::schema_of(published))
        } else {
            self.declared.columns.as_deref().map(columns::schema)
        };
        schema.transpose().with_context(|| format!("the declaration of {}", self.name))
    }
}
