//! The mutating webhook that gives a control plane its machine template's new name in one write.

use capi_topology::{Key, carry_template_name, keys};
use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::{Value, json};

pub(super) const PATH: &str = "/carry-template-name";

#[derive(Deserialize)]
pub(super) struct Review {
    request: Request,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    uid: String,
    #[serde(default)]
    object: Value,
    #[serde(default)]
    old_object: Value,
    #[serde(default)]
    options: Value,
    #[serde(default)]
    dry_run: bool,
}

impl Review {
    /// Allows every write, and patches only those of Cluster API's topology controller.
    pub(super) fn answer(self) -> Value {
        let Request {
            uid,
            object,
            old_object,
            options,
            dry_run,
        } = self.request;
        let mut response = json!({"uid": uid, "allowed": true});
        let edits = carry_template_name(&old_object, &object);
        if !edits.is_empty() && options["fieldManager"] == keys::FIELD_MANAGER {
            if !dry_run {
                tracing::info!(object = %Key::of(&object), "carried a machine template's new name");
            }
            let mut operations = Vec::new();
            for (path, value) in edits {
                operations.push(json!({"op": "replace", "path": path, "value": value}));
            }
            let patch = Value::Array(operations);
            response["patch"] = json!(ByteString(patch.to_string().into_bytes()));
            response["patchType"] = "JSONPatch".into();
        }
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
    }
}
