//! What all calls in one sandbox share.

use std::sync::Arc;

use crate::{answer_cache::AnswerCache, clock::Clock, limits::Limits, semaphore::Semaphore};

pub(crate) struct CallContext {
    pub(crate) limits: Limits,
    pub(crate) clock: Clock,
    pub(crate) answers: AnswerCache,
    /// The engine has memory for a fixed number of instances, so further calls must wait.
    pub(crate) instances: Arc<Semaphore>,
}
