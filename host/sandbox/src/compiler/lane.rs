//! A place for one at a time, in which owners take turns.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

#[derive(Default)]
pub(super) struct Lane {
    line: Mutex<Line>,
    moved: Condvar,
}

#[derive(Default)]
struct Line {
    /// Tickets and their owners. The first has the place.
    waiting: Vec<(u64, String)>,
    tickets: u64,
}

/// Holds the place until dropped.
pub(super) struct Turn<'a>(&'a Lane);

impl Lane {
    pub(super) fn enter(&self, owner: &str) -> Turn<'_> {
        let mut line = self.line();
        let ticket = line.join(owner);
        drop(
            self.moved
                .wait_while(line, |line| line.waiting[0].0 != ticket),
        );
        Turn(self)
    }

    pub(super) fn enter_if_free(&self, owner: &str) -> Option<Turn<'_>> {
        let mut line = self.line();
        line.waiting
            .is_empty()
            .then(|| line.join(owner))
            .map(|_| Turn(self))
    }

    fn line(&self) -> MutexGuard<'_, Line> {
        self.line.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Line {
    fn join(&mut self, owner: &str) -> u64 {
        self.tickets += 1;
        self.waiting.push((self.tickets, owner.to_owned()));
        self.tickets
    }

    fn leave(&mut self) {
        let (_, served) = self.waiting.remove(0);
        self.waiting.sort_by_key(|(_, owner)| *owner == served);
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.line().leave();
        self.0.moved.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_owner_with_many_waiting_gets_every_other_turn() {
        let mut line = Line::default();
        "aaabbc"
            .split_inclusive(|_| true)
            .for_each(|owner| _ = line.join(owner));
        let mut served = String::new();
        while let Some((_, owner)) = line.waiting.first() {
            served += owner;
            line.leave();
        }
        assert_eq!(served, "abcaba");
    }
}
