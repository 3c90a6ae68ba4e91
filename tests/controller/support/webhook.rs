//! A provider's admission webhook, for one namespace.

use std::{io::Write, sync::Arc};

use base64::{Engine, engine::general_purpose::STANDARD};
use capi_testkit::{Authority, reqwest::Method};
use rustls::{
    ServerConfig, ServerConnection, StreamOwned,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use serde_json::{Value, json};

use super::{Site, http};

const PROBE: &str = "webhook-probe";

pub(crate) struct Webhook<'a> {
    site: &'a Site<'a>,
    configuration: Value,
}

impl<'a> Webhook<'a> {
    /// `review` gets each admission request, and gives a JSON patch or an objection. In force when this returns.
    pub(crate) fn start(site: &'a Site<'a>, review: fn(&Value) -> Result<Value, &'static str>) -> Self {
        let authority = Authority::default();
        let identity = authority.issue_for_loopback();
        let certificate = CertificateDer::from_pem_slice(identity.certificate.as_bytes()).unwrap();
        let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).unwrap();
        let tls =
            ServerConfig::builder_with_provider(capi_management::tls::provider()).with_safe_default_protocol_versions();
        let tls = Arc::new(tls.unwrap().with_no_client_auth().with_single_cert(vec![certificate], key).unwrap());
        let port = http::serve(move |connection| {
            let mut stream = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), connection);
            let mut message: Value = serde_json::from_slice(&http::read(&mut stream)?.body)?;
            let request = message["request"].take();
            message["response"] = match if request["name"] == PROBE { Err(PROBE) } else { review(&request) } {
                Ok(patch) => {
                    json!({"allowed": true, "patchType": "JSONPatch", "patch": STANDARD.encode(patch.to_string())})
                }
                Err(objection) => json!({"allowed": false, "status": {"message": objection}}),
            };
            message["response"]["uid"] = request["uid"].clone();
            write!(stream, "{}{message}", http::head(200))?;
            stream.conn.send_close_notify();
            stream.flush()
        });

        let configuration = site.api.create(&json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": site.namespace},
            "webhooks": [{
                "name": "provider.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30,
                "clientConfig": {"url": format!("https://127.0.0.1:{port}"), "caBundle": authority.bundle()},
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": site.namespace}},
                "rules": [{"apiGroups": ["*"], "apiVersions": ["v1beta2"], "resources": ["*"], "scope": "Namespaced", "operations": ["CREATE", "UPDATE"]}],
            }],
        }));
        let webhook = Self { site, configuration };
        site.until("the webhook is called", || webhook.is_in_force());
        webhook
    }

    pub(crate) fn remove(self) {
        self.site.api.delete(&self.configuration);
        self.site.until("the webhook is no longer called", || !self.is_in_force());
    }

    fn is_in_force(&self) -> bool {
        let probe = self.site.named("TestCluster", PROBE);
        let path = self.site.api.path(&probe).replace(&format!("/{PROBE}"), "?dryRun=All");
        self.site.api.request(Method::POST, &path, Some(&probe)).is_err()
    }
}
