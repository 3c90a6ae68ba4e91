//! Knows which classes end with the hold patch, so that a call for a settled Cluster has nothing to read.
//!
//! A patch that is added after ours changes nothing in the calls that we get, and would roll every Cluster at once.

use std::{collections::HashSet, sync::Arc, time::Duration};

use capi_management::{Api, Collection, spawn};
use capi_rollout::HoldPatch;
use capi_topology::{Key, keys};
use kube::{
    ResourceExt,
    api::DynamicObject,
    runtime::watcher::{Config, Event},
};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

/// Classes can be large, so they are listed a few at a time.
const CLASSES_PER_PAGE: u32 = 20;
const RETRY_PAUSE: Duration = Duration::from_secs(2);

pub(super) struct LastPatches {
    known: Arc<Mutex<Known>>,
    _watching: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Known {
    ending_with_hold: HashSet<Key>,
}

impl LastPatches {
    pub(super) fn watch(api: Api) -> Self {
        let known = Arc::<Mutex<Known>>::default();
        let updated = known.clone();
        let watching = async move {
            loop {
                // A watch that has failed resumes in silence, so we start over to learn when it is current again.
                let has_failed = tokio::sync::Notify::new();
                let classes = Collection::core("ClusterClass", None);
                let config = Config::default().page_size(CLASSES_PER_PAGE);
                let following = api.clone().follow(classes, config, |event| match event {
                    Ok(event) => updated.lock().see(event),
                    Err(_) => has_failed.notify_one(),
                });
                tokio::select! {
                    () = following => {}
                    () = has_failed.notified() => {}
                }
                updated.lock().ending_with_hold.clear();
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        };
        Self {
            known,
            _watching: AbortOnDropHandle::new(spawn(watching)),
        }
    }

    /// False also if that is not known.
    pub(super) fn is_hold(&self, class: &Key) -> bool {
        self.known.lock().ending_with_hold.contains(class)
    }
}

impl Known {
    fn see(&mut self, event: Event<DynamicObject>) {
        match event {
            Event::Init => self.ending_with_hold.clear(),
            Event::InitApply(class) | Event::Apply(class)
                if HoldPatch::of(&class.data) == HoldPatch::Last =>
            {
                self.ending_with_hold.insert(key_of(&class));
            }
            Event::InitApply(class) | Event::Apply(class) | Event::Delete(class) => {
                self.ending_with_hold.remove(&key_of(&class));
            }
            Event::InitDone => {}
        }
    }
}

fn key_of(class: &DynamicObject) -> Key {
    let namespace = class.namespace().unwrap_or_default();
    Key::new(keys::GROUP, "ClusterClass", &namespace, &class.name_any())
}
