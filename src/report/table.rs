//! A query's rows, ready to be shown, downloaded or linked.
//!
//! A column's name gives its heading. One that ends in `share` or `utilization` is a fraction, one that ends in `seconds`
//! is a duration, and one that begins with `_` is not shown: it goes into the links of its row.

use std::io::Write;

use anyhow::Result;
use datafusion::arrow::datatypes::DataType;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::engine::QueryResult;
use crate::text::{escape_formula, one_line, percent, quantity, with_thousands};
use crate::values::money::Money;

#[derive(Clone, Default, Serialize)]
pub struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Cell>>,
    pub has_more: bool,
    /// The positions of the rows that are totals.
    pub totals: Vec<usize>,
    #[serde(skip)]
    pub values: Vec<Map<String, Value>>,
}

#[derive(Clone, Serialize)]
pub struct Column {
    pub name: String,
    pub heading: String,
    pub is_number: bool,
    /// Where its heading leads: to the table sorted by it.
    pub href: Option<String>,
    /// `ascending` or `descending`, if the table is sorted by it.
    pub order: Option<&'static str>,
}

#[derive(Clone, Serialize)]
pub struct Cell {
    pub text: String,
    pub href: Option<String>,
}

impl Table {
    /// Keeps the first `most` rows.
    pub fn of(answer: QueryResult, most: usize, currency: &str) -> Result<Self> {
        let schema = answer.schema();
        let mut values: Vec<Map<String, Value>> = answer.rows()?;
        let has_more = values.len() > most;
        values.truncate(most);
        let shown = schema.fields().iter().map(|field| (field.name().as_str(), field.data_type()));
        let shown: Vec<_> = shown.filter(|(name, _)| !name.starts_with('_')).collect();
        Ok(Self { has_more, ..Self::from_values(&shown, values, currency) })
    }

    pub fn from_values(columns: &[(&str, &DataType)], values: Vec<Map<String, Value>>, currency: &str) -> Self {
        let cells = |row: &Map<String, Value>| {
            let cell = |(name, kind): &(&str, &DataType)| Cell {
                text: text(name, kind, row.get(*name).unwrap_or(&Value::Null), currency),
                href: None,
            };
            columns.iter().map(cell).collect()
        };
        let column = |(name, kind): &(&str, &DataType)| Column {
            name: (*name).to_owned(),
            heading: heading(name),
            is_number: kind.is_numeric(),
            href: None,
            order: None,
        };
        Self {
            columns: columns.iter().map(column).collect(),
            rows: values.iter().map(cells).collect(),
            values,
            ..Self::default()
        }
    }

    pub fn headed(mut self, column: &str, heading: &str) -> Self {
        self.columns.iter_mut().filter(|own| own.name == column).for_each(|own| heading.clone_into(&mut own.heading));
        self
    }

    /// Leaves out those of these columns that have nothing in them.
    pub fn without_empty(self, columns: &[&str]) -> Self {
        let is_empty = |name: &&&str| self.values.iter().all(|row| row[**name].is_null() || row[**name] == "");
        let empty: Vec<&str> = columns.iter().filter(is_empty).copied().collect();
        empty.into_iter().fold(self, Self::without)
    }

    pub fn without(mut self, column: &str) -> Self {
        if let Some(at) = self.columns.iter().position(|found| found.name == column) {
            self.columns.remove(at);
            self.rows.iter_mut().for_each(|cells| drop(cells.remove(at)));
        }
        self
    }

    /// One object for each row, unrounded.
    pub fn as_json(&self) -> Value {
        let shown = |row: &Map<String, Value>| {
            row.iter()
                .filter(|(name, _)| !name.starts_with('_'))
                .map(|(name, value)| (name.clone(), value.clone()))
                .collect::<Value>()
        };
        self.values.iter().map(shown).collect()
    }
}

/// The shown columns of any number of rows, one batch at a time.
pub fn write_csv(answer: QueryResult, out: impl Write) -> Result<()> {
    let (schema, mut writer) = (answer.schema(), csv::Writer::from_writer(out));
    let names: Vec<&String> =
        schema.fields().iter().map(|field| field.name()).filter(|name| !name.starts_with('_')).collect();
    let mut written = writer.write_record(&names);
    answer.for_each_row(|row: Map<String, Value>| {
        let cell = |name: &&String| match &row[*name] {
            Value::Null => String::new(),
            Value::String(text) => escape_formula(text.clone()),
            other => other.to_string(),
        };
        if written.is_ok() {
            written = writer.write_record(names.iter().map(cell));
        }
    })?;
    written?;
    Ok(writer.flush()?)
}

fn heading(name: &str) -> String {
    let words = name
        .trim_end_matches("_seconds")
        .trim_end_matches("_share")
        .replace("_on_day", "_on")
        .replace('_', " ")
        .replace("gpu hour", "GPU-hour")
        .replace("gpu", "GPU");
    let mut letters = words.chars();
    letters.next().map(|first| first.to_uppercase().chain(letters).collect()).unwrap_or_default()
}

/// What is not known is a dash, never a zero.
fn text(name: &str, kind: &DataType, value: &Value, currency: &str) -> String {
    match (value, value.as_f64()) {
        (Value::Null, _) => "–".to_owned(),
        (Value::Bool(is_so), _) => if *is_so { "yes" } else { "no" }.to_owned(),
        (Value::String(time), _) if kind.is_temporal() => {
            time.get(..if name.ends_with("day") { 10 } else { 16 }).unwrap_or(time).replace('T', " ")
        }
        (Value::String(text), _) => text.lines().map(one_line).collect::<Vec<_>>().join("\n"),
        (_, Some(amount)) if matches!(kind, DataType::Decimal128(..)) => money(amount, currency),
        (_, Some(share)) if name.ends_with("share") || name.ends_with("utilization") => percent(Some(share)),
        (_, Some(seconds)) if name.ends_with("seconds") => duration(seconds),
        // Always one place, so that a column of them lines up.
        (_, Some(hours)) if name.ends_with("gpu_hours") && hours >= 0.0 => format!("{hours:.1}")
            .split_once('.')
            .map(|(whole, tenths)| format!("{}.{tenths}", with_thousands(whole)))
            .unwrap_or_default(),
        (_, Some(number)) if name != "id" => quantity(number),
        (other, _) => other.to_string(),
    }
}

/// To the cent, unless that would make something look like nothing.
fn money(amount: f64, currency: &str) -> String {
    let exact = Money::from_f64(amount).unwrap_or_default();
    match currency {
        _ if exact.to_cents() != Money::ZERO || amount.abs() < 5e-7 => exact.display(currency),
        "USD" if amount > 0.0 => format!("${amount:.6}"),
        _ => format!("{amount:.6} {currency}"),
    }
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..120.0 => format!("{seconds:.0} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        ..259_200.0 => format!("{:.1} h", seconds / 3600.0),
        _ => format!("{:.0} days", seconds / 86_400.0),
    }
}
