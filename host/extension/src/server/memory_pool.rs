//! A fixed amount of room that requests or connections share.
//!
//! When it runs out, the largest holder is turned out, and of equals the oldest. Refusing the newcomer instead would let
//! a few callers who never finish keep everyone else out.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio_util::sync::CancellationToken;

#[derive(Clone)]
pub(super) struct Room(Arc<Mutex<Holders>>);

struct Holders {
    capacity: usize,
    taken: usize,
    tickets: u64,
    by_ticket: BTreeMap<u64, (usize, CancellationToken)>,
}

/// Gives its room back when dropped.
pub(super) struct Holding {
    room: Room,
    ticket: u64,
    evicted: CancellationToken,
}

impl Room {
    pub(super) fn new(capacity: usize) -> Self {
        Self(Arc::new(Mutex::new(Holders {
            capacity,
            taken: 0,
            tickets: 0,
            by_ticket: BTreeMap::new(),
        })))
    }

    pub(super) fn enter(&self, amount: usize) -> Holding {
        let (mut holders, evicted) = (self.holders(), CancellationToken::new());
        holders.tickets += 1;
        let ticket = holders.tickets;
        holders.by_ticket.insert(ticket, (0, evicted.clone()));
        holders.grow(ticket, amount);
        Holding {
            room: self.clone(),
            ticket,
            evicted,
        }
    }

    fn holders(&self) -> MutexGuard<'_, Holders> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Holders {
    fn grow(&mut self, ticket: u64, amount: usize) -> bool {
        let Some((held, _)) = self.by_ticket.get_mut(&ticket) else {
            return false;
        };
        *held += amount;
        self.taken += amount;
        while self.taken > self.capacity {
            let largest = self
                .by_ticket
                .iter()
                .max_by_key(|(ticket, (held, _))| (*held, Reverse(**ticket)));
            self.remove(*largest.expect("someone has taken the room").0);
        }
        self.by_ticket.contains_key(&ticket)
    }

    fn remove(&mut self, ticket: u64) {
        if let Some((held, evicted)) = self.by_ticket.remove(&ticket) {
            self.taken -= held;
            evicted.cancel();
        }
    }
}

impl Holding {
    /// False if this holder has been turned out, now or before.
    pub(super) fn grow(&self, amount: usize) -> bool {
        self.room.holders().grow(self.ticket, amount)
    }

    /// Drops `work`, and so what it holds, if this holder is turned out.
    pub(super) async fn during<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.evicted.run_until_cancelled(work).await
    }
}

impl Drop for Holding {
    fn drop(&mut self) {
        self.room.holders().remove(self.ticket);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_holder_goes_first_and_of_equals_the_oldest() {
        let room = Room::new(10);
        let holders = [4, 4, 2, 1].map(|amount| room.enter(amount));
        assert_eq!(
            holders.each_ref().map(|holder| holder.grow(0)),
            [false, true, true, true]
        );
        assert!(!holders[3].grow(4), "it is now the largest itself");
        drop(holders);
        assert!(room.enter(10).grow(0));
    }
}
