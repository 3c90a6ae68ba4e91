//! Knows the generation of each class, so that a call for a settled Cluster has nothing to read.
//!
//! A patch that is added after ours changes nothing in the calls that we get, and would roll every Cluster at once.

use std::{collections::HashMap, sync::Arc, time::Duration};

use capi_management::{Api, Collection, spawn};
use capi_rollout::ClassGeneration;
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

pub(super) struct ClassGenerations {
    known: Arc<Mutex<Known>>,
    _watching: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Known {
    generations: HashMap<Key, ClassGeneration>,
}

impl ClassGenerations {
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
                updated.lock().generations.clear();
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        };
        Self {
            known,
            _watching: AbortOnDropHandle::new(spawn(watching)),
        }
    }

    /// `None` also while the watch is not current.
    pub(super) fn get(&self, class: &Key) -> Option<ClassGeneration> {
        self.known.lock().generations.get(class).cloned()
    }
}

impl Known {
    fn see(&mut self, event: Event<DynamicObject>) {
        match event {
            Event::Init => self.generations.clear(),
            Event::InitApply(class) | Event::Apply(class) => {
                let generation = ClassGeneration {
                    uid: class.uid().unwrap_or_default(),
                    number: class.metadata.generation.unwrap_or(0),
                };
                self.generations.insert(key_of(&class), generation);
            }
            Event::Delete(class) => {
                self.generations.remove(&key_of(&class));
            }
            Event::InitDone => {}
        }
    }
}

fn key_of(class: &DynamicObject) -> Key {
    let namespace = class.namespace().unwrap_or_default();
    Key::new(keys::GROUP, "ClusterClass", &namespace, &class.name_any())
}
