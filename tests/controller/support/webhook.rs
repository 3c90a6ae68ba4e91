//! A provider's admission webhook, for one namespace.

use base64::{Engine, engine::general_purpose::STANDARD};
use capi_testkit::{http::Https, reqwest::Method};
use serde_json::{Value, json};

use super::Site;

const PROBE: &str = "webhook-probe";

pub(crate) struct Webhook<'a> {
    site: &'a Site<'a>,
    configuration: Value,
}

impl<'a> Webhook<'a> {
    /// `review` gets each admission request, and gives a JSON patch or an objection. In force when this returns.
    pub(crate) fn start(
        site: &'a Site<'a>,
        review: fn(&Value) -> Result<Value, &'static str>,
    ) -> Self {
        let server = Https::start(move |_, mut message| {
            let request = message["request"].take();
            let verdict = if request["name"] == PROBE {
                Err(PROBE)
            } else {
                review(&request)
            };
            message["response"] = match verdict {
                Ok(patch) => {
                    json!({"allowed": true, "patchType": "JSONPatch", "patch": STANDARD.encode(patch.to_string())})
                }
                Err(objection) => json!({"allowed": false, "status": {"message": objection}}),
            };
            message["response"]["uid"] = request["uid"].clone();
            message
        });

        let configuration = site.api.create(&json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": site.namespace},
            "webhooks": [{
                "name": "provider.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30,
                "clientConfig": server.client_config(),
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": site.namespace}},
                "rules": [{"apiGroups": ["*"], "apiVersions": ["v1beta2"], "resources": ["*"], "scope": "Namespaced", "operations": ["CREATE", "UPDATE"]}],
            }],
        }));
        let webhook = Self {
            site,
            configuration,
        };
        site.until("the webhook is called", || webhook.is_in_force());
        webhook
    }

    pub(crate) fn remove(self) {
        self.site.api.delete(&self.configuration);
        self.site
            .until("the webhook is no longer called", || !self.is_in_force());
    }

    fn is_in_force(&self) -> bool {
        let probe = self.site.named("TestCluster", PROBE);
        let path = self
            .site
            .api
            .path(&probe)
            .replace(&format!("/{PROBE}"), "?dryRun=All");
        self.site
            .api
            .request(Method::POST, &path, Some(&probe))
            .is_err()
    }
}
