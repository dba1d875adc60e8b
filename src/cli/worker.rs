//! The process in which a server has one request of its read API answered.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result};

use super::query::memory_guard;
use super::remote::Readable;
use super::{Exit, Global, restart};
use crate::config::Invalid;
use crate::lake::Damaged;
use crate::system::resources::{self, Limits};
use crate::web::{Question, Worker};

/// Starts this program on the same settings, data folder and clock.
pub fn launcher(global: &Global, settings: &Path, data_dir: &Path) -> Result<Worker> {
    let program = std::env::current_exe().context("cannot find this program's own file")?;
    let mut words: Vec<OsString> = ["answer", "--quiet", "--log-format=json", "--data-dir"].map(OsString::from).into();
    words.push(data_dir.into());
    if settings.is_file() {
        words.extend(["--config".into(), settings.into()]);
    }
    words.extend(global.as_of.map(|time| format!("--as-of={time}").into()));
    Ok(Box::new(move || {
        let mut command = std::process::Command::new(&program);
        command.args(&words).envs(restart::THRIFTY);
        command
    }))
}

/// `run` parses a command line, and runs it with the given global options in place of its own.
pub fn main(global: &Global, run: impl FnOnce(&Global, Vec<String>) -> Result<Exit>) -> Result<Exit> {
    let Question { command, options, teams, memory_bytes } = serde_json::from_reader(std::io::stdin().lock())?;
    let words =
        Readable::named(&command).context(Invalid(format!("a server does not answer {command}")))?.words(&options)?;
    let prepare = || {
        let config = global.settings_file_if_any()?;
        resources::set(Limits { memory_bytes: Some(memory_bytes.try_into()?), ..config.limits() });
        global.open_published(&config)
    };
    if let Err(error) = prepare() {
        return Ok(Exit::after(&[format!("{error:#}")]));
    }
    memory_guard::start();
    run(&Global { teams, ..global.clone() }, words).or_else(|error| {
        let is_the_servers = error
            .chain()
            .any(|cause| cause.is::<std::io::Error>() || cause.is::<rusqlite::Error>() || cause.is::<Damaged>());
        if is_the_servers { Ok(Exit::after(&[format!("{error:#}")])) } else { Err(error) }
    })
}
