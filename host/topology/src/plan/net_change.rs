//! How one object differs between the start and the end of a forecast, however often it is written in between.

use std::sync::Arc;

use serde_json::Value;

use super::{Change, Comparer, Difference, FieldComparer, Planner, compare::content};
use crate::{Code, Current, Diagnostic, Key, Part, Slot, json, view::Object};

/// The net change to one object.
#[derive(Clone, Debug)]
pub struct ObjectChange {
    pub slot: Slot,
    pub change: Change,
    /// The object as it is or, if it is new, as it will be.
    pub key: Key,
    /// The name that a rotation gives it.
    pub new_name: Option<String>,
    /// This is null on the side where the object does not exist.
    pub difference: Arc<Difference>,
    /// Pointers to the fields that change in an update or rotation.
    pub fields: Vec<String>,
    /// The patches that write those fields.
    pub patches: Vec<String>,
}

impl ObjectChange {
    fn new(slot: &Slot, change: Change, object: &Value, difference: Arc<Difference>) -> Self {
        let fields = match change {
            Change::Update | Change::Rotate => {
                json::differences(&difference.before, &difference.after, "")
            }
            Change::Create | Change::Delete => Vec::new(),
        };
        Self {
            slot: slot.clone(),
            change,
            key: Key::of(object),
            new_name: None,
            difference,
            fields,
            patches: Vec::new(),
        }
    }

    fn creation(slot: &Slot, object: &Value) -> Self {
        let difference = Difference {
            before: Value::Null,
            after: content(object),
        };
        Self::new(slot, Change::Create, object, Arc::new(difference))
    }

    pub(super) fn deletion(slot: &Slot, object: &Value) -> Self {
        let difference = Difference {
            before: content(object),
            after: Value::Null,
        };
        Self::new(slot, Change::Delete, object, Arc::new(difference))
    }
}

impl Planner<'_> {
    /// `None` if the slot's object ends as it started.
    pub(super) fn net_change(
        &mut self,
        slot: &Slot,
        start: &Current,
        end: &Current,
        is_chained_upgrade: bool,
    ) -> Result<Option<ObjectChange>, Diagnostic> {
        match (start.objects.get(slot), end.objects.get(slot)) {
            (None, None) => Ok(None),
            (Some(old), None) => Ok(Some(ObjectChange::deletion(slot, old))),
            (None, Some(new)) => {
                self.check_creation(slot, new)?;
                Ok(Some(ObjectChange::creation(slot, new)))
            }
            (Some(old), Some(new)) if Arc::ptr_eq(old, new) => Ok(None),
            (Some(old), Some(new)) => self.update_or_rotation(slot, old, new, is_chained_upgrade),
        }
    }

    fn check_creation(&self, slot: &Slot, object: &Value) -> Result<(), Diagnostic> {
        self.comparer.check_create(object).map_err(|error| {
            let kind = Object(object).kind();
            let message = format!("the {kind} of the {slot} cannot be created: {error}");
            self.error(Code::Refused, message)
        })
    }

    fn update_or_rotation(
        &mut self,
        slot: &Slot,
        old: &Arc<Value>,
        new: &Arc<Value>,
        is_chained_upgrade: bool,
    ) -> Result<Option<ObjectChange>, Diagnostic> {
        let old_key = Key::of(old);
        let new_key = Key::of(new);
        let difference = if old_key.kind != new_key.kind || old_key.group != new_key.group {
            Some(Arc::new(Difference::of_contents(old, new)))
        } else if is_chained_upgrade && slot.part == Part::Main {
            // A dry run would try the whole chain of versions as one step, which a webhook would rightly refuse.
            let difference = FieldComparer::default().compare(old, new);
            difference.unwrap_or_default().map(Arc::new)
        } else {
            // A comparer takes only two objects of the same name.
            self.ask_comparer(old, &with_name(new, &old_key.name))?
        };

        if old_key == new_key {
            return Ok(difference.map(|it| ObjectChange::new(slot, Change::Update, old, it)));
        }
        // A template can end with a new name and its old content, which is still a rotation.
        let difference = difference.unwrap_or_else(|| Arc::new(Difference::of_contents(old, old)));
        let mut rotation = ObjectChange::new(slot, Change::Rotate, old, difference);
        rotation.new_name = Some(new_key.name);
        Ok(Some(rotation))
    }
}

fn with_name(object: &Arc<Value>, name: &str) -> Arc<Value> {
    let mut renamed = object.clone();
    if Object(object).name() != name {
        Arc::make_mut(&mut renamed)["metadata"]["name"] = name.into();
    }
    renamed
}
