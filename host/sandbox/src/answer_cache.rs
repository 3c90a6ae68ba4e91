//! Answers that modules gave lately. Cluster API sends the same request on every reconciliation, and the same code,
//! limits and input can only give the same answer.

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

use crate::{answer::Answer, error::Fault, limits::Limits, outcome::Outcome, world::types};

/// About what the key and the cache's own records take.
const ENTRY_OVERHEAD_BYTES: usize = 512;
/// About what a string takes besides its bytes. A module can return very many short ones.
const STRING_OVERHEAD_BYTES: usize = 48;
/// BLAKE3 hashes this much at once several times faster than it hashes small pieces.
const HASH_BUFFER_BYTES: usize = 64 << 10;

/// One of a module's exports, and all that it is given.
#[derive(Hash)]
pub(crate) enum Input<'a> {
    Describe(&'a types::Settings),
    Generate(&'a types::Request),
    Validate(&'a types::Request),
}

/// A hash stands in for the input, which is far larger than its answer.
type Key = [u8; 32];

pub struct AnswerCache {
    capacity_bytes: u64,
    entries: Cache<Key, Entry>,
    hits: AtomicU64,
}

#[derive(Clone)]
struct Entry {
    /// A `Result<Outcome<T>, Fault>`, where the kind of input decides `T`.
    result: Arc<dyn Any + Send + Sync>,
    bytes: u32,
}

impl AnswerCache {
    pub(crate) fn new(capacity_bytes: u64) -> Self {
        let entries = Cache::builder()
            .max_capacity(capacity_bytes)
            .weigher(|_, entry: &Entry| entry.bytes)
            .eviction_policy(EvictionPolicy::lru())
            .build();
        Self {
            capacity_bytes,
            entries,
            hits: AtomicU64::new(0),
        }
    }

    /// How many calls to generate or validate ran no module.
    pub fn hits(&self) -> u64 {
        self.hits.load(Ordering::Relaxed)
    }

    pub fn bytes(&self) -> u64 {
        self.entries.weighted_size()
    }

    /// Callers with the same input do not wait for each other, because each has a deadline of its own.
    pub(crate) fn get_or_call<T: Answer>(
        &self,
        digest: &str,
        limits: &Limits,
        input: Input<'_>,
        call: impl FnOnce() -> Result<Outcome<T>, Fault>,
    ) -> Result<Outcome<T>, Fault> {
        let key = key_of((digest, limits, &input));
        if let Some(entry) = self.entries.get(&key)
            && let Some(result) = entry.result.downcast_ref::<Result<Outcome<T>, Fault>>()
        {
            // Every call starts by asking for the description, so counting that would count the call twice.
            if !matches!(input, Input::Describe(_)) {
                self.hits.fetch_add(1, Ordering::Relaxed);
            }
            return result.clone();
        }
        let result = call();
        self.keep(key, &result);
        result
    }

    fn keep<T: Answer>(&self, key: Key, result: &Result<Outcome<T>, Fault>) {
        let bytes = match result {
            Ok(outcome) => bytes_of(outcome),
            Err(fault) if fault.follows_from_input() => fault.bytes(),
            Err(_) => return,
        };
        let Ok(bytes) = u32::try_from(ENTRY_OVERHEAD_BYTES + bytes) else {
            return;
        };
        if u64::from(bytes) > self.capacity_bytes {
            return;
        }
        let result = Arc::new(result.clone());
        self.entries.insert(key, Entry { result, bytes });
        // moka evicts lazily, and a few large answers could pass the capacity many times over before it does.
        self.entries.run_pending_tasks();
    }
}

fn bytes_of<T: Answer>(outcome: &Outcome<T>) -> usize {
    let mut bytes = outcome.log.len();
    for text in outcome.value.texts() {
        bytes += STRING_OVERHEAD_BYTES + text.len();
    }
    bytes
}

/// `Hash` marks where strings and lists end, so different values feed the hasher different bytes.
fn key_of(value: impl Hash) -> Key {
    let buffer = BufWriter::with_capacity(HASH_BUFFER_BYTES, blake3::Hasher::new());
    let mut hasher = Blake3Hasher(buffer);
    value.hash(&mut hasher);
    let blake3 = hasher.0.into_inner().expect("hashing cannot fail");
    blake3.finalize().into()
}

/// Lets a derived `Hash` feed BLAKE3. The usual 64 bits would let two inputs share an answer.
struct Blake3Hasher(BufWriter<blake3::Hasher>);

impl Hasher for Blake3Hasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0.write_all(bytes).expect("hashing cannot fail");
    }

    fn finish(&self) -> u64 {
        unreachable!("the whole digest is read instead")
    }
}
