//! Conditions, written both as v1beta2 has them and where v1beta1 clients still look.

use std::fmt::Display;

use capi_topology::json::items;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::effect::Effect;

/// The limit of a v1beta1 condition, which is the lower one.
const MESSAGE_BYTES: usize = 10_240;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Condition {
    pub(crate) kind: &'static str,
    pub(crate) status: &'static str,
    pub(crate) reason: &'static str,
    pub(crate) message: String,
}

impl Condition {
    pub(crate) fn holds(kind: &'static str, reason: &'static str) -> Self {
        Self {
            kind,
            status: "True",
            reason,
            message: String::new(),
        }
    }

    pub(crate) fn fails(kind: &'static str, reason: &'static str, message: impl Display) -> Self {
        let mut message = message.to_string();
        message.truncate(message.floor_char_boundary(MESSAGE_BYTES));
        Self {
            kind,
            status: "False",
            reason,
            message,
        }
    }

    /// As a judgement of the object's generation.
    pub(crate) fn set_on(self, object: &Value) -> Effect<'_> {
        let generation = &object["metadata"]["generation"];
        Effect::annotate(object, move |latest| {
            status_patch(latest, |status| self.set_in(status, generation))
        })
    }

    /// Whether the object already says this, of whichever generation.
    pub(crate) fn is_known_to(&self, object: &Value) -> bool {
        let says = |old: &Value| {
            old["type"] == self.kind
                && old["reason"] == self.reason
                && old["message"] == self.message
        };
        items(&object["status"]["conditions"]).iter().any(says)
    }

    /// `generation` is the one that was judged, which may be behind the object's.
    pub(crate) fn set_in(&self, status: &mut Value, generation: &Value) {
        let Self {
            kind,
            status: holds,
            reason,
            message,
        } = self;
        let new = json!({"type": kind, "status": holds, "reason": reason, "message": message, "observedGeneration": generation});
        upsert(&mut status["conditions"], new);
        if *kind != "Paused" {
            upsert(
                &mut status["deprecated"]["v1beta1"]["conditions"],
                self.as_v1beta1(),
            );
        }
    }

    fn as_v1beta1(&self) -> Value {
        let kind = if self.kind == "VariablesReady" {
            "VariablesReconciled"
        } else {
            self.kind
        };
        let (reason, severity) = match self.reason {
            "ReconcileFailed" => ("TopologyReconcileFailed", "Error"),
            "VariableDiscoveryFailed" => (self.reason, "Error"),
            "RefVersionsNotUpToDate" => ("OutdatedRefVersions", "Warning"),
            reason => (reason, "Info"),
        };
        let mut condition = json!({"type": kind, "status": self.status});
        if self.status != "True" {
            (condition["reason"], condition["message"]) =
                (reason.into(), self.message.as_str().into());
        }
        if self.status == "False" {
            condition["severity"] = severity.into();
        }
        condition
    }
}

fn upsert(list: &mut Value, mut new: Value) {
    let mut conditions = items(list).to_vec();
    let index = conditions.iter().position(|old| old["type"] == new["type"]);
    new["lastTransitionTime"] = match index.map(|index| &conditions[index]) {
        Some(old) if old["status"] == new["status"] => old["lastTransitionTime"].clone(),
        _ => Timestamp::now()
            .strftime("%Y-%m-%dT%H:%M:%SZ")
            .to_string()
            .into(),
    };
    match index {
        Some(index) => conditions[index] = new,
        None => conditions.push(new),
    }
    *list = conditions.into();
}

/// The merge patch that gives the object the status that `change` makes of its own, if that is another.
pub(crate) fn status_patch(object: &Value, change: impl FnOnce(&mut Value)) -> Option<Value> {
    let mut status = object["status"].clone();
    change(&mut status);
    let fields = status.as_object_mut()?;
    fields.retain(|field, value| object["status"][field] != *value);
    (!fields.is_empty()).then(|| json!({"status": status}))
}
