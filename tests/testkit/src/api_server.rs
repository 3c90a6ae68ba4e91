//! A real etcd and kube-apiserver on loopback, with RBAC and Cluster API's CRDs but no controllers.

use std::{
    collections::HashMap,
    fs,
    path::PathBuf,
    sync::{Mutex, OnceLock},
};

use reqwest::{Method, blocking::Client};
use serde_json::{Value, json};

use crate::{Authority, Identity, Process, Scratch, crds, free_port, tools::tool};

pub(crate) const ADMIN_TOKEN: &str = "test-token";
/// The program under test has a name of its own, so that the audit log tells its requests from the test's.
const HOST_TOKEN: &str = "host-token";

/// Whether requests are logged, with their bodies, for [`ApiServer::audit`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audit {
    On,
    Off,
}

pub struct ApiServer {
    server: Mutex<Option<Process>>,
    _etcd: Process,
    scratch: Scratch,
    arguments: Vec<String>,
    authority: Authority,
    pub(crate) url: String,
    pub(crate) client: Client,
    /// Each kind's plural and whether it is namespaced, by API version and kind.
    pub(crate) resources: Mutex<HashMap<(String, String), (String, bool)>>,
}

impl ApiServer {
    /// One audited server for all the tests of a binary. Each should keep to a [`Self::namespace`] of its own.
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<ApiServer> = OnceLock::new();
        SHARED.get_or_init(|| Self::start(Audit::On))
    }

    /// A server of one's own, which costs several seconds.
    pub fn start(audit: Audit) -> Self {
        let api = Self::without_crds(audit);
        api.install_crds(&crds::cluster_api());
        api
    }

    pub fn without_crds(audit: Audit) -> Self {
        let (scratch, authority) = (Scratch::default(), Authority::default());
        let [etcd_url, peer_url] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let etcd = Process::start(
            tool("etcd")
                .arg("--data-dir")
                .arg(scratch.path().join("etcd"))
                .args([
                    "--unsafe-no-fsync",
                    &format!("--listen-client-urls={etcd_url}"),
                    &format!("--advertise-client-urls={etcd_url}"),
                    &format!("--listen-peer-urls={peer_url}"),
                ]),
        );

        let port = free_port();
        let url = format!("https://127.0.0.1:{port}");
        let Identity { certificate, key } = authority.issue_for_loopback();
        let (certificate, key) = (
            scratch.write("tls.crt", certificate),
            scratch.write("tls.key", key),
        );
        let users = format!(
            "{ADMIN_TOKEN},test,test,system:masters\n{HOST_TOKEN},host,host,system:masters\n"
        );
        let mut arguments = vec![
            format!("--etcd-servers={etcd_url}"),
            format!("--secure-port={port}"),
            format!("--tls-cert-file={certificate}"),
            format!("--tls-private-key-file={key}"),
            format!("--token-auth-file={}", scratch.write("tokens.csv", users)),
            format!("--service-account-key-file={certificate}"),
            format!("--service-account-signing-key-file={key}"),
            format!("--service-account-issuer={url}"),
        ];
        if audit == Audit::On {
            let policy = json!({
                "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
                "rules": [{"level": "None", "users": ["system:apiserver", "test"]}, {"level": "Request"}],
            });
            arguments.push(format!(
                "--audit-policy-file={}",
                scratch.write("audit.json", policy.to_string())
            ));
            arguments.push(format!(
                "--audit-log-path={}",
                scratch.write("audit.log", "")
            ));
            arguments.push("--audit-log-maxsize=4000".to_owned());
        }
        let client = authority.client().build().expect("a client");
        let (server, resources) = Default::default();
        let api = Self {
            server,
            _etcd: etcd,
            scratch,
            arguments,
            authority,
            url,
            client,
            resources,
        };
        api.write_kubeconfig("kubeconfig", HOST_TOKEN, "default");
        api.restart();
        api
    }

    /// Kills the API server. etcd keeps the objects.
    pub fn stop(&self) {
        *self.server.lock().unwrap() = None;
    }

    /// Starts the API server afresh on the same port, and waits until it is ready.
    pub fn restart(&self) {
        self.stop();
        let mut server = Process::start(tool("kube-apiserver").args(&self.arguments).args([
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=127.1.0.0/24",
            "--authorization-mode=RBAC",
            "--disable-admission-plugins=ServiceAccount",
            "--enable-priority-and-fairness=false",
        ]));
        server.wait_until("it is ready", |_| {
            let answer = self
                .client
                .get(format!("{}/readyz", self.url))
                .bearer_auth(ADMIN_TOKEN)
                .send()
                .ok()?;
            answer.status().is_success().then_some(())
        });
        *self.server.lock().unwrap() = Some(server);
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// As PEM.
    pub fn ca(&self) -> String {
        self.authority.pem()
    }

    /// A kubeconfig for the user `host`, who may do anything.
    pub fn kubeconfig(&self) -> PathBuf {
        self.scratch.path().join("kubeconfig")
    }

    /// A kubeconfig with the rights and the namespace of an existing ServiceAccount.
    pub fn kubeconfig_for(&self, namespace: &str, service_account: &str) -> PathBuf {
        let path =
            format!("/api/v1/namespaces/{namespace}/serviceaccounts/{service_account}/token");
        let granted = self
            .request(Method::POST, &path, Some(&json!({"spec": {}})))
            .expect("a token");
        let name = format!("kubeconfig-{}", fastrand::u64(..));
        let token = granted["status"]["token"].as_str().expect("a token");
        self.write_kubeconfig(&name, token, namespace)
    }

    fn write_kubeconfig(&self, name: &str, token: &str, namespace: &str) -> PathBuf {
        let cluster =
            json!({"server": self.url, "certificate-authority-data": self.authority.bundle()});
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
        });
        self.scratch.write(name, kubeconfig.to_string()).into()
    }

    /// The audit events of every request made with one of our kubeconfigs, oldest first.
    pub fn audit(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.scratch.path().join("audit.log"))
            .expect("the server was started with Audit::On");
        let whole_lines = log
            .split_inclusive('\n')
            .filter(|line| line.ends_with('\n'));
        whole_lines
            .map(|line| serde_json::from_str(line).expect("an audit event"))
            .collect()
    }

    /// The audit events of creates, updates, patches and deletes in a namespace, dry runs included.
    pub fn writes(&self, namespace: &str) -> Vec<Value> {
        let is_write = |event: &Value| {
            !["get", "list", "watch"]
                .iter()
                .any(|verb| event["verb"] == *verb)
        };
        self.audit()
            .into_iter()
            .filter(|event| event["objectRef"]["namespace"] == namespace && is_write(event))
            .collect()
    }
}
