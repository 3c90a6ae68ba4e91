//! The first line of a plan, which is all that many people read.

use capi_fleet::{Fate, Summary};
use capi_topology::Severity;

use super::Report;
use crate::print::{Reporter, count};

impl Report {
    /// Nothing differs, something was compared, and nothing stood in the way of comparing it.
    pub(super) fn is_all_clear(&self, reporter: &Reporter) -> bool {
        self.ledger.is_all_clear(&self.outcomes)
            && self.only_on_old_side == 0
            && self.is_complete()
            && !reporter.has(Severity::Error)
    }

    pub(super) fn headline(&self, reporter: &Reporter) -> String {
        let summary = self.outcomes.summary();
        let clusters = count(summary.clusters, "Cluster");
        if self.is_all_clear(reporter) {
            return format!(
                "No changes to {clusters} with {}.",
                count(summary.machines, "machine")
            );
        }

        let mut parts = Vec::new();
        if summary.clusters == 0 {
            parts.push("No Cluster was compared".to_owned());
        } else {
            parts.push(format!(
                "{} of {clusters} affected",
                summary.clusters_affected
            ));
        }
        if summary.clusters_affected + summary.clusters_failed > 0 {
            parts.push(machines(&summary));
        }

        let ledger = &self.ledger;
        // Beside Clusters that change, an edit without an effect is not worth the first line.
        let mut without_effect = 0;
        if summary.clusters_affected == 0 {
            without_effect = ledger.count(Fate::NoEffect);
        }
        // A file that was removed by mistake must not read as no change. Beside a change, the note on it will do.
        let mut only_on_old_side = 0;
        if summary.clusters_affected == 0 {
            only_on_old_side = self.only_on_old_side;
        }
        let mut errors = 0;
        if summary.clusters_failed == 0 {
            errors = reporter.all(Severity::Error).count();
        }
        let counted = [
            (summary.clusters_deleted, "Cluster", " deleted"),
            (summary.clusters_failed, "Cluster", " could not be planned"),
            (errors, "error", ""),
            (ledger.staging_changes(), "edit", " to a class's staging"),
            (
                without_effect,
                "document",
                " changed without altering any Cluster's objects",
            ),
            (
                ledger.count(Fate::Unused),
                "document",
                " changed that no Cluster uses",
            ),
            (
                ledger.count(Fate::NotSelected),
                "document",
                " changed outside the selection",
            ),
            (
                ledger.count(Fate::NotPlanned),
                "document",
                " changed and not planned",
            ),
            (ledger.count(Fate::NotCompared), "document", " not compared"),
            (only_on_old_side, "document", " only on the old side"),
        ];
        for (number, noun, rest) in counted {
            if number > 0 {
                parts.push(format!("{}{rest}", count(number, noun)));
            }
        }

        let ending = if self.is_complete() {
            "."
        } else {
            ". This plan is incomplete."
        };
        parts.join("; ") + ending
    }
}

pub(super) fn machines(summary: &Summary) -> String {
    let all = count(summary.machines, "machine");
    let mut text = format!("{} of {all} replaced", summary.machines_replaced);
    let extras = [
        (summary.machines_possibly_replaced, "more may be"),
        (summary.machines_added, "added"),
        (summary.machines_removed, "removed"),
        (
            summary.control_plane_machines_removed,
            "of them from a control plane",
        ),
    ];
    for (number, what) in extras {
        if number > 0 {
            text += &format!(", {number} {what}");
        }
    }
    text
}
