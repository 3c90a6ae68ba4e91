//! For `host controller`: which jobs a change concerns, and which reconciler runs each.

use capi_topology::{Key, keys};
use serde_json::Value;

use crate::{
    cache::{CONFIG_MAP, CRD},
    context::Context,
    dispatch::{Concerned, Reconcilers},
    engine::Engine,
    execute::Pass,
    failure::Failure,
    job::{Job, Outcome},
    reconcilers::{class, cluster, rollout},
};

impl Reconcilers for Engine {
    fn reconcile(
        &self,
        job: &Job,
        pass: &Pass<'_>,
        subscribe: &dyn Fn(Key),
    ) -> Result<Outcome, Failure> {
        match job {
            Job::Cluster(_) => cluster::reconcile(pass, self, subscribe),
            Job::Class(_) => class::reconcile(pass, self),
            Job::Rollout(_) => {
                let revision_of =
                    |class: &Value| self.classes.get(class, &pass.context.cache).revision;
                rollout::reconcile(pass, revision_of)
            }
        }
    }

    /// It also invalidates the classes and CRDs that the change outdates.
    fn concerned_by(&self, changed: &Key, context: &Context) -> Concerned {
        let classes = match (changed.group.as_str(), changed.kind.as_str()) {
            (keys::GROUP, "ClusterClass") => vec![changed.clone()],
            (keys::GROUP, _) => Vec::new(),
            (_, "ExtensionConfig") => self.classes.invalidate_users_of(|_| true),
            ("", CONFIG_MAP) => self.classes.invalidate_users_of(|input| input == changed),
            ("", CRD) => {
                let group = context.cache.invalidate_crds(changed);
                self.classes
                    .invalidate_users_of(|input| input.group == group)
            }
            // It may be a template. A compiled class notices by itself that one of those has changed.
            _ => self.classes.users_of(|input| input == changed),
        };
        Concerned {
            classes,
            // An extension can handle any Cluster's lifecycle hooks, whatever its class.
            all_clusters: changed.kind == "ExtensionConfig",
        }
    }

    fn jobs_of_class(&self, class: Key) -> Vec<Job> {
        if self.classes.is_staged(&class) {
            return vec![Job::Rollout(class.clone()), Job::Class(class)];
        }
        vec![Job::Class(class)]
    }

    fn may_be_staged(&self, class: &Key) -> bool {
        self.classes.is_staged(class)
    }
}
