//! Who handles a lifecycle hook, and what they last said.

use std::{
    cell::RefCell,
    collections::HashMap,
    fmt,
    time::{Duration, Instant},
};

use capi_hooks::{LifecycleHook, LifecycleResponse};
use capi_management::{ExtensionConfig, ExtensionConfigs};
use capi_topology::{Due, json::text};
use serde_json::Value;

use crate::failure::Failure;

/// A hook that is to be called now, with its handlers.
pub(crate) struct Round {
    pub(crate) due: Due,
    pub(crate) handlers: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub(crate) hook: LifecycleHook,
    /// The hook is not called again before this is over, whatever wakes the Cluster.
    pub(crate) delay: Duration,
    message: String,
}

/// The outcome of each hook's last round, by the Cluster's uid. Forgetting one only repeats a call.
#[derive(Default)]
pub(crate) struct Answers(RefCell<HashMap<(String, LifecycleHook), Option<DatedBlock>>>);

type DatedBlock = (Instant, Block);

impl Answers {
    /// Says whether the round has passed.
    pub(crate) fn note(&self, due: &Due, answers: &[LifecycleResponse]) -> bool {
        let delay = answers
            .iter()
            .map(|answer| answer.retry_after_seconds)
            .filter(|&seconds| seconds != 0)
            .min();
        // Stock ignores a delay from the one hook that cannot block.
        let delay = delay.filter(|_| due.hook != LifecycleHook::AfterControlPlaneInitialized);
        let messages = answers
            .iter()
            .map(|answer| answer.message.as_str())
            .filter(|message| !message.is_empty());
        let block = delay.map(|seconds| Block {
            hook: due.hook,
            delay: Duration::from_secs(seconds.max(1).unsigned_abs().into()),
            message: messages.collect::<Vec<_>>().join(", "),
        });
        self.0
            .borrow_mut()
            .insert(question(due), block.map(|block| (Instant::now(), block)));
        delay.is_none()
    }

    /// With what is left of its delay.
    pub(crate) fn block(&self, due: &Due) -> Option<Block> {
        let (since, block) = self.0.borrow().get(&question(due))?.clone()?;
        Some(Block {
            delay: block.delay.checked_sub(since.elapsed())?,
            ..block
        })
    }

    pub(crate) fn has_passed(&self, due: &Due) -> bool {
        matches!(self.0.borrow().get(&question(due)), Some(None))
    }
}

fn question(due: &Due) -> (String, LifecycleHook) {
    (
        text(&due.request.cluster["metadata"]["uid"]).to_owned(),
        due.hook,
    )
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{}{}",
            self.hook,
            if self.message.is_empty() { "" } else { ": " },
            self.message
        )
    }
}

/// Of the ExtensionConfigs among `objects` that select `namespace`.
pub(crate) fn handlers(
    hook: LifecycleHook,
    objects: Vec<Value>,
    configs: &ExtensionConfigs,
    namespace: &str,
) -> Result<Vec<String>, Failure> {
    let mut found = Vec::new();
    for object in objects {
        let config = ExtensionConfig::parse(object)?;
        let handlers = config
            .status
            .handlers
            .iter()
            .filter(|handler| handler.request_hook.hook == <&str>::from(hook));
        let names: Vec<String> = handlers.map(|handler| handler.name.clone()).collect();
        if !names.is_empty() && configs.selects(&config, namespace)? {
            found.extend(names);
        }
    }
    Ok(found)
}
