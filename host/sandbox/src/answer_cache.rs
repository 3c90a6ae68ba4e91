//! Answers that modules gave lately. Cluster API asks the same question on every reconcile, and the same code, limits
//! and input can only give the same answer.

use std::{
    any::Any,
    hash::{Hash, Hasher},
    io::{BufWriter, Write},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use moka::{policy::EvictionPolicy, sync::Cache};

use crate::{Limits, Outcome, answer::Answer, error::Fault, world::types};

/// About what the key and the cache's own records take.
const ENTRY_BYTES: usize = 512;
/// About what a text takes besides its bytes. A module can return very many short ones.
const TEXT_BYTES: usize = 48;

/// An export, and all that it is given.
#[derive(Hash)]
pub(crate) enum Question<'a> {
    Describe(&'a types::Settings),
    Generate(&'a types::Request),
    Validate(&'a types::Request),
}

pub struct AnswerCache {
    entries: Cache<[u8; 32], Entry>,
    hits: AtomicU64,
}

#[derive(Clone)]
struct Entry {
    /// A `Result<Outcome<T>, Fault>`, where the question decides `T`.
    result: Arc<dyn Any + Send + Sync>,
    bytes: u32,
}

impl AnswerCache {
    pub(crate) fn new(bytes: u64) -> Self {
        let entries = Cache::builder().max_capacity(bytes).weigher(|_, entry: &Entry| entry.bytes);
        Self { entries: entries.eviction_policy(EvictionPolicy::lru()).build(), hits: AtomicU64::new(0) }
    }

    /// How many calls to generate or validate ran no module.
    pub fn hits(&self) -> u64 {
        self.hits.load(Ordering::Relaxed)
    }

    pub fn bytes(&self) -> u64 {
        self.entries.weighted_size()
    }

    pub(crate) fn get_or_call<T: Answer>(
        &self,
        digest: &str,
        limits: &Limits,
        question: Question<'_>,
        call: impl FnOnce() -> Result<Outcome<T>, Fault>,
    ) -> Result<Outcome<T>, Fault> {
        let key = fingerprint((digest, limits, &question));
        if let Some(known) = self.entries.get(&key).and_then(|entry| entry.result.downcast_ref().cloned()) {
            // Every call starts by asking for the description, which would count it twice.
            self.hits.fetch_add(u64::from(!matches!(question, Question::Describe(_))), Ordering::Relaxed);
            return known;
        }
        let result = call();
        let bytes = match &result {
            Ok(outcome) => outcome.value.texts().map(|text| TEXT_BYTES + text.len()).sum::<usize>() + outcome.log.len(),
            Err(fault) if fault.follows_from_input() => fault.bytes(),
            Err(_) => return result,
        };
        let bytes = u32::try_from(ENTRY_BYTES + bytes).unwrap_or(u32::MAX);
        self.entries.insert(key, Entry { result: Arc::new(result.clone()), bytes });
        // Left to itself, moka evicts in batches and overshoots in between.
        self.entries.run_pending_tasks();
        result
    }
}

/// Stands in for an input, which is far larger than its answer. `Hash` delimits strings and lists, so different values
/// feed it different bytes.
fn fingerprint(value: impl Hash) -> [u8; 32] {
    /// BLAKE3 hashes many kibibytes at once several times faster than one after another.
    struct Feed(BufWriter<blake3::Hasher>);

    impl Hasher for Feed {
        fn write(&mut self, bytes: &[u8]) {
            self.0.write_all(bytes).expect("a hash takes any write");
        }

        fn finish(&self) -> u64 {
            unreachable!("the whole digest is read instead")
        }
    }

    let mut feed = Feed(BufWriter::with_capacity(64 << 10, blake3::Hasher::new()));
    value.hash(&mut feed);
    feed.0.into_inner().expect("a hash takes any write").finalize().into()
}
