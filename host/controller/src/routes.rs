//! Which jobs a change concerns.

use std::{collections::HashMap, time::Duration};

use capi_topology::{Key, keys};
use parking_lot::Mutex;

use crate::{
    cache::{CONFIG_MAP, CRD, Notice},
    context::Context,
    job::Job,
    queue::{GATHER, GATHER_FOR_CLASS},
};

/// The key of each Cluster's class, by the Cluster's key.
pub(crate) type ClassOfCluster = Mutex<HashMap<Key, Key>>;

/// Gives the jobs to run, each with its delay. It also invalidates the classes and CRDs that the change outdates.
pub(crate) fn jobs_for(
    notice: Notice,
    context: &Context,
    class_of_cluster: &ClassOfCluster,
) -> Vec<(Job, Duration)> {
    let key = notice.key;
    let mut jobs = Vec::new();
    for name in &notice.clusters {
        let cluster = Key::new(keys::GROUP, "Cluster", &key.namespace, name);
        jobs.push((Job::Cluster(cluster), GATHER));
    }
    if key.is("Cluster") {
        jobs.push((Job::Cluster(key.clone()), GATHER));
    }

    // An extension can handle any Cluster's lifecycle hooks, whatever its class.
    let concerns_all = key.kind == "ExtensionConfig";
    let classes = affected_classes(&key, context);
    if concerns_all || !classes.is_empty() {
        for (cluster, class) in class_of_cluster.lock().iter() {
            if concerns_all || classes.contains(class) {
                jobs.push((Job::Cluster(cluster.clone()), GATHER_FOR_CLASS));
            }
        }
    }
    for class in classes {
        if context.classes.is_staged(&class) {
            jobs.push((Job::Rollout(class.clone()), GATHER_FOR_CLASS));
        }
        jobs.push((Job::Class(class), GATHER_FOR_CLASS));
    }
    jobs
}

fn affected_classes(changed: &Key, context: &Context) -> Vec<Key> {
    let classes = &context.classes;
    match (changed.group.as_str(), changed.kind.as_str()) {
        (keys::GROUP, "ClusterClass") => vec![changed.clone()],
        (keys::GROUP, _) => Vec::new(),
        (_, "ExtensionConfig") => classes.invalidate_users_of(|_| true),
        ("", CONFIG_MAP) => classes.invalidate_users_of(|input| input == changed),
        ("", CRD) => {
            // A CRD is named PLURAL.GROUP.
            let (_, group) = changed.name.split_once('.').unwrap_or_default();
            context.cache.invalidate_crds(group);
            classes.invalidate_users_of(|input| input.group == group)
        }
        // It may be a template. A compiled class notices by itself that one of those has changed.
        _ => classes.users_of(|input| input == changed),
    }
}
