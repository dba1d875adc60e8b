//! Standard output.

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};

use crate::text::one_line;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    /// For people
    #[default]
    Table,
    /// One array of objects
    Json,
}

/// Prints lines, without any control characters that users' text brought along. A closed pipe is not a failure.
pub fn say(text: impl std::fmt::Display) -> Result<()> {
    let lines: Vec<String> = text.to_string().split('\n').map(|line| one_line(line).trim_end().to_owned()).collect();
    match writeln!(io::stdout(), "{}", lines.join("\n")) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot write the output"),
        _ => Ok(()),
    }
}

/// Control characters are escaped in JSON, so `say` changes nothing in it.
pub fn say_json(value: &impl serde::Serialize) -> Result<()> {
    say(serde_json::to_string(value)?)
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|error| error.kind() == ErrorKind::BrokenPipe)
}

/// A share from 0 to 1, rounded down so that only all of it reads as 100%.
pub fn percent(share: Option<f64>) -> String {
    share.map_or("-".to_owned(), |share| format!("{:.1}%", (share * 1000.0 + 1e-6).floor() / 10.0))
}
