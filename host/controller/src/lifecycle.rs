//! Finds the handlers of a lifecycle hook, and remembers what they last answered.

use std::{
    cell::RefCell,
    collections::HashMap,
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

use capi_hooks::{Extensions, HOLD_UPGRADE_HANDLER, LifecycleHook, LifecycleResponse};
use capi_management::{Collection, ExtensionConfig, view::metadata};
use capi_topology::Due;

use crate::{context::Context, engine::Engine, failure::Failure};

/// A hook that is to be called now, with the names of its handlers.
pub(crate) struct HookCall {
    pub(crate) due: Due,
    pub(crate) handlers: Vec<String>,
    pub(crate) extensions: Arc<dyn Extensions + Send>,
}

impl HookCall {
    /// Takes the handlers of every ExtensionConfig that selects the Cluster's namespace.
    pub(crate) fn new(
        due: Due,
        namespace: &str,
        context: &Context,
        engine: &Engine,
    ) -> Result<Self, Failure> {
        let hook: &str = due.hook.into();
        let mut handlers = Vec::new();
        for object in context
            .cache
            .mentioning(Collection::extension_configs(), hook)?
        {
            let config = ExtensionConfig::parse(object)?;
            let mut names = Vec::new();
            for handler in &config.status.handlers {
                // The controller stages upgrades by itself, and must not depend on `host rollouts` running.
                if handler.request_hook.hook == hook && handler.name != HOLD_UPGRADE_HANDLER {
                    names.push(handler.name.clone());
                }
            }
            if !names.is_empty() && engine.configs.selects(&config, namespace)? {
                handlers.extend(names);
            }
        }
        Ok(Self {
            due,
            handlers,
            extensions: engine.extensions.clone(),
        })
    }
}

/// A hook whose handlers have asked the controller to wait.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub(crate) hook: LifecycleHook,
    /// The hook is not called again before this is over, whatever wakes the Cluster.
    pub(crate) delay: Duration,
    message: String,
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.message.is_empty() {
            write!(f, "{}", self.hook)
        } else {
            write!(f, "{}: {}", self.hook, self.message)
        }
    }
}

/// How the last call of each hook ended. Forgetting one only repeats a call.
#[derive(Default)]
pub(crate) struct HookAnswers(RefCell<HashMap<AnswerKey, Answer>>);

/// The uid is part of the key, so that a new Cluster with the same name starts afresh.
#[derive(PartialEq, Eq, Hash)]
struct AnswerKey {
    cluster_uid: String,
    hook: LifecycleHook,
}

enum Answer {
    Passed,
    Blocked { block: Block, since: Instant },
}

impl HookAnswers {
    pub(crate) fn insert(&self, due: &Due, responses: &[LifecycleResponse]) {
        let answer = combine(due.hook, responses);
        self.0.borrow_mut().insert(AnswerKey::of(due), answer);
    }

    /// Gives the hook's block with what is left of its delay, or `None` if that is over.
    pub(crate) fn block(&self, due: &Due) -> Option<Block> {
        let answers = self.0.borrow();
        let Some(Answer::Blocked { block, since }) = answers.get(&AnswerKey::of(due)) else {
            return None;
        };
        let delay = block.delay.checked_sub(since.elapsed())?;
        Some(Block {
            delay,
            ..block.clone()
        })
    }

    pub(crate) fn has_passed(&self, due: &Due) -> bool {
        let answers = self.0.borrow();
        matches!(answers.get(&AnswerKey::of(due)), Some(Answer::Passed))
    }
}

impl AnswerKey {
    fn of(due: &Due) -> Self {
        let uid = metadata(&due.request.cluster).uid().unwrap_or_default();
        Self {
            cluster_uid: uid.to_owned(),
            hook: due.hook,
        }
    }
}

/// As in stock, a hook blocks if any handler asks for a delay, and the shortest delay counts.
fn combine(hook: LifecycleHook, responses: &[LifecycleResponse]) -> Answer {
    // This is the one hook that cannot block, and stock ignores a delay from it.
    if hook == LifecycleHook::AfterControlPlaneInitialized {
        return Answer::Passed;
    }
    let mut delays = Vec::new();
    let mut messages = Vec::new();
    for response in responses {
        if response.retry_after_seconds != 0 {
            delays.push(response.retry_after_seconds);
        }
        if !response.message.is_empty() {
            messages.push(response.message.as_str());
        }
    }
    let Some(shortest) = delays.into_iter().min() else {
        return Answer::Passed;
    };
    // A negative delay blocks too, for one second.
    let seconds = shortest.max(1).unsigned_abs();
    let block = Block {
        hook,
        delay: Duration::from_secs(seconds.into()),
        message: messages.join(", "),
    };
    Answer::Blocked {
        block,
        since: Instant::now(),
    }
}
