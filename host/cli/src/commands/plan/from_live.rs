//! A plan whose old side is the management cluster.

use std::sync::Arc;

use capi_fleet::{Edits, Owners, Pruning, Unread, stored_owner};
use capi_management::{Collection, Live, newer_than_told};
use capi_topology::{Code, Key, ObjectSet, Objects, is_deleting, json::text, split_api_version};
use serde_json::Value;

use super::{args::Args, base::Base, leftovers::note_kept};
use crate::{input::Input, plan::Report, print::Reporter};

impl Args {
    pub(super) fn plan_live(&self, reporter: &mut Reporter) -> anyhow::Result<Report> {
        let flags = &self.topology.input;
        let client = self.kube.client()?;
        let mut new = flags.load_in(client.default_namespace(), reporter)?;
        let live = Live::new(client.clone(), self.only_namespace().map(Into::into));
        let clusters = live.clusters()?;
        if let Some(message) = newer_than_told(live.release()?, flags.rules.release()) {
            reporter.add([Code::NewerCluster.warning(message)], &[]);
        }
        new.fill_gaps(|key, manifest| {
            let (_, version) = split_api_version(text(&manifest["apiVersion"]));
            live.get(key, Some(version)).ok()?
        });

        let all_new = new.all_objects();
        let (applied, owners) = applied_by_flux(&clusters, &mut new);
        let pruning = Pruning::of(&applied, &all_new, [&owners, &new.owners], &self.rebases());
        let mut edits = Edits::against_live(&live, &clusters, &all_new);
        edits.add_pruning(&pruning);
        edits.note_unread(
            [&Unread::default(), &new.unread],
            [&ObjectSet::default(), &all_new],
        );
        reporter.add(pruning.errors, &[&new.sources]);

        let base = Base {
            objects: &live,
            files: &Input::default(),
            clusters,
            // ExtensionConfigs can only soften "rolls" to "may roll", so a user who may not list them gets "rolls".
            extension_configs: &live
                .list(Collection::extension_configs())
                .unwrap_or_default(),
            dry_run: Some(&live.dry_run()),
            client: Some(client),
            module_dir: self.old_side.from_module_dir.as_deref(),
            deleted: pruning.deleted,
        };
        let mut report = self.plan(&new, &base, edits, Reporter::default(), reporter)?;
        note_kept(&pruning.kept, &mut report);
        Ok(report)
    }
}

/// The stored Clusters that one of the followed Kustomizations has applied, and so will prune.
///
/// Another Kustomization may be one that the change deletes, so its Clusters are listed as not compared.
fn applied_by_flux(clusters: &[Arc<Value>], new: &mut Input) -> (ObjectSet, Owners) {
    let mut applied = ObjectSet::default();
    let mut owners = Owners::new();
    if new.flux_root.is_none() {
        return (applied, owners);
    }
    for cluster in clusters.iter().filter(|it| !is_deleting(it)) {
        let Some(owner) = stored_owner(cluster) else {
            continue;
        };
        let key = Key::of(cluster);
        if new.followed.contains(&owner) {
            applied.insert(cluster.clone());
            owners.insert(key, Some(owner));
        } else if !new.owners.contains_key(&key) {
            let reason = format!("{owner} has applied it, which was not followed or is deleted");
            new.unread.reasons.insert(key, reason);
        }
    }
    (applied, owners)
}
