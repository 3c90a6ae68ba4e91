//! What stock would write if a call were answered with no patches. Upstream: `updateDesiredState` and `reconcileState`.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::{Value, json};

use super::{
    CannotHold, StockCall,
    call::INNER_SPEC,
    references::{is_made_from, reference_path},
};
use crate::{
    Action, Change, Comparer, Current, Difference, Group, Key, Objects, Part, Plan, Release, Slot,
    base, json, patch::drop_blank_endpoint, view::Object,
};

pub(super) const INNER_METADATA: [[&str; 4]; 2] = [
    ["spec", "template", "metadata", "labels"],
    ["spec", "template", "metadata", "annotations"],
];

/// A write that replaces machines although no template shows it. No patch can hold it back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnseenWrite {
    LeavesOnDelete,
    /// Stock applies a control plane that goes back to v1beta1, if only to own its fields at that version.
    SortsArguments,
}

impl UnseenWrite {
    pub fn why_unpatchable(self) -> &'static str {
        match self {
            Self::LeavesOnDelete => "it leaves the strategy OnDelete, which is in no template",
            Self::SortsArguments => "it goes back to v1beta1, which sorts its arguments",
        }
    }
}

impl StockCall {
    /// Fails unless stock has read the class's templates as they are now. It does not watch them, and reads them from
    /// a cache.
    pub fn check_templates(&self, objects: &dyn Objects) -> Result<(), CannotHold> {
        for slot in self.templates.keys() {
            self.class_template(slot, objects)?;
        }
        Ok(())
    }

    /// The writes to the specs of these groups. Metadata is left out, because it replaces no machine.
    pub fn plan(
        &self,
        groups: &BTreeSet<Group>,
        unseen: &BTreeMap<Group, UnseenWrite>,
        current: &Current,
        objects: &dyn Objects,
        comparer: &dyn Comparer,
    ) -> Result<Plan, CannotHold> {
        let mut actions = Vec::new();
        for group in groups {
            let unseen = unseen.get(group).copied();
            actions.extend(self.actions(group, unseen, current, objects, comparer)?);
        }
        Ok(Plan {
            actions,
            progress: Default::default(),
            desired: Arc::default(),
        })
    }

    fn actions(
        &self,
        group: &Group,
        unseen: Option<UnseenWrite>,
        current: &Current,
        objects: &dyn Objects,
        comparer: &dyn Comparer,
    ) -> Result<Vec<Action>, CannotHold> {
        let Some(main) = current.objects.get(&group.main()) else {
            return Ok(Vec::new());
        };
        let mut actions = Vec::new();
        let mut main_difference = None;
        let mut rotated = Vec::new();
        for (slot, sent) in self
            .templates
            .range(group.main()..=group.slot(Part::Machine))
        {
            let Some(existing) = current.objects.get(slot) else {
                continue;
            };
            let body = self.body(slot, &sent.object, existing, objects)?;
            let difference = if is_made_from(&Key::of(existing), Object(&sent.object)) {
                spec_difference(slot, existing, &body, comparer)?
            } else {
                Some(Difference::of_contents(existing, &body))
            };
            let Some(difference) = difference else {
                continue;
            };
            if slot.part == Part::Main {
                main_difference = Some(difference);
            } else if slot.rotates() {
                rotated.push(slot);
            } else {
                actions.push(update(slot, existing, difference));
            }
        }

        // Stock chooses a rotated template's name at random. Any other name outdates the same machines.
        for slot in rotated {
            let difference =
                main_difference.get_or_insert_with(|| Difference::of_contents(main, main));
            if let Some(mut path) = reference_path(slot, main) {
                path.push("name");
                json::set(&mut difference.after, &path, "rotated");
            }
        }
        if let Some(unseen) = unseen {
            let difference =
                main_difference.get_or_insert_with(|| Difference::of_contents(main, main));
            if unseen == UnseenWrite::LeavesOnDelete {
                json::remove(&mut difference.after, &["spec", "rollout", "strategy"]);
            }
        }
        if let Some(difference) = main_difference {
            actions.push(update(&group.main(), main, difference));
        }
        Ok(actions)
    }

    /// The body that stock applies to `existing`, if the patches leave the slot's template as `patched`. It has the
    /// metadata of `existing`, so that only the spec can differ.
    pub(super) fn body(
        &self,
        slot: &Slot,
        patched: &Value,
        existing: &Value,
        objects: &dyn Objects,
    ) -> Result<Value, CannotHold> {
        let mut body = json!({"apiVersion": existing["apiVersion"], "kind": existing["kind"]});
        for field in [
            "name",
            "namespace",
            "labels",
            "annotations",
            "ownerReferences",
        ] {
            if let Some(value) = existing["metadata"].get(field) {
                body["metadata"][field] = value.clone();
            }
        }

        let unpatched = self.class_template(slot, objects)?;
        if slot.rotates() {
            copy(&unpatched, &["spec"], &mut body, &["spec"]);
            copy(patched, &INNER_SPEC, &mut body, &INNER_SPEC);
            if self.can_patch_metadata() {
                for path in INNER_METADATA {
                    copy(patched, &path, &mut body, &path);
                }
            }
            return Ok(body);
        }

        copy(&unpatched, &INNER_SPEC, &mut body, &["spec"]);
        copy(patched, &INNER_SPEC, &mut body, &["spec"]);
        if *slot == Group::ControlPlane.main() {
            // The topology sets these whatever patches do, so they are not ours to judge or to hold.
            for path in base::owned_fields(Release::V1_14) {
                copy(existing, &path, &mut body, &path);
            }
        }
        if slot.part == Part::Main {
            drop_blank_endpoint(&mut body);
        }
        Ok(body)
    }

    /// The class's template for a slot, without patches.
    fn class_template(&self, slot: &Slot, objects: &dyn Objects) -> Result<Arc<Value>, CannotHold> {
        let sent = &self.templates[slot].object;
        let key = Key::of(sent);
        // Since 1.15, a class can give only a kind in place of a template.
        if key.name.is_empty() {
            return Ok(Arc::default());
        }
        let is_what_stock_read = |stored: &Arc<Value>| {
            let mut fields = ["uid", "generation"].into_iter();
            fields.all(|field| stored["metadata"][field] == sent["metadata"][field])
        };
        let stored = objects.get(&key, Some(Object(sent).version()))?;
        stored
            .filter(is_what_stock_read)
            .ok_or(CannotHold::StockIsBehind(Box::new(key)))
    }
}

pub(super) fn spec_difference(
    slot: &Slot,
    existing: &Value,
    body: &Value,
    comparer: &dyn Comparer,
) -> Result<Option<Difference>, CannotHold> {
    match comparer.compare(existing, body) {
        Ok(difference) => Ok(difference.filter(Difference::changes_spec)),
        Err(error) => Err(CannotHold::Refused(slot.clone(), error)),
    }
}

/// Leaves the target as it is if the source has no such field.
fn copy(source: &Value, from: &[&str], target: &mut Value, to: &[&str]) {
    if let Some(value) = json::get(source, from) {
        json::set(target, to, value.clone());
    }
}

fn update(slot: &Slot, existing: &Arc<Value>, difference: Difference) -> Action {
    Action {
        slot: slot.clone(),
        change: Change::Update,
        current: Some(existing.clone()),
        desired: Some(Arc::new(difference.after.clone())),
        difference: Some(Arc::new(difference)),
    }
}
