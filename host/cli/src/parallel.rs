//! Work spread over all cores.

use std::sync::LazyLock;

use capi_sandbox::Runaways;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};

/// Fewer items than this are finished before anyone could read a progress bar.
const SHOW_PROGRESS_FROM: usize = 200;

/// Left to itself, rayon hands out batches so long that one thread ends well after the others.
const LONGEST_BATCH: usize = 4;

/// The threads get stacks as deep as the main thread's, so that deeply nested input works on any of them.
static POOL: LazyLock<ThreadPool> = LazyLock::new(|| {
    ThreadPoolBuilder::new()
        .stack_size(8 << 20)
        .build()
        .expect("the system lets a process start threads")
});

/// Results keep the order of `items`. With a label, a long run shows its progress if stderr is a terminal.
///
/// A module that loops is soon given up on. `work` then runs a second time on each item.
pub(crate) fn map<I, T: Send>(
    items: I,
    label: Option<&'static str>,
    work: impl Fn(I::Item) -> T + Sync,
) -> Vec<T>
where
    I: IntoIterator<Item: Clone + Send>,
{
    let items = Vec::from_iter(items);
    let bar = progress_bar(label, items.len());
    let runaways = Runaways::default();
    let results = map_owned(items.clone(), |item| {
        let result = runaways.count_during(|| work(item));
        bar.inc(1);
        result
    });
    if !runaways.has_given_up() {
        return results;
    }

    // Chance decided which Clusters got their calls before the module was given up on. Going through them again in
    // order gives the same output on every run.
    drop(results);
    let runaways = Runaways::default();
    runaways.count_during(|| items.into_iter().map(work).collect())
}

/// For work that calls no module.
pub(crate) fn map_owned<I: Send, T: Send>(items: Vec<I>, work: impl Fn(I) -> T + Sync) -> Vec<T> {
    POOL.install(|| {
        items
            .into_par_iter()
            .with_max_len(LONGEST_BATCH)
            .map(&work)
            .collect()
    })
}

fn progress_bar(label: Option<&'static str>, length: usize) -> ProgressBar {
    let label = match label {
        Some(label) if length >= SHOW_PROGRESS_FROM => label,
        _ => return ProgressBar::hidden(),
    };
    let style =
        ProgressStyle::with_template("{msg} {bar:30} {pos}/{len}").expect("the template is valid");
    ProgressBar::new(length as u64)
        .with_style(style)
        .with_message(label)
        .with_finish(ProgressFinish::AndClear)
}

/// For work that spreads itself over the threads of the pool that it runs in.
pub(crate) fn on_all_cores<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    POOL.install(work)
}

pub(crate) fn join<A: Send, B: Send>(
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    POOL.join(a, b)
}
