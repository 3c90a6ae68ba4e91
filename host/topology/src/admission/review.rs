//! The verdict of Cluster API's validating webhooks on one write. Variables are left out, as its defaulting
//! webhook checks those.

use std::sync::Arc;

use capi_hooks::Extensions;
use capi_kinds::Release;
use serde_json::Value;

use super::{
    cluster,
    update::{check_class_update, check_cluster_links, check_cluster_update},
    worker_version::WorkerVersions,
};
use crate::{
    Class, Cluster, Code, Current, Diagnostics, Key, Objects, Options, Severity, class_of,
    json::{items, text},
    some_of,
    view::ClusterObject,
};

/// Reviews writes to Clusters and classes. An error in the result refuses the write, and a warning is passed on to the
/// writer.
pub struct Review<'a> {
    pub objects: &'a dyn Objects,
    pub extensions: &'a dyn Extensions,
    pub release: Release,
    pub budget: capi_budget::Limits,
}

impl Review<'_> {
    /// `old` is `None` for a new Cluster.
    pub fn cluster(&self, old: Option<&Value>, new: &Value) -> Diagnostics {
        let mut found = match old {
            Some(old) => check_cluster_links(old, new),
            None => Diagnostics::default(),
        };
        if ClusterObject(new).has_topology() {
            match self.check_topology(old, new) {
                Ok(problems) | Err(problems) => found.extend(problems),
            }
        }
        only_refuse_what_stock_refuses(found)
    }

    /// `old` is `None` for a new class, and `new` for one that is deleted. `users` are the Clusters of the old one.
    pub fn class(
        &self,
        old: Option<&Value>,
        new: Option<&Value>,
        users: &[Arc<Value>],
    ) -> Diagnostics {
        let Some(new) = new else {
            return check_class_deletion(users);
        };
        match self.check_class(old, new, users) {
            Ok(problems) | Err(problems) => only_refuse_what_stock_refuses(problems),
        }
    }

    /// Returns the problems that it finds, or fails with those that kept it from finishing.
    fn check_class(
        &self,
        old: Option<&Value>,
        new: &Value,
        users: &[Arc<Value>],
    ) -> Result<Diagnostics, Diagnostics> {
        let new = self.compile(new)?;
        let mut found = new.diagnostics().clone();
        let Some(old) = old else {
            return Ok(found);
        };
        let old = self.compile(old)?;
        found.extend(check_class_update(&old, &new));
        for user in users {
            let cluster = Cluster::read(Value::clone(user))?;
            found.extend(newly_refused(&cluster, &old, &new));
        }
        Ok(found)
    }

    /// Returns the problems that it finds, or fails with those that kept it from finishing.
    fn check_topology(&self, old: Option<&Value>, new: &Value) -> Result<Diagnostics, Diagnostics> {
        let cluster = Cluster::read(new.clone())?;
        let class_key = cluster.class_key();
        let class = self.read_class(&class_key)?;
        let mut found = check_against(&cluster, class.as_ref(), Code::InvalidCluster);
        let Some(class) = class else {
            // A new Cluster may be applied before its class.
            let message = format!("{class_key} does not exist, so the topology cannot be checked");
            if old.is_none() {
                found.push(Code::NotFound.warning(message));
            } else {
                found.push(Code::NotFound.error(message));
            }
            return Ok(found);
        };
        let Some(old) = old else {
            return Ok(found);
        };
        if !ClusterObject(old).has_topology() {
            return Ok(found);
        }

        let has_new_version = old["spec"]["topology"]["version"] != cluster.version();
        if has_new_version || WorkerVersions::of(old) != WorkerVersions::of(new) {
            let current = Current::read_versions(&cluster, self.objects, self.release)?;
            found.extend(check_cluster_update(old, &cluster, &class, &current));
        }
        let old_class_key = class_of(old);
        if old_class_key != *class.key() {
            let Some(old_class) = self.read_class(&old_class_key)? else {
                let message = format!("the class cannot change: {old_class_key} does not exist");
                return Err(Code::NotFound.error(message).into());
            };
            found.extend(check_class_update(&old_class, &class));
        }
        Ok(found)
    }

    fn read_class(&self, key: &Key) -> Result<Option<Class>, Diagnostics> {
        match self.objects.get(key, None) {
            Ok(Some(class)) => Ok(Some(self.compile(&class)?)),
            Ok(None) => Ok(None),
            Err(error) => Err(Code::Unreadable
                .error(format!("cannot read {key}: {error}"))
                .into()),
        }
    }

    /// Compiles a class with all its patches skipped, because a verdict must not depend on a module or an extension.
    fn compile(&self, class: &Value) -> Result<Class, Diagnostics> {
        let mut options = Options::new(self.release);
        options.budget = self.budget;
        for patch in items(&class["spec"]["patches"]) {
            options
                .skipped_patches
                .push(text(&patch["name"]).to_owned());
        }
        Class::compile(class, self.extensions, &options)
    }
}

fn check_class_deletion(users: &[Arc<Value>]) -> Diagnostics {
    if users.is_empty() {
        return Diagnostics::default();
    }
    let names: Vec<String> = users.iter().map(|it| Key::of(it).to_string()).collect();
    let message = format!(
        "the class cannot be deleted: it is used by {}",
        some_of(&names)
    );
    Code::StillUsed.error(message).into()
}

/// Checks a Cluster against a class. Plain errors get `code`.
fn check_against(cluster: &Cluster, class: Option<&Class>, code: Code) -> Diagnostics {
    let mut found = Diagnostics::default();
    cluster::check(cluster, class, &mut found.about(cluster.key(), code));
    found
}

/// The problems that a Cluster has with the new class, at fields where it had none with the old one.
fn newly_refused(cluster: &Cluster, old: &Class, new: &Class) -> Diagnostics {
    let before = check_against(cluster, Some(old), Code::ForbiddenChange);
    let mut after = check_against(cluster, Some(new), Code::ForbiddenChange);
    after.retain(|problem| {
        before
            .iter()
            .all(|known| known.location != problem.location)
    });
    after
}

/// Turns into warnings the errors that stock's webhooks let through. If we refused those, nobody could update an
/// object that stock has already stored.
fn only_refuse_what_stock_refuses(found: Diagnostics) -> Diagnostics {
    let mut verdict = Diagnostics::default();
    for mut problem in found {
        if problem.code == Code::FailsLater {
            problem.severity = Severity::Warning;
        }
        verdict.push(problem);
    }
    verdict
}
