//! The one async runtime. The program is written as blocking code, and enters it where a library needs it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::runtime::{Builder, Runtime};

/// Query plans are deep trees that are walked recursively.
pub const STACK_BYTES: usize = 16 << 20;

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

#[expect(clippy::expect_used, reason = "a process that cannot start threads can do nothing else")]
pub fn block_on<F: Future>(work: F) -> F::Output {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    let runtime = RUNTIME.get_or_init(|| {
        // An error means that a provider is already installed.
        #[expect(
            deprecated,
            reason = "the other provider adds post-quantum key exchange, at the price of a large C build"
        )]
        rustls::crypto::ring::default_provider().install_default().ok();
        Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build().expect("threads")
    });
    runtime.block_on(Box::pin(work))
}

/// Maps `items` on several threads, keeping their order.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], threads: usize, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        turns.map_while(|at| Some((at, work(items.get(at)?)))).collect::<Vec<_>>()
    };
    let mut results: Vec<(usize, R)> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads.min(items.len())).map(|_| scope.spawn(worker)).collect();
        let finished = workers.into_iter().map(std::thread::ScopedJoinHandle::join);
        finished.flat_map(|done| done.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    });
    results.sort_by_key(|(at, _)| *at);
    results.into_iter().map(|(_, result)| result).collect()
}
