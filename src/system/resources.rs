//! The threads and the memory that the process may use, and how the memory is shared out.

use std::sync::{LazyLock, OnceLock};

pub const DEFAULT_MEMORY_BYTES: usize = 2 << 30;
pub const LEAST_MEMORY_BYTES: usize = 128 << 20;
/// More files than this at once only contend for the disk.
const MOST_READERS: usize = 8;

#[derive(Clone, Copy, Default)]
pub struct Limits {
    pub threads: Option<usize>,
    pub memory_bytes: Option<usize>,
}

static LIMITS: OnceLock<Limits> = OnceLock::new();

/// Takes effect only before any work has started.
pub fn set(limits: Limits) {
    LIMITS.get_or_init(|| limits);
}

fn limits() -> Limits {
    LIMITS.get().copied().unwrap_or_default()
}

pub fn threads() -> usize {
    // Asking reads several files, and readers ask for each row.
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    limits().threads.unwrap_or(*CORES)
}

/// How many files are read at once.
pub fn readers() -> usize {
    threads().min(MOST_READERS)
}

pub fn memory_bytes() -> usize {
    limits().memory_bytes.unwrap_or(DEFAULT_MEMORY_BYTES)
}

// Ingest and SQL never run together. What the shares leave is for buffers that nobody counts, and for the allocator.

/// What one file's reader may hold before it writes to disk.
pub fn bytes_for_each_reader() -> usize {
    memory_bytes() / 4 / readers().max(4)
}

/// What a query's joins, sorts and groupings may hold before they spill.
pub fn bytes_for_a_query() -> usize {
    memory_bytes() / 2
}

/// What the computed models may take together before the next one goes to disk.
pub fn bytes_for_models() -> usize {
    memory_bytes() / 4
}

/// What the answers that are kept for later pages may take together.
pub fn bytes_for_kept_answers() -> usize {
    memory_bytes() / 32
}

/// How many rows of a table a report holds for all its queries. With more, each query reads the table itself.
pub fn rows_for_a_report() -> usize {
    bytes_for_kept_answers() / 512
}

/// How many models are computed at the same time. Each has buffers that nobody counts, so each needs a gibibyte of the limit.
pub fn models_at_once() -> usize {
    (memory_bytes() >> 30).clamp(1, threads())
}

/// About how many rows a model that is computed in slices takes at a time.
pub fn rows_at_once() -> usize {
    bytes_for_a_query() / 2048
}

/// Larger batches are faster, and each step of a query holds some that nobody counts.
pub fn batch_rows() -> usize {
    (memory_bytes() / threads().max(2) / 32_768).clamp(2048, 32_768)
}
