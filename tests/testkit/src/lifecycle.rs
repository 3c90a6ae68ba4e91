//! A Runtime Extension that handles every lifecycle hook, and records its calls.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::http::Https;

const API_VERSION: &str = "hooks.runtime.cluster.x-k8s.io/v1alpha1";
const HOOKS: [&str; 10] = [
    "BeforeClusterCreate",
    "AfterControlPlaneInitialized",
    "BeforeClusterUpgrade",
    "BeforeControlPlaneUpgrade",
    "AfterControlPlaneUpgrade",
    "BeforeWorkersUpgrade",
    "AfterWorkersUpgrade",
    "AfterClusterUpgrade",
    "BeforeClusterDelete",
    "GenerateUpgradePlan",
];

/// Each handler is named for its hook, in lower case.
pub struct LifecycleExtension {
    server: Https,
    requests: Arc<Mutex<Vec<Value>>>,
}

impl LifecycleExtension {
    /// `answer` gets the hook and the request, and gives the fields that differ from a plain success.
    pub fn start(answer: impl Fn(&str, &Value) -> Value + Send + Sync + 'static) -> Self {
        let requests = Arc::<Mutex<Vec<Value>>>::default();
        let record = requests.clone();
        let server = Https::start(move |path, request| {
            if path.contains("/discovery") {
                return json!({"status": "Success", "handlers": handlers("")});
            }
            let hook = hook_of(&request).to_owned();
            assert_eq!(
                path,
                format!("/{API_VERSION}/{hook}/{hook}?timeout=10s").to_lowercase()
            );
            let mut response = json!({"status": "Success"});
            let fields = answer(&hook, &request);
            fields
                .as_object()
                .into_iter()
                .flatten()
                .for_each(|(field, value)| response[field] = value.clone());
            record.lock().unwrap().push(request);
            response
        });
        Self { server, requests }
    }

    /// For the Clusters of one namespace, and named for it. Only Cluster API fills in its [`Self::status`].
    pub fn config(&self, namespace: &str) -> Value {
        json!({
            "apiVersion": "runtime.cluster.x-k8s.io/v1beta2", "kind": "ExtensionConfig", "metadata": {"name": namespace},
            "spec": {
                "clientConfig": self.server.client_config(),
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
                "settings": {"team": "platform"},
            },
        })
    }

    pub fn status(name: &str) -> Value {
        json!({"handlers": handlers(&format!(".{name}"))})
    }

    pub fn requests(&self) -> Vec<Value> {
        self.requests.lock().unwrap().clone()
    }

    /// The [`Self::summary`] of each call, at its first time.
    pub fn distinct_calls(&self) -> Vec<String> {
        let mut calls = Vec::new();
        for call in self.requests().iter().map(Self::summary) {
            calls.extend((!calls.contains(&call)).then_some(call));
        }
        calls
    }

    /// The hook, its versions, and the steps of the control plane and of the workers.
    pub fn summary(request: &Value) -> String {
        let versions = [
            "kubernetes",
            "fromKubernetes",
            "fromControlPlaneKubernetes",
            "fromWorkersKubernetes",
            "toKubernetes",
        ];
        let versions = versions
            .iter()
            .filter_map(|field| Some(request[format!("{field}Version")].as_str()?.to_owned()));
        let plans = ["controlPlane", "workers"].into_iter().filter_map(|part| {
            let steps = request[format!("{part}Upgrades")].as_array()?.iter();
            Some(format!(
                "{part}={}",
                steps
                    .filter_map(|step| step["version"].as_str())
                    .collect::<Vec<_>>()
                    .join(",")
            ))
        });
        [hook_of(request).to_owned()]
            .into_iter()
            .chain(versions)
            .chain(plans)
            .collect::<Vec<_>>()
            .join(" ")
    }
}

fn hook_of(request: &Value) -> &str {
    request["kind"]
        .as_str()
        .and_then(|kind| kind.strip_suffix("Request"))
        .expect("a request names its hook")
}

fn handlers(suffix: &str) -> [Value; 10] {
    HOOKS.map(
        |hook| json!({"name": hook.to_lowercase() + suffix, "requestHook": {"apiVersion": API_VERSION, "hook": hook}}),
    )
}
