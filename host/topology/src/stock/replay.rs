//! The patches that give a group's templates the specs that are applied now, so that stock finds nothing to write.
//!
//! A wrong replay would cause the very rollout that it is meant to prevent. So each is tried first, by the same dry run
//! that stock will make, and the call fails if none passes.

use capi_hooks::{Patch, PatchType};
use serde_json::{Map, Value, json};

use super::{
    CannotHold, StockCall,
    call::{INNER_SPEC, SentTemplate},
    references::is_made_from,
    writes::{INNER_METADATA, spec_difference},
};
use crate::{Comparer, Current, Group, Key, Objects, Part, ReadError, Slot, json, view::Object};

impl StockCall {
    /// `applied` gives the part of an object that the topology last applied, or `None` if the object does not record it.
    pub fn replay(
        &self,
        group: &Group,
        current: &Current,
        objects: &dyn Objects,
        comparer: &dyn Comparer,
        applied: &dyn Fn(&Value) -> Result<Option<Value>, ReadError>,
    ) -> Result<Vec<Patch>, CannotHold> {
        let mut patches = Vec::new();
        for (slot, sent) in self
            .templates
            .range(group.main()..=group.slot(Part::Machine))
        {
            let Some(existing) = current.objects.get(slot) else {
                continue;
            };
            check_same_object(slot, sent, existing)?;
            let wanted = self.body(slot, &sent.object, existing, objects)?;
            if spec_difference(slot, existing, &wanted, comparer)?.is_none() {
                continue;
            }

            // The topology's own fields are best, because it then takes over no default and nobody else's field.
            // Where they are unknown, an apply removes nothing, so it is enough to undo what the change sets.
            // After a change of API version it does remove fields, and only the whole object is sure to have them.
            let mut candidates = Vec::from_iter(applied(existing)?);
            candidates.push(restricted_to(&wanted, existing));
            candidates.push(Value::clone(existing));
            let template =
                self.first_without_effect(slot, &candidates, existing, objects, comparer)?;
            let operations = json!([{"op": "add", "path": "/spec", "value": template["spec"]}]);
            patches.push(Patch {
                uid: sent.uid.clone(),
                patch_type: PatchType::Json,
                patch: operations.to_string().into_bytes(),
            });
        }
        Ok(patches)
    }

    /// The template that is made from the first candidate for which stock would leave the spec of `existing` alone.
    fn first_without_effect(
        &self,
        slot: &Slot,
        candidates: &[Value],
        existing: &Value,
        objects: &dyn Objects,
        comparer: &dyn Comparer,
    ) -> Result<Value, CannotHold> {
        let mut why = String::new();
        for candidate in candidates {
            let template = with_spec_of(candidate, slot, &self.templates[slot].object);
            let body = self.body(slot, &template, existing, objects)?;
            why = match spec_difference(slot, existing, &body, comparer) {
                Ok(None) => return Ok(template),
                Ok(Some(left)) => {
                    let fields =
                        json::differences(&left.before["spec"], &left.after["spec"], "/spec");
                    let first = fields.first().map_or("/spec", String::as_str);
                    format!(
                        "Cluster API lets no patch undo the change to {}",
                        json::field_path(first)
                    )
                }
                Err(error) => error.to_string(),
            };
        }
        Err(CannotHold::Unpatchable(slot.clone(), why))
    }
}

/// Stock compares our answer with the object that it has read, which must be the one whose spec we replay.
fn check_same_object(slot: &Slot, sent: &SentTemplate, existing: &Value) -> Result<(), CannotHold> {
    let key = Key::of(existing);
    if !is_made_from(&key, Object(&sent.object)) {
        let why = format!(
            "it changes from {} to {}",
            key.kind,
            Object(&sent.object).kind()
        );
        return Err(CannotHold::Unpatchable(slot.clone(), why));
    }
    if sent.current_name.as_ref().is_some_and(|it| *it != key.name) {
        return Err(CannotHold::StockIsBehind(Box::new(key)));
    }
    Ok(())
}

/// The template from which stock would make the spec of `object`.
fn with_spec_of(object: &Value, slot: &Slot, sent: &Value) -> Value {
    // A field that is missing from the answer would keep its value from the class, so it is given as empty.
    let or_empty = |path: &[&str]| json::get(object, path).cloned().unwrap_or(json!({}));
    let mut template = json!({"spec": sent["spec"]});
    if !slot.rotates() {
        json::set(&mut template, &INNER_SPEC, or_empty(&["spec"]));
        return template;
    }
    for path in [&INNER_SPEC[..], &INNER_METADATA[0], &INNER_METADATA[1]] {
        if json::get(object, path).is_some() || json::get(sent, path).is_some() {
            json::set(&mut template, path, or_empty(path));
        }
    }
    template
}

/// The fields of `existing` that `wanted` has too. A list is taken whole.
fn restricted_to(wanted: &Value, existing: &Value) -> Value {
    let (Value::Object(wanted), Value::Object(existing)) = (wanted, existing) else {
        return existing.clone();
    };
    let mut shared = Map::new();
    for (key, value) in existing {
        if let Some(wanted_value) = wanted.get(key) {
            shared.insert(key.clone(), restricted_to(wanted_value, value));
        }
    }
    Value::Object(shared)
}
