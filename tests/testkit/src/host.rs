//! The program under test, as a child process.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use reqwest::blocking::{Client, Response};
use serde_json::Value;

use crate::{Authority, Process, Scratch, eventually};

/// A command for `env!("CARGO_BIN_EXE_host")` that cannot reach the developer's own cluster, credentials or cache.
pub fn host(binary: &str) -> Command {
    let folder = Path::new(binary).with_file_name("test-home");
    let mut command = Command::new(binary);
    for variable in ["KUBECONFIG", "KUBERNETES_SERVICE_HOST", "DOCKER_CONFIG"] {
        command.env_remove(variable);
    }
    command
        .env("CAPI_WASM_CACHE_DIR", folder.join("cache"))
        .env("HOME", folder)
        .env("NO_PROXY", "*");
    command
}

/// The `address` of the JSON log line with this message, once there is one.
pub fn logged_address(process: &mut Process, message: &str) -> String {
    let line: Value = serde_json::from_str(&process.wait_for_line(&format!("\"{message}\"")))
        .expect("a JSON line");
    line["address"].as_str().expect("an address").to_owned()
}

/// The arguments of a pod's container, as the kubelet gives them in that namespace.
pub fn pod_arguments(pod: &Value, namespace: &str) -> Vec<String> {
    let container = &pod["containers"][0];
    let mut arguments: Vec<String> =
        serde_json::from_value(container["args"].clone()).expect("a list of arguments");
    for variable in container["env"].as_array().into_iter().flatten() {
        if variable["valueFrom"]["fieldRef"]["fieldPath"] == "metadata.namespace" {
            let reference = format!("$({})", variable["name"].as_str().expect("a name"));
            for argument in &mut arguments {
                *argument = argument.replace(&reference, namespace);
            }
        }
    }
    arguments
}

/// [`pod_arguments`] without the addresses and folders, which a test must choose for itself.
pub fn portable_arguments(pod: &Value, namespace: &str) -> Vec<String> {
    let mut arguments = pod_arguments(pod, namespace);
    arguments.retain(|flag| !flag.contains("listen=") && !flag.contains("-dir="));
    arguments
}

/// A running `host serve`, on ports and with a certificate of its own.
pub struct Serve {
    pub process: Process,
    pub authority: Authority,
    /// `127.0.0.1:PORT`, or `[::1]:PORT` if it listens everywhere.
    pub address: String,
    pub client: Client,
    health: String,
    certificates: Scratch,
}

impl Serve {
    /// Starts a [`host`] command that has `serve` and any flags but the addresses and `--cert-dir`; waits until ready.
    pub fn start(command: &mut Command) -> Self {
        Self::start_at(command, "127.0.0.1:0")
    }

    /// Listens on every interface, so it is only for a network namespace that has nothing but loopback.
    pub fn start_everywhere(command: &mut Command) -> Self {
        Self::start_at(command, ":0")
    }

    fn start_at(command: &mut Command, address: &str) -> Self {
        let (certificates, authority) = (Scratch::default(), Authority::default());
        authority.issue_for_loopback().write(certificates.path());
        command
            .args([
                "--listen",
                address,
                "--health-listen",
                address,
                "--cert-dir",
            ])
            .arg(certificates.path());
        let mut process = Process::start(command);
        let [health, address] = ["serving health and metrics", "serving"]
            .map(|message| logged_address(&mut process, message).replace("[::]", "[::1]"));
        process.wait_for_line("\"ready\"");
        Self {
            client: authority.client().build().expect("a client"),
            process,
            authority,
            address,
            health,
            certificates,
        }
    }

    pub fn cert_dir(&self) -> PathBuf {
        self.certificates.path().to_owned()
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.address)
    }

    /// The URL of `discovery`, or of a handler such as `generatepatches/generate`.
    pub fn hook_url(&self, hook: &str) -> String {
        format!(
            "{}/hooks.runtime.cluster.x-k8s.io/v1alpha1/{hook}",
            self.url()
        )
    }

    /// Calls a handler, with the longest timeout that there is, and expects status 200.
    #[track_caller]
    pub fn call(&self, hook: &str, request: &Value) -> Value {
        let url = self.hook_url(hook)
            + if hook.contains('?') {
                ""
            } else {
                "?timeout=30s"
            };
        let response = self
            .client
            .post(url)
            .json(request)
            .send()
            .expect("the server answers");
        assert_eq!(response.status(), 200, "{:?}", response.text());
        response.json().expect("a JSON answer")
    }

    /// The answer to DiscoverVariables, however long the module takes to compile.
    pub fn discover(&self, settings: &Value) -> Value {
        let is_final = |answer: &Value| {
            !answer["message"]
                .to_string()
                .contains("still being fetched or compiled")
        };
        let ask = || {
            self.call(
                "discovervariables/discover",
                &serde_json::json!({"settings": settings}),
            )
        };
        eventually("the module is loaded", || Some(ask()).filter(is_final))
    }

    /// Gets `/healthz`, `/readyz` or `/metrics`.
    pub fn probe(&self, path: &str) -> Response {
        self.client
            .get(format!("http://{}{path}", self.health))
            .send()
            .expect("the server answers")
    }
}
