//! Rule files into alerts. A rule is a query over the published tables; each row that it returns is an alert.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use datafusion::scalar::ScalarValue;
use include_dir::{Dir, include_dir};
use minijinja::{Environment, UndefinedBehavior};
use serde::Deserialize;
use serde_json::Value;

use crate::engine::{Parameters, Reader};
use crate::money::Money;
use crate::state::Alert;
use crate::text::{self, one_line, shell_word};
use crate::time::Time;

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/rules");

const SEVERITIES: [&str; 3] = ["info", "warning", "critical"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    /// For the rows that give none.
    severity: String,
    title: String,
    message: String,
    command: Option<String>,
    sql: String,
    #[serde(default)]
    parameters: toml::Table,
}

/// The alerts that hold at `as_of`, new or not, and an error for each rule that is broken.
pub fn evaluate(overrides: Option<&Path>, reader: &Reader<'_>, as_of: Time) -> Result<Vec<Result<Alert>>> {
    let templates = templates(reader.currency()?);
    let mut results = Vec::new();
    for (name, (origin, source)) in sources(overrides)? {
        let rule = source.and_then(|source| Ok(toml::from_str::<Rule>(&source)?));
        match rule.and_then(|rule| rule.evaluate(&name, reader, &templates, as_of)) {
            Ok(alerts) => results.extend(alerts.into_iter().map(Ok)),
            Err(error) => results.push(Err(error.context(format!("the rule {origin} is broken")))),
        }
    }
    Ok(results)
}

/// Each rule's file and text, by name.
fn sources(overrides: Option<&Path>) -> Result<BTreeMap<String, (String, Result<String>)>> {
    let named = |path: &Path, source: Result<String>| {
        (path.file_stem().unwrap_or_default().to_string_lossy().into_owned(), (path.display().to_string(), source))
    };
    let built_in = BUILT_IN.files().map(|file| named(file.path(), Ok(text::from_bytes(file.contents()).into_owned())));
    let mut sources: BTreeMap<_, _> = built_in.collect();
    for entry in overrides.map(fs_err::read_dir).transpose()?.into_iter().flatten() {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            sources.extend([named(&path, text::read_file(&path))]);
        }
    }
    Ok(sources)
}

/// Messages are plain text. Each channel escapes them in its own way.
fn templates(currency: String) -> Environment<'static> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.add_filter("shell", |word: &str| shell_word(word));
    templates.add_filter("money", move |amount: Option<f64>| {
        amount.and_then(Money::from_f64).map_or("an unknown amount".to_owned(), |amount| amount.display(&currency))
    });
    templates
}

impl Rule {
    fn evaluate(
        &self,
        name: &str,
        reader: &Reader<'_>,
        templates: &Environment<'_>,
        as_of: Time,
    ) -> Result<Vec<Alert>> {
        let rows: Vec<Value> = reader.query(&self.sql, self.bound(as_of)?)?.rows()?;
        let alert = |row: &Value| {
            let text = |column: &str| row[column].as_str().map(str::to_owned);
            let shown = on_one_line(row);
            let render = |template: &str| anyhow::Ok(templates.render_str(template, &shown)?.trim().to_owned());
            let severity = text("severity").unwrap_or_else(|| self.severity.clone());
            ensure!(
                SEVERITIES.contains(&severity.as_str()),
                "{severity:?} is not a severity; use info, warning or critical"
            );
            Ok(Alert {
                rule: name.to_owned(),
                key: text("key")
                    .context("its query must return a text column `key`, which says when an alert is new")?,
                series: text("series"),
                level: row["level"].as_i64(),
                team: text("team"),
                severity,
                title: one_line(&render(&self.title)?),
                message: render(&self.message)?,
                command: self.command.as_deref().map(render).transpose()?,
                raised_at: as_of,
            })
        };
        rows.iter().map(alert).collect()
    }

    fn bound(&self, as_of: Time) -> Result<Parameters> {
        let mut bound =
            vec![("as_of".to_owned(), ScalarValue::TimestampSecond(Some(as_of.seconds()), Some("UTC".into())))];
        for (name, value) in &self.parameters {
            let value = match value {
                toml::Value::Integer(number) => ScalarValue::from(*number),
                toml::Value::Float(number) => ScalarValue::from(*number),
                toml::Value::Boolean(switch) => ScalarValue::from(*switch),
                toml::Value::String(text) => ScalarValue::from(text.as_str()),
                _ => bail!("the parameter {name} must be a number, a switch or text"),
            };
            bound.push((name.clone(), value));
        }
        Ok(bound)
    }
}

/// So that a tag's value cannot add lines of its own to a message.
fn on_one_line(value: &Value) -> Value {
    match value {
        Value::String(text) => one_line(text).into(),
        Value::Array(values) => values.iter().map(on_one_line).collect(),
        Value::Object(fields) => fields.iter().map(|(name, value)| (name.clone(), on_one_line(value))).collect(),
        other => other.clone(),
    }
}
