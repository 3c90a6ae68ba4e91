//! Answers that modules gave lately. Cluster API asks the same question on every reconcile, and the same code, limits
//! and input can only give the same answer.

use std::{
    any::Any,
    hash::{Hash, Hasher},
    io::{BufWriter, Write},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use lru::LruCache;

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
    capacity_bytes: usize,
    kept: Mutex<Kept>,
}

struct Kept {
    entries: LruCache<[u8; 32], Entry>,
    bytes: usize,
    hits: u64,
}

struct Entry {
    /// A `Result<Outcome<T>, Fault>`, where the question decides `T`.
    result: Arc<dyn Any + Send + Sync>,
    bytes: usize,
}

impl AnswerCache {
    pub(crate) fn new(bytes: u64) -> Self {
        let kept = Kept {
            entries: LruCache::unbounded(),
            bytes: 0,
            hits: 0,
        };
        Self {
            capacity_bytes: usize::try_from(bytes).unwrap_or(usize::MAX),
            kept: Mutex::new(kept),
        }
    }

    /// How many calls to generate or validate ran no module.
    pub fn hits(&self) -> u64 {
        self.kept().hits
    }

    pub fn bytes(&self) -> u64 {
        self.kept().bytes as u64
    }

    pub(crate) fn get_or_call<T: Answer>(
        &self,
        digest: &str,
        limits: &Limits,
        question: Question<'_>,
        call: impl FnOnce() -> Result<Outcome<T>, Fault>,
    ) -> Result<Outcome<T>, Fault> {
        let key = fingerprint((digest, limits, &question));
        let known = self
            .kept()
            .entries
            .get(&key)
            .map(|entry| entry.result.clone());
        if let Some(known) = known.and_then(|result| result.downcast_ref().cloned()) {
            // Every call starts by asking for the description, which would count it twice.
            self.kept().hits += u64::from(!matches!(question, Question::Describe(_)));
            return known;
        }
        let result = call();
        let bytes = match &result {
            Ok(outcome) => {
                outcome
                    .value
                    .texts()
                    .map(|text| TEXT_BYTES + text.len())
                    .sum::<usize>()
                    + outcome.log.len()
            }
            Err(fault) if fault.follows_from_input() => fault.bytes(),
            Err(_) => return result,
        };
        self.keep(
            key,
            Entry {
                result: Arc::new(result.clone()),
                bytes: ENTRY_BYTES + bytes,
            },
        );
        result
    }

    fn keep(&self, key: [u8; 32], entry: Entry) {
        if entry.bytes > self.capacity_bytes {
            return;
        }
        let Kept { entries, bytes, .. } = &mut *self.kept();
        *bytes += entry.bytes;
        *bytes -= entries.put(key, entry).map_or(0, |same| same.bytes);
        while *bytes > self.capacity_bytes {
            *bytes -= entries
                .pop_lru()
                .expect("the bytes are those of entries")
                .1
                .bytes;
        }
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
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
    feed.0
        .into_inner()
        .expect("a hash takes any write")
        .finalize()
        .into()
}
