//! `gpuledger backup` and `gpuledger restore`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use super::output::say;
use super::{Exit, Global, has_ledger};
use crate::backup;
use crate::config::Invalid;
use crate::state::State;
use crate::text::counted;

#[derive(Args)]
pub struct Target {
    /// A folder that does not exist yet
    folder: PathBuf,
}

#[derive(Args)]
pub struct Source {
    /// What `gpuledger backup` wrote
    folder: PathBuf,
    /// Replace what the data folder holds now
    #[arg(long)]
    force: bool,
}

pub fn back_up(global: &Global, Target { folder }: &Target) -> Result<Exit> {
    let (lake, state) = global.open_published(&global.config_for_reading()?)?;
    let files = backup::back_up(&lake, &state, folder)?;
    if !global.quiet {
        say(format_args!("{} holds the database and {}, each verified.", folder.display(), counted(files, "file")))?;
    }
    Ok(Exit::Done)
}

pub fn restore(global: &Global, Source { folder, force }: &Source) -> Result<Exit> {
    let config = global.config_for_reading()?;
    let data_dir = global.data_dir(&config);
    ensure!(
        *force || !has_ledger(&data_dir),
        Invalid(format!(
            "{} holds a ledger, and would lose all that is newer than the backup; add --force, or use another --data-dir",
            data_dir.display()
        ))
    );
    let closed = || {
        let closings = State::is_in(&data_dir).then(|| State::open(&data_dir).and_then(|state| state.closings()).ok());
        closings.flatten().into_iter().flatten().map(|closing| closing.month).collect::<BTreeSet<_>>()
    };
    let closed_before = closed();
    let kept = backup::restore(folder, &data_dir, &config.lake)?;
    for month in closed_before.difference(&closed()) {
        tracing::warn!(
            "{month} was closed after the backup, and is open again; compare its statement with what was posted"
        );
    }
    say(format_args!("{} is restored.", data_dir.display()))?;
    if let Some(kept) = kept {
        say(format_args!(
            "The database that it had is now {}. A token or approval that was revoked since the backup holds again.",
            kept.display()
        ))?;
    }
    Ok(Exit::Done)
}
