//! Starting the process again with other settings for the allocator, which can be given only before it starts.

/// Environment variables and their values.
pub type Allocator = [(&'static str, &'static str)];

const PURGE_DELAY: &str = "MIMALLOC_PURGE_DELAY";

/// Left alone, it keeps freed memory for a second and takes it in pieces of 2 MiB, which can double what a run holds.
pub const THRIFTY: &Allocator = &[(PURGE_DELAY, "0"), ("MIMALLOC_ALLOW_THP", "0")];
/// Keeps freed memory until the process ends. The system clears each page that it hands out again, which takes a tenth of a run.
pub const KEEPING_MEMORY: &Allocator = &[(PURGE_DELAY, "-1")];

/// Call it before any work. It returns only if the environment has set the allocator already, or with an error.
pub fn with(allocator: &Allocator) -> std::io::Result<()> {
    use std::os::unix::process::CommandExt;
    if std::env::var_os(PURGE_DELAY).is_some() {
        return Ok(());
    }
    let (program, mut words) = (std::env::current_exe()?, std::env::args_os());
    let name = words.next().unwrap_or_default();
    Err(std::process::Command::new(program).arg0(name).args(words).envs(allocator.iter().copied()).exec())
}
