//! What `NAME.toml` says about a model, and `sources.toml` about a source. `docs/models.md` explains each key.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// It is computed for one month at a time.
    Month,
    /// It is computed over all months.
    All,
    /// It is worked out from the published tables whenever it is read.
    Read,
    /// It is computed over the hours that the bill has not reached, beside the stored models of all months.
    Recent,
}

/// Why a month is computed again, as a restatement names it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    Bill,
    Telemetry,
    Settings,
    Records,
}

/// How far back a model reads one of its inputs.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum History {
    /// Before the end of the newest stored month.
    Days(i64),
    /// From where this other table begins.
    SinceStartOf(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Slices {
    /// A model with a row for each slice, from `slice_start` to `slice_end`.
    pub by: String,
    /// The inputs that are cut to the slice, each by one of its columns.
    pub columns: BTreeMap<String, String>,
    /// Each slice's rows are stored, and are computed again only when its inputs change.
    #[serde(default)]
    pub keep: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[expect(clippy::struct_excessive_bools, reason = "they are a file's keys")]
pub struct Declaration {
    /// Without one, a model is computed in whichever build reads it.
    pub scope: Option<Scope>,
    pub key: Vec<String>,
    pub view: bool,
    /// It has few rows, so a command that reads it computes it once, and does not plan it into each query.
    pub small: bool,
    pub stored: bool,
    pub columns: Option<String>,
    pub row: Option<String>,
    /// Name, type and meaning.
    pub published_columns: Vec<(String, String, String)>,
    pub empty_without: Vec<String>,
    pub changes_with: Option<Cause>,
    pub optional: bool,
    pub append: bool,
    pub background: bool,
    pub history: BTreeMap<String, History>,
    pub slices: Option<Slices>,
    pub time_column: Option<String>,
    pub replay: bool,
    /// The models that it stands in for when estimates are computed.
    pub replaces: Vec<String>,
    /// For each value of the `template` column, the columns of text to add.
    pub templates: BTreeMap<String, BTreeMap<String, String>>,
    pub days_around: i64,
    /// Each of the source's files holds one day of this column.
    pub day_column: Option<String>,
    pub follows_bills: bool,
    /// It is worked out from the stored bills for estimates too, which are otherwise computed as if there were no bill.
    pub needs_stored_bills: bool,
    pub copy_of: Option<String>,
    pub repeat: bool,
}
