//! Two replicas of `host rollouts`, with the rights that `deploy/rollouts` gives them.

use std::{
    path::PathBuf,
    sync::{Mutex, OnceLock},
};

use capi_testkit::{Process, Scratch, free_port};
use serde_json::{Value, json};

use crate::management::{Management, host, manifests, project};

const NAME: &str = "capi-wasm-rollouts";

/// There is no Service, so only the first gets calls. Either may be the leader.
pub(super) struct Replicas {
    kubeconfig: PathBuf,
    certificates: Scratch,
    ports: [u16; 2],
    processes: Mutex<Vec<Process>>,
}

impl Replicas {
    /// They run from the first call on, under either controller.
    pub(super) fn shared(management: &'static Management) -> &'static Self {
        static SHARED: OnceLock<Replicas> = OnceLock::new();
        SHARED.get_or_init(|| Self::install(management))
    }

    fn install(management: &Management) -> Self {
        let api = &management.api;
        for file in ["namespace.yaml", "rbac.yaml", "dry-run-policy.yaml"] {
            for manifest in manifests(&project("deploy/rollouts").join(file)) {
                api.apply(&manifest);
            }
        }
        let replicas = Self {
            kubeconfig: api.kubeconfig_for(NAME, NAME),
            certificates: Scratch::default(),
            ports: [free_port(), free_port()],
            processes: Mutex::default(),
        };
        management
            .authority
            .issue_for_loopback()
            .write(replicas.certificates.path());
        let processes = replicas.ports.map(|port| replicas.start(port));
        replicas.processes.lock().unwrap().extend(processes);

        replicas.register(management);
        replicas
    }

    pub(super) fn register(&self, management: &Management) -> Value {
        let mut config = manifests(&project("deploy/rollouts/extension-config.yaml")).remove(0);
        config["metadata"]["annotations"] = json!({});
        let url = format!("https://127.0.0.1:{}", self.ports[0]);
        config["spec"]["clientConfig"] =
            json!({"url": url, "caBundle": management.authority.bundle()});
        management.register(&config)
    }

    fn start(&self, port: u16) -> Process {
        let mut command = host();
        command.args(["rollouts", "--lease-duration=4s", "--lease-namespace", NAME]);
        command.arg(format!("--listen=127.0.0.1:{port}"));
        command.arg("--cert-dir").arg(self.certificates.path());
        command.arg("--kubeconfig").arg(&self.kubeconfig);
        let mut process = Process::start(&mut command);
        process.wait_for_line("\"ready\"");
        process
    }

    /// With SIGKILL, and starts it again.
    pub(super) fn kill(&self, replica: usize) {
        let mut processes = self.processes.lock().unwrap();
        let log = processes.remove(replica).log();
        assert!(!log.contains("forbidden"), "{log}");
        processes.insert(replica, self.start(self.ports[replica]));
    }

    pub(super) fn logs(&self) -> String {
        self.processes
            .lock()
            .unwrap()
            .iter()
            .map(Process::log)
            .collect()
    }
}
