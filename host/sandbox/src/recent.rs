//! The last few answers of modules. The same input gives the same answer, so asking again would only cost time.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use crate::{Outcome, error::Fault, world::types};

/// Enough for every thread's last few calls.
const MAX_ANSWERS: usize = 64;
/// Larger exchanges are not kept, which bounds the whole to 64 MiB.
const MAX_EXCHANGE_BYTES: usize = 1 << 20;

type Answer = Outcome<Vec<types::Patch>>;

/// For a caller that is likely to show a module the same templates twice, as one that compares two sides of a change.
#[derive(Clone, Default)]
pub struct RecentAnswers(Arc<Mutex<VecDeque<Exchange>>>);

struct Exchange {
    digest: String,
    request: types::Request,
    answer: Answer,
}

impl RecentAnswers {
    /// Failures are not kept: running out of time depends on more than the input.
    pub(crate) fn recall_or(
        &self,
        digest: &str,
        request: types::Request,
        call: impl FnOnce(&types::Request) -> Result<Answer, Fault>,
    ) -> Result<Answer, Fault> {
        if let Some(known) = self.lock().iter().find(|it| it.digest == digest && it.request == request) {
            return Ok(known.answer.clone());
        }
        let answer = call(&request)?;
        if bytes(&request, &answer) <= MAX_EXCHANGE_BYTES {
            let mut exchanges = self.lock();
            exchanges.truncate(MAX_ANSWERS - 1);
            exchanges.push_front(Exchange { digest: digest.to_owned(), request, answer: answer.clone() });
        }
        Ok(answer)
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<Exchange>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn bytes(request: &types::Request, answer: &Answer) -> usize {
    let sent =
        request.templates.iter().flat_map(|template| [&template.object, &template.variables, &template.builtins]);
    let received = answer.value.iter().map(|patch| &patch.body);
    let settings = request.settings.iter().flat_map(|(key, value)| [key, value]);
    sent.chain(received)
        .chain(settings)
        .chain([&request.variables, &request.builtins, &answer.log])
        .map(String::len)
        .sum()
}
