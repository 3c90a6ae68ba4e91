//! The process's one async runtime, and the only ways between it and threads that block.

use std::{num::NonZero, sync::LazyLock, thread};

use tokio::{
    runtime::{Builder, Runtime},
    task::JoinHandle,
};

const MAX_THREADS: usize = 8;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    // Few threads are best, because they only move bytes and wake each other for every request. Modules and
    // rendering run on other threads.
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let threads = (cores / 2).clamp(1, MAX_THREADS);
    let runtime = Builder::new_multi_thread()
        .worker_threads(threads)
        .enable_all()
        .build();
    runtime.expect("the system lets a process start threads")
});

/// Blocks until the future completes. It panics if it is called from async code.
pub fn wait<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

/// Starts a task in the background, from either side.
pub fn spawn<T: Send + 'static>(task: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    RUNTIME.spawn(task)
}

/// Starts work that may block, for async code to await.
pub fn on_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    RUNTIME.spawn_blocking(work)
}
