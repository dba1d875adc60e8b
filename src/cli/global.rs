//! The options that every command takes, and the settings and the data folder that they lead to.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use super::restart;
use crate::config::{Config, Invalid};
use crate::engine::Reader;
use crate::gate::Refusal;
use crate::lake::Lake;
use crate::state::{self, State};
use crate::text::quoted;
use crate::values::time::Time;

pub const DEFAULT_CONFIG: &str = "gpuledger.toml";

#[derive(Args, Clone)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The settings file [default: gpuledger.toml]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The folder of the ledger [default: gpuledger-data, beside the settings]
    #[arg(long, global = true, value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// Use this as the clock, such as 2026-03-01T06:00:00Z
    #[arg(long, global = true, value_name = "TIME")]
    pub as_of: Option<Time>,
    /// Leave out progress and the run's summary
    #[arg(long, short, global = true)]
    pub quiet: bool,
    /// Also log each step, with its time
    #[arg(long, short, global = true, conflicts_with = "quiet")]
    pub verbose: bool,
    /// How progress, warnings and errors are written to standard error
    #[arg(long, global = true, value_enum, default_value_t, value_name = "FORMAT")]
    pub log_format: LogFormat,
    /// In a server's worker, the teams that the caller is limited to.
    #[arg(skip)]
    pub teams: Option<Vec<String>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    #[default]
    Plain,
    /// One object for each line
    Json,
}

impl Global {
    pub fn as_of(&self) -> Time {
        self.as_of.unwrap_or_else(Time::now)
    }

    /// Refuses a clock in the future, for a command whose effects would outlast it.
    pub fn ensure_present(&self) -> Result<()> {
        let as_of = self.as_of();
        ensure!(
            !as_of.is_in_the_future(),
            Invalid(format!(
                "--as-of is {as_of}, which is in the future, and this command records what it does; correct the date, \
                 or leave it out"
            ))
        );
        Ok(())
    }

    pub fn config_path(&self) -> &Path {
        self.config.as_deref().unwrap_or(Path::new(DEFAULT_CONFIG))
    }

    pub fn data_dir(&self, config: &Config) -> PathBuf {
        self.data_dir.clone().unwrap_or_else(|| config.data_dir())
    }

    /// Reads the settings, and holds the process to their limits.
    pub fn load_config(&self, needed: impl Fn(&str) -> bool) -> Result<Config> {
        self.load_config_within(None, needed)
    }

    /// As `load_config`, for a command that has its own default for `memory_limit`.
    pub fn load_config_within(&self, memory_bytes: Option<usize>, needed: impl Fn(&str) -> bool) -> Result<Config> {
        let config = Config::load(self.config_path(), needed)?;
        let mut limits = config.limits();
        limits.memory_bytes = limits.memory_bytes.or(memory_bytes);
        // Settings from a pipe could not be read a second time.
        if limits.memory_bytes.is_some() && self.config_path().is_file() {
            restart::with_thrifty_allocator();
        }
        crate::system::resources::set(limits);
        Ok(config)
    }

    /// The settings, for a command that reads only the published tables. With `--data-dir` there need be none.
    pub fn config_for_reading(&self) -> Result<Config> {
        if self.config.is_none() && self.data_dir.is_some() && !self.config_path().exists() {
            return Ok(Config::default());
        }
        self.load_config(|_| false)
    }

    /// As `config_for_reading`, but the teams' settings may not be left out.
    pub fn config_with_teams(&self) -> Result<Config> {
        self.config_if_any(|section| section == "teams")
    }

    /// For a command that also works with no settings at all.
    pub fn config_if_any(&self, needed: impl Fn(&str) -> bool) -> Result<Config> {
        if self.config.is_none() && !self.config_path().exists() {
            Ok(Config::default())
        } else {
            self.load_config(needed)
        }
    }

    /// As `config_for_reading`, without holding the process to its limits.
    pub fn settings_file_if_any(&self) -> Result<Config> {
        self.config.as_deref().map_or_else(|| Ok(Config::default()), |path| Config::load(path, |_| false))
    }

    /// Shows what the caller may see.
    pub fn reader<'a>(&self, lake: &'a Lake, state: &'a State) -> Result<Reader<'a>> {
        let reader = Reader::open(lake, state)?;
        if self.teams.is_some() { reader.for_teams(self.teams.clone()) } else { Ok(reader) }
    }

    /// A team that the caller may not see must not pass for one without cost. `None` stands for the company.
    pub fn ensure_sees(&self, config: &Config, team: Option<&str>) -> Result<()> {
        let is_seen = |own: &Vec<String>| team.is_some_and(|team| own.contains(&config.team_named(team)));
        let whose = team.map_or("the company's figures".to_owned(), |team| format!("the team {}", quoted(team)));
        ensure!(self.teams.as_ref().is_none_or(is_seen), Refusal::NotAllowed(format!("you have no access to {whose}")));
        Ok(())
    }

    /// Opens the data folder to read it, without making one.
    pub fn open_published(&self, config: &Config) -> Result<(Lake, State)> {
        self.open_existing(config, false)
    }

    /// Opens the data folder without making one. Only a command that `changes` it upgrades an older format, so that
    /// reading a backup leaves it usable by the release that wrote it.
    pub fn open_existing(&self, config: &Config, changes: bool) -> Result<(Lake, State)> {
        let folder = self.data_dir(config);
        ensure!(has_ledger(&folder), "{} holds no ledger yet; make one with `gpuledger run`", folder.display());
        let state = if changes { State::open(&folder)? } else { State::open_to_read(&folder)? };
        Ok((Lake::open(&folder)?.with(&config.lake), state))
    }
}

pub fn has_ledger(data_dir: &Path) -> bool {
    data_dir.join(state::FILE_NAME).exists() || Lake::is_in(data_dir)
}

/// For a command that writes. It makes the data folder, or upgrades its format.
pub fn open(data_dir: &Path, config: &Config) -> Result<(Lake, State)> {
    let state = State::open(data_dir)?;
    Ok((Lake::open(data_dir)?.with(&config.lake), state))
}

/// For a command that only reads, and needs no ledger. Without one, it gets an empty one in the folder `throwaway`.
pub fn open_to_read(data_dir: &Path, config: &Config, throwaway: &Path) -> Result<(Lake, State)> {
    if !has_ledger(data_dir) {
        return Ok((Lake::open(throwaway)?, State::in_memory()?));
    }
    let state = State::open_to_read(data_dir)?;
    Ok((Lake::open(data_dir)?.with(&config.lake), state))
}
