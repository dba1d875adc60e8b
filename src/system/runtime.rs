//! The one async runtime. The program is written as blocking code, and enters it where a library needs it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock, PoisonError};

use anyhow::Result;
use tokio::runtime::{Builder, Runtime};

use crate::system::resources;

/// Query plans are deep trees that are walked recursively.
pub const STACK_BYTES: usize = 16 << 20;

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
        let mut builder = Builder::new_multi_thread();
        builder
            .worker_threads(resources::threads())
            .enable_all()
            .thread_stack_size(STACK_BYTES)
            .build()
            .expect("threads")
    });
    runtime.block_on(Box::pin(work))
}

/// Maps `items` on several threads, keeping their order.
pub fn in_parallel<I, R: Send>(items: I, threads: usize, work: impl Fn(I::Item) -> R + Sync) -> Vec<R>
where
    I: IntoIterator<IntoIter: ExactSizeIterator + Send>,
{
    let items = items.into_iter();
    share_out(threads.min(items.len()), items, work, || ())
}

/// As `in_parallel`, for items that only this thread can make. Other threads work on the first items while it makes the rest.
pub fn in_parallel_as_made<T: Send, R: Send>(
    items: impl Iterator<Item = T>,
    threads: usize,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let (sender, made) = std::sync::mpsc::channel();
    // The closure drops the sender when it is done, which tells the other threads that no more items will come.
    share_out(threads, made.into_iter(), work, move || items.for_each(|item| drop(sender.send(item))))
}

/// This thread is one of the `threads`, and does `first` before it takes any item.
fn share_out<T, R: Send>(
    threads: usize,
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(T) -> R + Sync,
    first: impl FnOnce(),
) -> Vec<R> {
    let queue = Mutex::new(items.enumerate());
    let worker = || {
        let turns = std::iter::from_fn(|| queue.lock().unwrap_or_else(PoisonError::into_inner).next());
        turns.map(|(at, item)| (at, work(item))).collect::<Vec<_>>()
    };
    let mut results: Vec<(usize, R)> = std::thread::scope(|scope| {
        let spawn = |_| std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, worker).ok();
        let others: Vec<_> = (1..threads).filter_map(spawn).collect();
        first();
        let mut results = worker();
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(at, _)| *at);
    results.into_iter().map(|(_, result)| result).collect()
}

/// As `in_parallel`, but nothing more is begun after a failure.
pub fn try_in_parallel<I, R: Send>(
    items: I,
    threads: usize,
    work: impl Fn(I::Item) -> Result<R> + Sync,
) -> Result<Vec<R>>
where
    I: IntoIterator<IntoIter: ExactSizeIterator + Send>,
{
    let has_failed = AtomicBool::new(false);
    let attempt =
        |item| (!has_failed.load(Relaxed)).then(|| work(item).inspect_err(|_| has_failed.store(true, Relaxed)));
    in_parallel(items, threads, attempt).into_iter().flatten().collect()
}
