//! Running `sacct` with the flags that attribution needs, directly or behind a wrapper such as `ssh`.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use chrono_tz::Tz;
use tokio::time::error::Elapsed;

use super::{Attempt, formats};
use crate::config::JobSource;
use crate::ingest::changed::ReadOptions;
use crate::ingest::stream::Text;
use crate::state::Skipped;
use crate::system::command::{self, Finished, start_of};
use crate::text::{counted, one_line, quoted, shortened};
use crate::values::time::{DAY, HOUR, Time};

/// The job's name comes last, where a delimiter inside it shifts nothing.
const FIELDS: &str = "Cluster,JobID,JobIDRaw,User,Account,Partition,State,Submit,Start,End,ElapsedRaw,Suspended,NodeList,AllocTRES,ExitCode,WCKey,Comment,JobName";
const TIME_LIMIT: Duration = Duration::from_mins(30);
const SETTINGS_TIME_LIMIT: Duration = Duration::from_mins(1);
/// What sacct says of a span longer than `MaxQueryTimeRange`. Some releases then exit with 0.
const TOO_WIDE: &str = "too wide of a date range";
const SHORTEST_SPAN: i64 = HOUR / 2;
const PRIVATE_DATA_FIX: &str = "run it as a Slurm operator (`sacctmgr modify user NAME set adminlevel=operator`)";

/// The program alone, since its arguments may hold a secret, and a mark that tells two uses of it apart.
pub fn name(source: &JobSource) -> String {
    let mark = &crate::values::digest::Digest::of(&source.command).fingerprint()[..6];
    format!("the command {} ({mark})", source.command.first().map_or("", String::as_str))
}

/// Reads the span, in parts if Slurm limits a query's length. A job can be in several parts.
pub fn read(
    source: &JobSource,
    from: Time,
    until: Time,
    attempts: &mut Vec<Attempt>,
    skipped: &mut Skipped,
) -> Result<()> {
    let mut run = || {
        let mut sacct = Sacct::new(source);
        // The span ends a day late in case sacct, behind a wrapper, reads it in another zone.
        let (mut start, mut length) = (from, until + DAY - from);
        while start <= until {
            let end = (start + length).min(until + DAY);
            if let Some(output) = sacct.list(start, end)? {
                let options = ReadOptions::new(source.dates(), source.cluster.as_ref(), source.encoding);
                formats::read(Text::new("its output", output, Some(options.encoding()))?, &options, attempts, skipped)?;
                start = end;
            } else {
                ensure!(length > SHORTEST_SPAN, "Slurm refuses even half an hour of jobs; raise its MaxQueryTimeRange");
                length /= 2;
            }
        }
        attempts.sort();
        attempts.dedup();
        Ok(())
    };
    run().with_context(|| format!("cannot read jobs from {}", name(source)))
}

/// With `PrivateData=jobs`, sacct lists only the caller's own jobs and reports no error. `attempts` are those of the
/// whole backfill.
pub fn ensure_all_users_show(source: &JobSource, attempts: &[Attempt]) -> Result<()> {
    let days = counted(source.backfill_days(), "day");
    ensure!(
        !attempts.is_empty(),
        "it lists no job in {days}; if the cluster has run any, PrivateData=jobs hides them, so {PRIVATE_DATA_FIX}"
    );
    ensure!(
        has_several_users(attempts) || !Sacct::new(source).hides_jobs(),
        "it lists only the jobs of {} in {days}, and PrivateData=jobs hides those of others; {PRIVATE_DATA_FIX}",
        quoted(&attempts[0].user)
    );
    Ok(())
}

/// Says what the command lists. Stores nothing.
pub fn probe(source: &JobSource, now: Time) -> Result<String> {
    let list = |days: i64| {
        let mut attempts = Vec::new();
        read(source, now - days * DAY, now, &mut attempts, &mut Skipped::default()).map(|()| attempts)
    };
    let recent = list(1)?;
    if !has_several_users(&recent) {
        ensure_all_users_show(source, &list(source.backfill_days())?)?;
    }
    Ok(format!("{} in the last day", counted(recent.len(), "job attempt")))
}

fn has_several_users(attempts: &[Attempt]) -> bool {
    attempts.iter().map(|attempt| &attempt.user).collect::<BTreeSet<_>>().len() > 1
}

struct Sacct<'a> {
    source: &'a JobSource,
    /// Where the word that names sacct is in the command.
    position: Option<usize>,
    /// Wrappers such as ssh, sudo and `kubectl exec` drop the environment, so `env` sets it on their other side.
    uses_env: bool,
    /// The zone that sacct is told to use, so that its times are right whether or not `TZ` reaches it.
    zone: Tz,
}

impl<'a> Sacct<'a> {
    fn new(source: &'a JobSource) -> Self {
        let is_sacct = |word: &String| Path::new(word).file_name().is_some_and(|name| name == "sacct");
        let position = source.command.iter().rposition(|word| is_sacct(word) && !word.contains(' '));
        let zone = source.dates().zone.unwrap_or(Tz::UTC);
        Self { source, position, uses_env: position.is_some_and(|position| position > 0), zone }
    }

    /// sacct's output, or `None` if the span is too long for it.
    fn list(&mut self, from: Time, until: Time) -> Result<Option<File>> {
        let mut listed = self.try_list(from, until);
        // A rule in sudoers or authorized_keys may allow sacct, but not env.
        if self.uses_env && listed.as_ref().is_err_and(|error| !error.is::<Elapsed>()) {
            self.uses_env = false;
            listed = self.try_list(from, until);
        }
        let Some(mut output) = listed? else { return Ok(None) };
        output.rewind()?;
        if let Some(time) = first_zoneless_time(&output)?.filter(|_| self.source.dates().zone.is_none()) {
            let problem = format!(
                "SLURM_TIME_FORMAT did not reach sacct, which gave the time {} without a zone; end the command with \
                 the word sacct and allow `env` before it, or set this source's timezone to the cluster's",
                quoted(&time)
            );
            // With no wrapper in between, it was given TZ=UTC.
            ensure!(self.position == Some(0), problem);
            tracing::warn!("{}: {problem}. Its times are read as UTC", name(self.source));
        }
        output.rewind()?;
        Ok(Some(output))
    }

    fn try_list(&self, from: Time, until: Time) -> Result<Option<File>> {
        let local = |time: Time| time.utc().with_timezone(&self.zone).format("%Y-%m-%dT%H:%M:%S").to_string();
        let mut words = self.source.command.clone();
        if let Some(position) = self.position.filter(|_| self.uses_env) {
            let settings = self.variables().map(|(name, value)| format!("{name}={value}"));
            words.splice(position..position, ["env".to_owned()].into_iter().chain(settings));
        }
        // Without --duplicates only a job's last attempt shows.
        words.extend(["--allusers", "--allocations", "--duplicates", "--parsable2"].map(str::to_owned));
        words.extend(["--starttime", &local(from), "--endtime", &local(until), "--format", FIELDS].map(str::to_owned));
        let Finished { status, mut output, errors } = self.run(&words, TIME_LIMIT)?;
        if errors.to_lowercase().contains(TOO_WIDE) {
            return Ok(None);
        }
        // A login banner may come before the error.
        let reported = errors.find("sacct: error");
        let complaint = shortened(one_line(&errors[reported.unwrap_or(0)..]).trim(), 500);
        ensure!(status.success(), "it ended with {status}: {complaint}");
        output.rewind()?;
        if reported.is_some() && BufReader::new(&output).split(b'\n').nth(1).is_none() {
            bail!("it listed nothing, and said: {complaint}");
        }
        Ok(Some(output))
    }

    /// Whether the accounting database's settings say so. It is false if `sacctmgr` cannot be asked.
    fn hides_jobs(&self) -> bool {
        let ask = || {
            let mut words = self.source.command[..=self.position?].to_vec();
            words.last_mut()?.push_str("mgr");
            words.extend(["show", "config"].map(str::to_owned));
            let mut output = self.run(&words, SETTINGS_TIME_LIMIT).ok()?.output;
            start_of(&mut output).ok()
        };
        ask().is_some_and(|settings| {
            settings.lines().any(|line| line.starts_with("PrivateData") && line.to_lowercase().contains("jobs"))
        })
    }

    fn variables(&self) -> [(&str, &str); 2] {
        [("TZ", self.zone.name()), ("SLURM_TIME_FORMAT", "%s")]
    }

    fn run(&self, words: &[String], time_limit: Duration) -> Result<Finished> {
        command::run(words, &self.variables(), time_limit)
    }
}

/// The first job's start, unless it is in epoch seconds.
fn first_zoneless_time(output: &File) -> Result<Option<String>> {
    let mut column = None;
    for line in BufReader::new(output).split(b'\n') {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        let mut cells = line.trim_end().split('|');
        let Some(column) = column else {
            column = cells.position(|cell| cell == "Start");
            continue;
        };
        // A job that never started has a word here.
        if let Some(start) = cells.nth(column).filter(|start| start.contains(|letter: char| letter.is_ascii_digit())) {
            return Ok(start.parse::<u64>().is_err().then(|| start.to_owned()));
        }
    }
    Ok(None)
}
