//! Which jobs a change concerns.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use capi_topology::{Key, keys};

use crate::{
    cache::{CONFIG_MAP, CRD, Notice},
    controller::Term,
    lock, rollout,
};

/// Lets a burst of notices become one job.
pub(crate) const GATHER: Duration = Duration::from_millis(10);
/// Longer, because a class and its templates are often applied together, one request after another.
pub(crate) const GATHER_FOR_CLASS: Duration = Duration::from_millis(250);

/// Each Cluster's class.
pub(crate) type Followers = Mutex<HashMap<Key, Key>>;

/// The jobs to run, each with its delay. What the change outdates is forgotten.
pub(crate) fn concerned(
    notice: Notice,
    term: &Term,
    followers: &Followers,
) -> Vec<(Key, Duration)> {
    let (Notice { key, clusters }, Term { cache, classes, .. }) = (notice, term);
    let owners = clusters
        .iter()
        .map(|name| Key::new(keys::GROUP, "Cluster", &key.namespace, name));
    let mut jobs: Vec<_> = owners
        .chain(key.is("Cluster").then(|| key.clone()))
        .map(|job| (job, GATHER))
        .collect();
    let is_any_extension = key.kind == "ExtensionConfig";
    let affected = match (key.group.as_str(), key.kind.as_str()) {
        (keys::GROUP, "ClusterClass") => vec![key],
        (keys::GROUP, _) => return jobs,
        _ if is_any_extension => classes.recompile(|_| true),
        ("", CONFIG_MAP) => classes.recompile(|input| *input == key),
        ("", CRD) => {
            let group = key.name.split_once('.').map_or("", |(_, group)| group);
            cache.forget_crds(group);
            classes.recompile(|input| input.group == group)
        }
        _ => classes.using(|input| *input == key),
    };
    if is_any_extension || !affected.is_empty() {
        let followers = lock(followers);
        let clusters = followers
            .iter()
            .filter(|(_, class)| is_any_extension || affected.contains(class));
        let staged = affected.iter().filter(|class| classes.is_staged(class));
        jobs.extend(staged.map(|class| (rollout::job_for(class), GATHER_FOR_CLASS)));
        jobs.extend(
            clusters
                .map(|(cluster, _)| cluster)
                .chain(&affected)
                .map(|job| (job.clone(), GATHER_FOR_CLASS)),
        );
    }
    jobs
}
