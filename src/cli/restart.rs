//! Starting the process again with a thriftier allocator, whose settings can be given only before it starts.

/// Left alone, it keeps freed memory for a second and takes it in pieces of 2 MiB, which can double what a run holds.
pub const THRIFTY: [(&str, &str); 2] = [("MIMALLOC_PURGE_DELAY", "0"), ("MIMALLOC_ALLOW_THP", "0")];

/// Call it before any work. It returns only if that has been done already, or cannot be.
pub fn with_thrifty_allocator() {
    if let Some(program) = std::env::current_exe().ok().filter(|_| std::env::var_os(THRIFTY[0].0).is_none()) {
        use std::os::unix::process::CommandExt;
        let mut words = std::env::args_os();
        let name = words.next().unwrap_or_default();
        let error = std::process::Command::new(program).arg0(name).args(words).envs(THRIFTY).exec();
        tracing::warn!("the process may hold more than memory_limit, since it cannot start itself again: {error}");
    }
}
