//! How many loads one owner may have at each stage. A load holds its module's bytes, and a thread while it waits for the
//! compiler.

use capi_sandbox::SMALL_MODULE_BYTES;
use tokio::sync::Semaphore;

const MAX_FETCHES: usize = 4;
/// One is compiled while the other waits.
const MAX_LARGE_MODULES: usize = 2;
/// Together these are as large as the largest module. Some may turn out to be slow, and must leave room for the rest.
const MAX_SMALL_MODULES: usize = 16;

pub(crate) struct LoadPermits {
    pub(crate) fetching: Semaphore,
    small_modules: Semaphore,
    large_modules: Semaphore,
}

impl LoadPermits {
    pub(crate) fn new() -> Self {
        Self {
            fetching: Semaphore::new(MAX_FETCHES),
            small_modules: Semaphore::new(MAX_SMALL_MODULES),
            large_modules: Semaphore::new(MAX_LARGE_MODULES),
        }
    }

    /// Small modules have permits of their own, as they have a compiler of their own.
    pub(crate) fn compiling(&self, module: &[u8]) -> &Semaphore {
        if module.len() <= SMALL_MODULE_BYTES {
            &self.small_modules
        } else {
            &self.large_modules
        }
    }
}
