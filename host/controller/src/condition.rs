//! Writes conditions, both where v1beta2 has them and where v1beta1 clients still look.

use std::fmt::Display;

use capi_management::view::metadata;
use capi_topology::{
    json::items,
    view::{ConditionStatus, Conditions},
};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::effect::Effect;

/// This is the limit for a v1beta1 condition, which is lower than that for a v1beta2 one.
const MESSAGE_BYTES: usize = 10_240;

pub(crate) const ROLLOUT_WAITING: &str = "RolloutWaiting";

/// A condition that the controller wants to write. It gets its time and its generation when it is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct NewCondition {
    type_: &'static str,
    status: ConditionStatus,
    reason: &'static str,
    message: String,
}

impl NewCondition {
    pub(crate) fn new(type_: &'static str, status: ConditionStatus, reason: &'static str) -> Self {
        Self {
            type_,
            status,
            reason,
            message: String::new(),
        }
    }

    pub(crate) fn with_message(mut self, message: impl Display) -> Self {
        self.message = message.to_string();
        let end = self.message.floor_char_boundary(MESSAGE_BYTES);
        self.message.truncate(end);
        self
    }

    /// Gives the effect that writes the condition. Its `observedGeneration` is that of `object` as it was read.
    pub(crate) fn set_on(self, object: &Value) -> Effect<'_> {
        let generation = metadata(object).generation();
        Effect::annotate(object, move |latest| {
            status_patch(latest, |status| self.set_in(status, generation))
        })
    }

    /// Whether the object already has this reason and message, for whichever generation.
    pub(crate) fn is_reported_by(&self, object: &Value) -> bool {
        match Conditions::of(object).get(self.type_) {
            Some(old) => old.reason == self.reason && old.message == self.message,
            None => false,
        }
    }

    pub(crate) fn set_in(&self, status: &mut Value, observed_generation: Option<u64>) {
        let condition = json!({
            "type": self.type_,
            "status": self.status_text(),
            "reason": self.reason,
            "message": self.message,
            "observedGeneration": observed_generation,
        });
        upsert(&mut status["conditions"], condition);
        // v1beta1 has no such conditions.
        if !["Paused", ROLLOUT_WAITING].contains(&self.type_) {
            let deprecated = &mut status["deprecated"]["v1beta1"]["conditions"];
            upsert(deprecated, self.as_v1beta1());
        }
    }

    fn as_v1beta1(&self) -> Value {
        let type_ = match self.type_ {
            "VariablesReady" => "VariablesReconciled",
            other => other,
        };
        let (reason, severity) = match self.reason {
            "ReconcileFailed" => ("TopologyReconcileFailed", "Error"),
            "VariableDiscoveryFailed" => (self.reason, "Error"),
            "RefVersionsNotUpToDate" => ("OutdatedRefVersions", "Warning"),
            other => (other, "Info"),
        };
        let mut condition = json!({"type": type_, "status": self.status_text()});
        if self.status != ConditionStatus::True {
            condition["reason"] = reason.into();
            condition["message"] = self.message.as_str().into();
        }
        if self.status == ConditionStatus::False {
            condition["severity"] = severity.into();
        }
        condition
    }

    fn status_text(&self) -> &'static str {
        match self.status {
            ConditionStatus::True => "True",
            ConditionStatus::False => "False",
            ConditionStatus::Unknown => "Unknown",
        }
    }
}

pub(crate) fn remove<'a>(object: &'a Value, type_: &'static str) -> Effect<'a> {
    Effect::annotate(object, move |latest| {
        Conditions::of(latest).get(type_)?;
        let mut others = items(&latest["status"]["conditions"]).to_vec();
        others.retain(|condition| condition["type"] != type_);
        Some(json!({"status": {"conditions": others}}))
    })
}

/// Replaces the condition of the same type, or adds it. The list stays JSON, so that other controllers' conditions are
/// written back exactly as they were.
fn upsert(list: &mut Value, mut new: Value) {
    let now = Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ");
    new["lastTransitionTime"] = now.to_string().into();

    let mut conditions = items(list).to_vec();
    match conditions.iter_mut().find(|old| old["type"] == new["type"]) {
        Some(old) => {
            if old["status"] == new["status"] {
                new["lastTransitionTime"] = old["lastTransitionTime"].take();
            }
            *old = new;
        }
        None => conditions.push(new),
    }
    *list = conditions.into();
}

/// Lets `change` edit a copy of the object's status, and gives a merge patch of the fields that then differ, if any do.
pub(crate) fn status_patch(object: &Value, change: impl FnOnce(&mut Value)) -> Option<Value> {
    let old_status = &object["status"];
    let mut status = old_status.clone();
    change(&mut status);
    let fields = status.as_object_mut()?;
    fields.retain(|field, value| old_status[field] != *value);
    if fields.is_empty() {
        return None;
    }
    Some(json!({"status": status}))
}
