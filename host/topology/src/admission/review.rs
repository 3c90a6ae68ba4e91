//! The verdict of Cluster API's validating webhooks on one write. Variables are its defaulting webhook's business.

use std::sync::Arc;

use capi_hooks::Extensions;
use capi_kinds::Release;
use serde_json::Value;

use super::{
    cluster,
    update::{check_class_update, check_cluster_links, check_cluster_update},
};
use crate::{
    Class, Cluster, Code, Current, Diagnostic, Diagnostics, Key, Objects, Options, Severity,
    class_of,
    json::{items, text},
    some_of,
};

/// An error among its findings refuses the write, and a warning is passed on to the writer.
pub struct Review<'a> {
    pub objects: &'a dyn Objects,
    pub extensions: &'a dyn Extensions,
    pub release: Release,
    pub budget: capi_budget::Limits,
}

impl Review<'_> {
    /// `old` is `None` for a new Cluster.
    pub fn cluster(&self, old: Option<&Value>, new: &Value) -> Diagnostics {
        let mut found = old
            .map(|old| check_cluster_links(old, new))
            .unwrap_or_default();
        if new["spec"]["topology"].is_object() {
            found.extend(self.topology(old, new).unwrap_or_else(|errors| errors));
        }
        as_stock_judges(found)
    }

    /// `old` is `None` for a new class, and `new` for one that is deleted. `users` are the Clusters of the old one.
    pub fn class(
        &self,
        old: Option<&Value>,
        new: Option<&Value>,
        users: &[Arc<Value>],
    ) -> Diagnostics {
        let Some(new) = new else {
            let names: Vec<String> = users
                .iter()
                .map(|cluster| Key::of(cluster).to_string())
                .collect();
            let refusal = Code::StillUsed.error(format!(
                "the class cannot be deleted: it is used by {}",
                some_of(&names)
            ));
            return (!users.is_empty()).then_some(refusal).into_iter().collect();
        };
        let judge = || {
            let class = self.compile(new)?;
            let mut found = class.diagnostics().clone();
            if let Some(old) = old.map(|old| self.compile(old)).transpose()? {
                found.extend(check_class_update(&old, &class));
                for user in users {
                    found.extend(newly_refused(
                        &Cluster::read(Value::clone(user))?,
                        &old,
                        &class,
                    ));
                }
            }
            Ok(found)
        };
        as_stock_judges(judge().unwrap_or_else(|errors| errors))
    }

    fn topology(&self, old: Option<&Value>, new: &Value) -> Result<Diagnostics, Diagnostics> {
        let (cluster, mut found) = (Cluster::read(new.clone())?, Diagnostics::default());
        let class = self.class_of(new)?;
        cluster::check(
            &cluster,
            class.as_ref(),
            &mut found.about(cluster.key(), Code::InvalidCluster),
        );
        let Some(class) = class else {
            let message = format!(
                "{} does not exist, so the topology cannot be checked",
                class_of(new)
            );
            found.push(if old.is_some() {
                Code::NotFound.error(message)
            } else {
                Code::NotFound.warning(message)
            });
            return Ok(found);
        };
        let Some(old) = old.filter(|old| old["spec"]["topology"].is_object()) else {
            return Ok(found);
        };

        if old["spec"]["topology"]["version"] != cluster.version() {
            let current = Current::read_versions(&cluster, self.objects, self.release)?;
            found.extend(check_cluster_update(old, &cluster, &class, &current));
        }
        if class_of(old) != *class.key() {
            let gone = || {
                Code::NotFound.error(format!(
                    "the class cannot change: {} does not exist",
                    class_of(old)
                ))
            };
            found.extend(check_class_update(
                &self.class_of(old)?.ok_or_else(gone)?,
                &class,
            ));
        }
        Ok(found)
    }

    fn class_of(&self, cluster: &Value) -> Result<Option<Class>, Diagnostics> {
        let key = class_of(cluster);
        let unreadable = |error| Code::Unreadable.error(format!("cannot read {key}: {error}"));
        self.objects
            .get(&key, None)
            .map_err(unreadable)?
            .map(|class| self.compile(&class))
            .transpose()
    }

    /// A verdict must not depend on a module or an extension.
    fn compile(&self, class: &Value) -> Result<Class, Diagnostics> {
        let patches = items(&class["spec"]["patches"])
            .iter()
            .map(|patch| text(&patch["name"]).to_owned());
        let options = Options {
            skipped_patches: patches.collect(),
            budget: self.budget,
            ..Options::new(self.release)
        };
        Class::compile(class, self.extensions, &options)
    }
}

/// What the new class has against a Cluster and the old one did not.
fn newly_refused(cluster: &Cluster, old: &Class, new: &Class) -> Diagnostics {
    let [before, mut after] = [old, new].map(|class| {
        let mut found = Diagnostics::default();
        cluster::check(
            cluster,
            Some(class),
            &mut found.about(cluster.key(), Code::ForbiddenChange),
        );
        found
    });
    after.retain(|fault| before.iter().all(|known| known.location != fault.location));
    after
}

/// Refusing more than stock would lock objects that it has stored.
fn as_stock_judges(found: Diagnostics) -> Diagnostics {
    let soften = |fault: Diagnostic| match fault.code {
        Code::FailsLater => Diagnostic {
            severity: Severity::Warning,
            ..fault
        },
        _ => fault,
    };
    found.into_iter().map(soften).collect()
}
