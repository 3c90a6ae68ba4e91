//! A counting semaphore for blocking callers.

use std::sync::{Arc, Condvar, Mutex, PoisonError};

pub(crate) struct Gate {
    free: Mutex<usize>,
    freed: Condvar,
}

/// Holds a place until dropped.
pub(crate) struct Pass(Arc<Gate>);

impl Gate {
    pub(crate) fn new(places: usize) -> Self {
        Self {
            free: Mutex::new(places),
            freed: Condvar::new(),
        }
    }

    pub(crate) fn enter(self: &Arc<Self>) -> Pass {
        let free = self.free.lock().unwrap_or_else(PoisonError::into_inner);
        *self
            .freed
            .wait_while(free, |free| *free == 0)
            .unwrap_or_else(PoisonError::into_inner) -= 1;
        Pass(self.clone())
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        *self.0.free.lock().unwrap_or_else(PoisonError::into_inner) += 1;
        self.0.freed.notify_one();
    }
}
