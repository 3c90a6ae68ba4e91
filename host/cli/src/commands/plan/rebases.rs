//! `--rebase`: checks the moves that it names, and puts them on record.

use std::collections::BTreeSet;

use anyhow::{bail, ensure};
use capi_fleet::{Edits, Rebases, Subject};
use capi_topology::{Key, Objects, class_of};

use super::args::Args;
use crate::print::name;

impl Args {
    pub(super) fn rebases(&self) -> Rebases {
        Rebases(self.rebase.clone())
    }

    /// A slip in a name must not pass for a move that changes nothing.
    pub(super) fn check_rebases(
        &self,
        subjects: &[Subject],
        old_classes: &BTreeSet<Key>,
        new_side: &dyn Objects,
        deleted: &BTreeSet<Key>,
    ) -> anyhow::Result<()> {
        let moved = subjects
            .iter()
            .filter_map(|subject| subject.before_rebase.as_deref());
        let mut classes: BTreeSet<Key> = moved.map(class_of).collect();
        if self.trial_clusters {
            classes.extend(old_classes.iter().cloned());
        }
        let mut moved_classes = BTreeSet::new();
        for rebase in &self.rebase {
            let moved_before = moved_classes.len();
            for class in &classes {
                let Some(target) = rebase.target_of(class) else {
                    continue;
                };
                ensure!(
                    moved_classes.insert(class),
                    "--rebase {rebase}: {class} is already moved by another --rebase"
                );
                let exists =
                    new_side.get(&target, Some("v1beta2"))?.is_some() && !deleted.contains(&target);
                ensure!(exists, "--rebase {rebase}: the new side has no {target}");
            }
            if moved_classes.len() == moved_before {
                bail!(
                    "--rebase {rebase}: no planned Cluster has that old class; for a class in the old files, --trial-clusters makes some up"
                );
            }
        }
        Ok(())
    }
}

/// A move that changes no object is still not "No changes".
pub(super) fn note_rebases(subjects: &[Subject], edits: &mut Edits) {
    let mut moves = BTreeSet::new();
    for subject in subjects {
        if let Some(written) = &subject.before_rebase {
            moves.insert((class_of(written), class_of(&subject.new)));
        }
    }
    for (old, new) in moves {
        edits.note(
            &new,
            format!("the Clusters of {} are planned as moved to it", name(&old)),
        );
    }
}
