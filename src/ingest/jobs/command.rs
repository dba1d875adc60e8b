//! Running `sacct` with the flags that attribution needs.

use std::io::{Read, Seek};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::Attempt;
use crate::config::JobSource;
use crate::ingest::changed::Reading;
use crate::ingest::stream::Text;
use crate::runtime::block_on;
use crate::state::Skipped;
use crate::text::one_line;
use crate::time::{DAY, Time};

/// The job's name comes last, where a delimiter inside it shifts nothing.
const FIELDS: &str = "Cluster,JobID,JobIDRaw,User,Account,Partition,State,Submit,Start,End,ElapsedRaw,NodeList,AllocTRES,ExitCode,JobName";
const TIME_LIMIT: Duration = Duration::from_mins(30);

/// The program alone, since its arguments may hold a secret, and a mark that tells two uses of it apart.
pub fn name(source: &JobSource) -> String {
    let mark = &crate::digest::Digest::of(&source.command).fingerprint()[..6];
    format!("the command {} ({mark})", source.command.first().map_or("", String::as_str))
}

pub fn read(
    source: &JobSource,
    from: Time,
    until: Time,
    attempts: &mut Vec<Attempt>,
    skipped: &mut Skipped,
) -> Result<()> {
    let mut run = || {
        let (program, words) = source.command.split_first().context("it is empty")?;
        let (mut output, mut errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let local = |time: Time| time.utc().format("%Y-%m-%dT%H:%M:%S").to_string();
        let mut command = tokio::process::Command::new(program);
        // Without --duplicates only a job's last attempt shows. The window ends a day late in case sacct, behind
        // ssh, reads it in another zone.
        command.args(words).args(["--allusers", "--allocations", "--duplicates", "--parsable2"]);
        command.args(["--starttime", &local(from), "--endtime", &local(until + DAY), "--format", FIELDS]);
        command.env("TZ", "UTC").env("SLURM_TIME_FORMAT", "%s").kill_on_drop(true);
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(errors.try_clone()?);
        let status = block_on(async { tokio::time::timeout(TIME_LIMIT, command.status()).await })
            .context("it did not finish in 30 minutes")?
            .context("it did not start; check the source's command")?;
        let mut complaint = Vec::new();
        errors.rewind()?;
        errors.take(500).read_to_end(&mut complaint)?;
        ensure!(status.success(), "it ended with {status}: {}", one_line(&String::from_utf8_lossy(&complaint)).trim());
        output.rewind()?;
        super::read(
            Text::new(program, output)?,
            &Reading::new(source.dates(), source.cluster.as_ref()),
            attempts,
            skipped,
        )
    };
    run().with_context(|| format!("cannot read jobs from {}", name(source)))
}
