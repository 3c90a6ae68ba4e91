//! Work spread over all cores.

use std::sync::LazyLock;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};

/// Fewer than this are done before anyone could read a progress bar.
const SHOW_PROGRESS_FROM: usize = 200;

/// Left to itself, rayon hands out batches so long that one thread ends well after the others.
const LONGEST_BATCH: usize = 4;

/// With stacks as deep as the main thread's.
static POOL: LazyLock<ThreadPool> = LazyLock::new(|| {
    ThreadPoolBuilder::new()
        .stack_size(8 << 20)
        .build()
        .expect("the system lets a process start threads")
});

/// Results keep the order of `items`. With a label, a long run shows its progress if stderr is a terminal.
pub(crate) fn map<I, T: Send>(
    items: I,
    label: Option<&'static str>,
    work: impl Fn(I::Item) -> T + Sync,
) -> Vec<T>
where
    I: IntoParallelIterator<Iter: IndexedParallelIterator> + Send,
{
    let items = items.into_par_iter();
    let bar = match label.filter(|_| items.len() >= SHOW_PROGRESS_FROM) {
        None => ProgressBar::hidden(),
        Some(label) => {
            let style = ProgressStyle::with_template("{msg} {bar:30} {pos}/{len}")
                .expect("the template is valid");
            ProgressBar::new(items.len() as u64)
                .with_style(style)
                .with_message(label)
                .with_finish(ProgressFinish::AndClear)
        }
    };
    POOL.install(|| {
        items
            .with_max_len(LONGEST_BATCH)
            .map(&work)
            .inspect(|_| bar.inc(1))
            .collect()
    })
}

pub(crate) fn join<A: Send, B: Send>(
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    POOL.join(a, b)
}
