//! Copying a data folder while it is in use, putting a copy back, and finding damage in either.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::config::{Invalid, LakeSettings};
use crate::lake::{Lake, RESTORE, sync_folder};
use crate::state::{FILE_NAME, State};
use crate::time::Time;

/// One line for each thing that is wrong, with its fix, and how many files were read.
pub fn damage(lake: &Lake, state: &State) -> Result<(Vec<String>, usize)> {
    let _reading = lake.lock_for_reading()?;
    let mut files = Vec::from_iter(state.files()?.everything());
    files.sort();
    let database = state.damage()?.into_iter().map(|fault| format!("{FILE_NAME} is damaged: {fault}; {RESTORE}"));
    Ok((database.chain(lake.damage(&files)?).collect(), files.len()))
}

/// Writes a whole data folder at `target`, or nothing. Returns the number of files.
pub fn back_up(lake: &Lake, state: &State, target: &Path) -> Result<usize> {
    ensure!(!target.exists(), Invalid(format!("{} exists; give each backup a new folder", target.display())));
    let target = std::path::absolute(target)?;
    let parent = target.parent().context("the backup needs a folder of its own")?;
    fs_err::create_dir_all(parent)?;
    let draft = tempfile::Builder::new().prefix(".gpuledger-backup").tempdir_in(parent)?;
    // The lock comes first, so that no file which the copy lists can be collected.
    let _reading = lake.lock_for_reading()?;
    state.copy_to(&draft.path().join(FILE_NAME))?;
    let files = State::open(draft.path())?.files()?.everything();
    Lake::open(draft.path())?.take_from(lake, &files)?;
    fs_err::rename(draft.keep(), &target)?;
    sync_folder(parent)?;
    Ok(files.len())
}

/// Makes the data folder what the backup holds, in one step. Returns where the database that it replaced is kept.
/// Every file is then on disk, so that it works without S3. The next run moves them there, if the settings say so.
pub fn restore(backup: &Path, data_dir: &Path, settings: &LakeSettings) -> Result<Option<PathBuf>> {
    let saved = backup.join(FILE_NAME);
    // Opening an empty one would make it a database with nothing in it.
    ensure!(
        State::is_in(backup),
        Invalid(format!("{} is not a backup: its {FILE_NAME} is missing, empty or not a ledger's", backup.display()))
    );
    let (source, listed, lake) =
        (Lake::open(backup)?.with(settings), State::open(backup)?, Lake::open_to_restore(data_dir)?);
    ensure!(
        fs_err::canonicalize(backup)? != fs_err::canonicalize(data_dir)?,
        Invalid("the backup is the data folder itself; name another with --data-dir".to_owned())
    );
    let faults = listed.damage()?;
    ensure!(faults.is_empty(), "{} is damaged ({}); use an earlier backup", saved.display(), faults.join("; "));
    let writing = lake.lock_for_writing()?;
    lake.take_from(&source, &listed.files()?.everything()).context("nothing was restored")?;

    let current = data_dir.join(FILE_NAME);
    let kept = current
        .exists()
        .then(|| data_dir.join(format!("{FILE_NAME}.before-{}-{}", Time::now().seconds(), std::process::id())));
    let opened = State::is_in(data_dir).then(|| State::open(data_dir).ok()).flatten();
    let sound = opened.filter(|state| state.damage().is_ok_and(|faults| faults.is_empty()));
    if let (Some(mut state), Some(kept)) = (sound, &kept) {
        state.copy_to(kept).inspect_err(|_| _ = fs_err::remove_file(kept)).context("nothing was restored")?;
        state.replace_with(&listed)?;
    } else {
        // One that cannot be read is set aside as it is, but only once its successor is whole.
        let scratch = lake.scratch()?;
        let successor = scratch.path().join(FILE_NAME);
        listed.copy_to(&successor).context("nothing was restored")?;
        if let Some(kept) = &kept {
            fs_err::rename(&current, kept)?;
        }
        // SQLite would play the old one's journal back into the new.
        fs_err::remove_file(data_dir.join(format!("{FILE_NAME}-journal"))).ok();
        fs_err::rename(&successor, &current)?;
        sync_folder(data_dir)?;
    }
    lake.leave_s3(&writing)?;
    Ok(kept)
}
