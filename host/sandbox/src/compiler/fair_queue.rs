//! A queue that serves one caller at a time, and in which owners take turns.

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub(super) struct FairQueue {
    state: Mutex<State>,
    moved: Condvar,
}

#[derive(Default)]
struct State {
    /// The first of them has the turn.
    callers: Vec<Caller>,
    next_id: u64,
}

struct Caller {
    id: u64,
    owner: String,
}

/// The next caller is served when this is dropped.
pub(super) struct Turn<'a>(&'a FairQueue);

impl FairQueue {
    pub(super) fn wait_for_turn(&self, owner: &str) -> Turn<'_> {
        let mut state = self.state.lock();
        let id = state.join(owner);
        while state.callers[0].id != id {
            self.moved.wait(&mut state);
        }
        Turn(self)
    }

    pub(super) fn turn_if_free(&self, owner: &str) -> Option<Turn<'_>> {
        let mut state = self.state.lock();
        if !state.callers.is_empty() {
            return None;
        }
        state.join(owner);
        Some(Turn(self))
    }
}

impl State {
    fn join(&mut self, owner: &str) -> u64 {
        let id = self.next_id;
        self.next_id += 1;
        let owner = owner.to_owned();
        self.callers.push(Caller { id, owner });
        id
    }

    fn finish_turn(&mut self) {
        let served = self.callers.remove(0);
        // The same owner's other callers go to the back. Sorting keeps the order otherwise, and false sorts first.
        self.callers
            .sort_by_key(|caller| caller.owner == served.owner);
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.state.lock().finish_turn();
        self.0.moved.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_owner_with_many_waiting_gets_every_other_turn() {
        let mut state = State::default();
        for owner in ["a", "a", "a", "b", "b", "c"] {
            state.join(owner);
        }
        let mut served = String::new();
        while let Some(caller) = state.callers.first() {
            served += &caller.owner;
            state.finish_turn();
        }
        assert_eq!(served, "abcaba");
    }
}
