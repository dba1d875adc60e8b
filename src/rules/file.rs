//! One rule's file, and what the settings change in it.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use toml::Value;

use super::FILELESS;
use crate::engine::Given;
use crate::text::{nearest, parse_scalar};
use crate::values::money::Money;
use crate::values::severity::Severity;
use crate::values::time::Time;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    #[serde(skip)]
    pub name: String,
    /// The file, for messages.
    #[serde(skip)]
    pub origin: String,
    #[serde(default)]
    pub description: String,
    /// What to do about its alerts, for the dashboard.
    pub fix: Option<String>,
    #[serde(default = "yes")]
    pub enabled: bool,
    /// A key is not raised again even after its alert has resolved.
    #[serde(default)]
    pub(super) once: bool,
    /// People are told when it resolves. Programs always are.
    #[serde(default)]
    pub(super) announce_resolution: bool,
    /// How long its queries and templates may take together.
    #[serde(default = "default_timeout")]
    pub(super) timeout_seconds: NonZeroU16,
    /// For the rows that give none.
    pub severity: Severity,
    /// From the settings, for every row.
    #[serde(skip)]
    pub(super) chosen_severity: Option<Severity>,
    pub(super) title: String,
    pub(super) message: String,
    pub(super) command: Option<String>,
    pub(super) sql: String,
    /// A second query, which is run only when there is something new to say.
    pub(super) details: Option<String>,
    #[serde(default)]
    pub parameters: BTreeMap<String, Value>,
    #[serde(default)]
    pub tests: Vec<Case>,
}

/// One of its tests.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    #[serde(deserialize_with = "parse_scalar")]
    pub(super) as_of: Time,
    #[serde(default)]
    pub(super) parameters: toml::Table,
    #[serde(default)]
    pub(super) given: BTreeMap<String, Given>,
    /// Every alert, and no other.
    pub(super) expect: Vec<Expected>,
}

/// What is left out is not compared.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Expected {
    pub(super) key: String,
    pub(super) team: Option<String>,
    pub(super) severity: Option<Severity>,
    pub(super) cost: Option<Money>,
    /// Words in the title, the message or the command.
    #[serde(default)]
    pub(super) says: Vec<String>,
}

fn default_timeout() -> NonZeroU16 {
    NonZeroU16::new(30).unwrap_or(NonZeroU16::MIN)
}

fn yes() -> bool {
    true
}

impl Rule {
    pub(super) fn parse(name: &str, path: &Path, source: &str) -> Result<Self> {
        ensure!(!FILELESS.contains(&name), "gpuledger's own alerts use the name {name}; rename the file");
        let rule: Self = toml::from_str(source).map_err(|error| anyhow!(crate::text::toml_fault(&error, source)))?;
        Ok(Self { name: name.to_owned(), origin: path.display().to_string(), ..rule })
    }

    pub(super) fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.get().into())
    }

    /// Takes `enabled`, `severity`, `timeout_seconds` and new values for its parameters.
    pub(super) fn tune(&mut self, settings: &toml::Table) -> Result<()> {
        for (key, value) in settings {
            self.set(key, value.clone()).with_context(|| key.clone())?;
        }
        Ok(())
    }

    fn set(&mut self, key: &str, value: Value) -> Result<()> {
        let parameter = self.parameters.iter_mut().find(|(name, _)| name.eq_ignore_ascii_case(key));
        match (key, parameter.map(|(_, current)| current)) {
            ("enabled", _) => self.enabled = parse_scalar(value)?,
            ("timeout_seconds", None) => {
                self.timeout_seconds = parse_scalar(value).ok().context("give a whole number from 1 to 65535")?;
            }
            ("severity", _) => {
                self.severity = parse_scalar(value)?;
                self.chosen_severity = Some(self.severity);
            }
            (_, Some(Value::Integer(current))) => *current = parse_scalar(value).ok().context("give a whole number")?,
            (_, Some(Value::Float(current))) => {
                *current =
                    parse_scalar(value).ok().filter(|number: &f64| number.is_finite()).context("give a number")?;
            }
            (_, Some(Value::Boolean(current))) => *current = parse_scalar(value)?,
            (_, Some(current)) => *current = Value::String(parse_scalar(value)?),
            (_, None) => {
                let known: Vec<&str> = self
                    .parameters
                    .keys()
                    .map(String::as_str)
                    .chain(["enabled", "severity", "timeout_seconds"])
                    .collect();
                match nearest(key, known.iter().copied()) {
                    Some(meant) => bail!("unknown key; did you mean `{meant}`?"),
                    None => bail!("unknown key; use one of {}", known.join(", ")),
                }
            }
        }
        Ok(())
    }
}
