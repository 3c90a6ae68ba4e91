//! A fixed amount of memory that requests, or connections, share.
//!
//! When it runs out, the largest reservation is evicted, and of equal ones the oldest. Refusing the newcomer instead
//! would let a few callers who never finish keep everyone else out.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// It only counts bytes, and allocates nothing. Clones share the count.
#[derive(Clone)]
pub(super) struct MemoryPool(Arc<Mutex<State>>);

struct State {
    capacity: usize,
    reserved: usize,
    /// Ids count up, so a lower one is older.
    next_id: u64,
    entries: BTreeMap<u64, Entry>,
}

/// The pool's record of a [`Reservation`].
struct Entry {
    bytes: usize,
    evicted: CancellationToken,
}

/// Gives its bytes back when it is dropped.
pub(super) struct Reservation {
    pool: MemoryPool,
    id: u64,
    evicted: CancellationToken,
}

impl MemoryPool {
    pub(super) fn new(capacity: usize) -> Self {
        Self(Arc::new(Mutex::new(State {
            capacity,
            reserved: 0,
            next_id: 0,
            entries: BTreeMap::new(),
        })))
    }

    /// This never waits or fails, but the new reservation may be the one that is evicted.
    pub(super) fn reserve(&self, bytes: usize) -> Reservation {
        let evicted = CancellationToken::new();
        let mut state = self.0.lock();
        let id = state.next_id;
        state.next_id += 1;
        let entry = Entry {
            bytes: 0,
            evicted: evicted.clone(),
        };
        state.entries.insert(id, entry);
        state.grow(id, bytes);
        Reservation {
            pool: self.clone(),
            id,
            evicted,
        }
    }
}

impl State {
    fn grow(&mut self, id: u64, bytes: usize) -> bool {
        let Some(entry) = self.entries.get_mut(&id) else {
            return false;
        };
        entry.bytes += bytes;
        self.reserved += bytes;
        while self.reserved > self.capacity {
            self.remove(self.next_to_evict());
        }
        self.entries.contains_key(&id)
    }

    fn next_to_evict(&self) -> u64 {
        let entries = self.entries.iter();
        let largest = entries.max_by_key(|(id, entry)| (entry.bytes, Reverse(**id)));
        let (id, _) = largest.expect("the reserved bytes belong to some entry");
        *id
    }

    fn remove(&mut self, id: u64) {
        if let Some(entry) = self.entries.remove(&id) {
            self.reserved -= entry.bytes;
            entry.evicted.cancel();
        }
    }
}

impl Reservation {
    /// False if this reservation has been evicted, now or before.
    pub(super) fn grow(&self, bytes: usize) -> bool {
        self.pool.0.lock().grow(self.id, bytes)
    }

    /// If this reservation is evicted, `work` is dropped, which frees its memory, and the result is `None`.
    pub(super) async fn run_until_evicted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.evicted.run_until_cancelled(work).await
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.pool.0.lock().remove(self.id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_reservation_goes_first_and_of_equals_the_oldest() {
        let pool = MemoryPool::new(10);
        let reservations = [4, 4, 2, 1].map(|amount| pool.reserve(amount));
        assert_eq!(
            reservations
                .each_ref()
                .map(|reservation| reservation.grow(0)),
            [false, true, true, true]
        );
        assert!(!reservations[3].grow(4), "it is now the largest itself");
        drop(reservations);
        assert!(pool.reserve(10).grow(0));
    }
}
