//! A management cluster of plain processes: an API server, the garbage collector, Cluster API's four managers, and
//! `host serve` or `host controller`.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{
        LazyLock, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use capi_testkit::{
    ApiServer, Audit, Authority, Process, Registry, Scratch, Serve, crds_in, eventually, free_port,
    module, tool, yaml_objects,
};
use serde_json::{Value, json};

pub(crate) const CLUSTER_API: &str = "cluster.x-k8s.io/v1beta2";
const PROVIDERS: [&str; 3] = ["bootstrap", "control-plane", "infrastructure"];
const GATES: &str = "KubeadmBootstrapFormatIgnition=true,RuntimeSDK=true";

/// Who reconciles topologies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Controller {
    /// With `host serve` as its extension.
    Stock,
    Host,
}

pub(crate) struct Management {
    pub(crate) api: ApiServer,
    /// Modules may come from here.
    pub(crate) registry: Registry,
    serve: Serve,
    pub(crate) authority: Authority,
    certificates: Scratch,
    core_webhook_port: u16,
    host_webhook_port: u16,
    /// The processes that differ between the two controllers.
    topology: Mutex<Option<(Controller, Vec<Process>)>>,
    providers: Vec<Process>,
    /// The gate `MachineTaintPropagation`, for the managers that start from now on.
    has_taints: AtomicBool,
}

pub(crate) fn host() -> Command {
    capi_testkit::host(env!("CARGO_BIN_EXE_host"))
}

pub(crate) fn module_dir() -> PathBuf {
    module("azure_json").parent().unwrap().to_owned()
}

/// A module with all of Cluster API's Go SDK in it needs more than the defaults.
pub(crate) fn module_flags() -> [String; 4] {
    let folder = format!("--module-dir={}", module_dir().display());
    [
        folder,
        "--max-module-size=128MiB".into(),
        "--max-compile-memory=4GiB".into(),
        "--max-compile-time=30m".into(),
    ]
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// An object's condition, or null if it has none for its present generation.
pub(crate) fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let is_current =
        |condition: &&Value| condition["observedGeneration"] == object["metadata"]["generation"];
    let mut conditions = items(&object["status"]["conditions"])
        .iter()
        .filter(is_current);
    conditions
        .find(|condition| condition["type"] == kind)
        .unwrap_or_default()
}

pub(crate) fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}

/// Such as `1.14`.
pub(crate) fn release() -> String {
    env::var("CAPI_RELEASE").expect("`make e2e` sets CAPI_RELEASE")
}

/// The folder of one of Cluster API's managers.
pub(crate) fn built(manager: &str) -> PathBuf {
    project("target/test-tools/cluster-api")
        .join(release())
        .join(manager)
}

pub(crate) fn manifests(path: &Path) -> Vec<Value> {
    yaml_objects(
        &fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display())),
    )
}

impl Management {
    /// The one management cluster of this process, with that controller in charge. Tests must run one at a time.
    pub(crate) fn under(controller: Controller) -> &'static Self {
        static SHARED: LazyLock<Management> = LazyLock::new(|| Management::start(Audit::Off));
        SHARED.hand_over_to(controller);
        &SHARED
    }

    pub(crate) fn start(audit: Audit) -> Self {
        let links = Command::new("ip")
            .args(["-oneline", "link", "show", "up"])
            .output()
            .expect("ip runs")
            .stdout;
        assert_eq!(
            links.split_inclusive(|&byte| byte == b'\n').count(),
            1,
            "run this with `make e2e`, on loopback"
        );

        let api = ApiServer::without_crds(audit);
        let (authority, certificates, registry) =
            (Authority::default(), Scratch::default(), Registry::start());
        authority.issue_for_loopback().write(certificates.path());
        let mut this = Self {
            serve: Serve::start_everywhere(
                host()
                    .args(["serve", "--allow-registry", registry.host()])
                    .args(module_flags()),
            ),
            registry,
            core_webhook_port: free_port(),
            host_webhook_port: free_port(),
            topology: Mutex::default(),
            providers: Vec::new(),
            has_taints: AtomicBool::new(true),
            api,
            authority,
            certificates,
        };

        let ports = PROVIDERS.map(|_| free_port());
        this.install_crds("core", this.core_webhook_port);
        PROVIDERS
            .iter()
            .zip(ports)
            .for_each(|(name, port)| this.install_crds(name, port));
        this.install_webhooks("core", this.core_webhook_port);
        this.hand_over_to(Controller::Stock);
        for (name, port) in PROVIDERS.into_iter().zip(ports) {
            this.providers.push(this.start_manager(name, port, true));
            this.install_webhooks(name, port);
        }
        this.providers.push(Process::start(
            tool("kube-controller-manager")
                .args([
                    "--controllers=garbagecollector,namespace",
                    "--leader-elect=false",
                    "--secure-port=0",
                ])
                .arg("--kubeconfig")
                .arg(this.api.kubeconfig()),
        ));
        this.install_own_extension();
        this.point_name_webhook_at(&this.serve.url());
        this
    }

    /// Follows the steps of docs/controller.md: the one in charge stops before the other starts.
    pub(crate) fn hand_over_to(&self, controller: Controller) {
        let mut topology = self.topology.lock().unwrap();
        if topology
            .as_ref()
            .is_some_and(|(in_charge, _)| *in_charge == controller)
        {
            return;
        }
        let was_running = topology.take().is_some();
        let (mut ours, mut exemptions) = (
            manifests(&project("deploy/controller/webhook.yaml")).remove(0),
            manifests(&project("deploy/controller/stock-patch.yaml")).remove(0),
        );
        let stock = json!({"apiVersion": ours["apiVersion"], "kind": ours["kind"], "metadata": {"name": "core"}});
        let mut processes = vec![self.start_manager(
            "core",
            self.core_webhook_port,
            controller == Controller::Stock,
        )];
        match controller {
            Controller::Stock => {
                exemptions["webhooks"]
                    .as_array_mut()
                    .unwrap()
                    .iter_mut()
                    .for_each(|it| it["matchConditions"] = Value::Null);
                self.api.patch_strategically(&stock, &exemptions);
                was_running.then(|| self.api.delete(&ours));
            }
            Controller::Host => {
                self.point_at(&mut ours, self.host_webhook_port);
                self.api.apply(&ours);
                self.api.patch_strategically(&stock, &exemptions);
                processes.push(self.start_host_controller());
            }
        }
        *topology = Some((controller, processes));
    }

    /// With SIGKILL, and starts it again.
    pub(crate) fn kill_host_controller(&self) {
        let mut topology = self.topology.lock().unwrap();
        let Some((Controller::Host, processes)) = &mut *topology else {
            panic!("stock is in charge")
        };
        processes.pop();
        processes.push(self.start_host_controller());
    }

    /// Runs `work` while a process that it starts, with its HTTPS on `port`, stands in for `host serve` or, if that is in
    /// charge, for `host controller`.
    pub(crate) fn with_host_replaced(
        &self,
        port: u16,
        start: impl FnOnce() -> Process,
        work: impl FnOnce(&Process),
    ) {
        let is_controller = self.controller() == Controller::Host;
        let point_webhook_at = |port| {
            let mut ours = manifests(&project("deploy/controller/webhook.yaml")).remove(0);
            self.point_at(&mut ours, port);
            self.api.apply(&ours);
        };
        is_controller.then(|| self.topology.lock().unwrap().as_mut().unwrap().1.pop());
        let process = start();
        if is_controller {
            point_webhook_at(port);
        } else {
            self.install_extension(self.client_config(port, ""));
        }
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&process)));
        if is_controller {
            drop(process);
            self.topology
                .lock()
                .unwrap()
                .as_mut()
                .unwrap()
                .1
                .push(self.start_host_controller());
            point_webhook_at(self.host_webhook_port);
        } else {
            self.install_own_extension();
        }
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    }

    /// The core manager, and `host controller` if it is in charge.
    #[allow(dead_code, reason = "for the benchmark")]
    pub(crate) fn topology_process_ids(&self) -> Vec<u32> {
        self.topology
            .lock()
            .unwrap()
            .iter()
            .flat_map(|(_, processes)| processes)
            .map(Process::id)
            .collect()
    }

    /// Kills them, and starts them again.
    pub(crate) fn restart_topology_processes(&self) {
        let controller = self.controller();
        *self.topology.lock().unwrap() = None;
        self.hand_over_to(controller);
    }

    pub(crate) fn controller(&self) -> Controller {
        self.topology
            .lock()
            .unwrap()
            .as_ref()
            .expect("a controller is in charge")
            .0
    }

    /// Runs `work` while the API server cannot reach the webhook of `host serve`.
    pub(crate) fn with_name_webhook_down<T>(&self, work: impl FnOnce() -> T) -> T {
        self.point_name_webhook_at(&format!("https://127.0.0.1:{}", free_port()));
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        self.point_name_webhook_at(&self.serve.url());
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// Runs `work` while the core manager has `MachineTaintPropagation` off, as it is by default.
    pub(crate) fn with_taints_off<T>(&self, work: impl FnOnce() -> T) -> T {
        self.has_taints.store(false, Ordering::SeqCst);
        self.restart_topology_processes();
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        self.has_taints.store(true, Ordering::SeqCst);
        self.restart_topology_processes();
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// Returns when `host serve` has compiled the module that these settings name.
    pub(crate) fn load(&self, settings: &Value) {
        self.serve.discover(settings);
    }

    /// The managers' and the host's log lines that hold `text`, such as a namespace.
    pub(crate) fn logs(&self, text: &str) -> String {
        let topology = self.topology.lock().unwrap();
        let processes = topology
            .iter()
            .flat_map(|(_, processes)| processes)
            .chain(&self.providers);
        let last_lines = |process: &Process| {
            let log = process.log();
            let lines: Vec<&str> = log
                .split_inclusive('\n')
                .filter(|line| line.contains(text))
                .collect();
            lines[lines.len().saturating_sub(8)..].concat()
        };
        processes
            .chain([&self.serve.process])
            .map(last_lines)
            .collect()
    }

    fn start_host_controller(&self) -> Process {
        let mut command = host();
        command.args([
            "controller",
            "--no-leader-election",
            "--health-listen=127.0.0.1:0",
            "--cluster-api",
        ]);
        command
            .arg(release())
            .args(module_flags())
            .arg("--kubeconfig")
            .arg(self.api.kubeconfig());
        command
            .arg(format!("--listen=127.0.0.1:{}", self.host_webhook_port))
            .arg("--cert-dir")
            .arg(self.certificates.path());
        let mut process = Process::start(&mut command);
        process.wait_for_line("\"ready\"");
        process
    }

    fn start_manager(&self, name: &str, webhook_port: u16, has_topology: bool) -> Process {
        let health = format!("127.0.0.1:{}", free_port());
        let has_taints = self.has_taints.load(Ordering::SeqCst);
        let gates =
            format!("{GATES},ClusterTopology={has_topology},MachineTaintPropagation={has_taints}");
        let mut command = Command::new(built(name).join("manager"));
        command.arg("--kubeconfig").arg(self.api.kubeconfig());
        command
            .arg("--webhook-cert-dir")
            .arg(self.certificates.path())
            .args([
                &format!("--webhook-port={webhook_port}"),
                &format!("--health-addr={health}"),
                &format!("--feature-gates={gates}"),
                "--diagnostics-address=0",
            ]);
        // The test provider would ask a Docker engine for its capacity.
        let no_docker = format!("unix://{}/no-docker", self.certificates.path().display());
        // Memory is plentiful and cores are few.
        command.envs([
            ("POD_IP", "127.0.0.1"),
            ("DOCKER_HOST", &no_docker),
            ("NO_PROXY", "*"),
            ("GOGC", "400"),
        ]);
        let mut process = Process::start(&mut command);
        process.wait_until("it is ready", |_| {
            let answer = self
                .serve
                .client
                .get(format!("http://{health}/readyz"))
                .send()
                .ok()?;
            answer.status().is_success().then_some(())
        });
        process
    }

    fn client_config(&self, port: u16, path: &str) -> Value {
        json!({"url": format!("https://127.0.0.1:{port}{path}"), "caBundle": self.authority.bundle()})
    }

    fn install_crds(&self, manager: &str, webhook_port: u16) {
        let folder = built(manager).join("config/crd");
        let kustomization = manifests(&folder.join("kustomization.yaml")).remove(0);
        let mut crds = crds_in(&folder.join("bases"));
        for crd in &mut crds {
            let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": self.client_config(webhook_port, "/convert")});
            crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
            crd["metadata"]["labels"] = kustomization["labels"][0]["pairs"].clone();
        }
        self.api.install_crds(&crds);
    }

    fn install_webhooks(&self, manager: &str, port: u16) {
        for mut configuration in manifests(&built(manager).join("config/webhook/manifests.yaml")) {
            configuration["metadata"]["name"] = manager.into();
            self.point_at(&mut configuration, port);
            self.api.apply(&configuration);
        }
    }

    fn point_at(&self, configuration: &mut Value, port: u16) {
        for webhook in configuration["webhooks"].as_array_mut().unwrap() {
            webhook["clientConfig"] =
                self.client_config(port, text(&webhook["clientConfig"]["service"]["path"]));
        }
    }

    pub(crate) fn install_own_extension(&self) {
        self.install_extension(
            json!({"url": self.serve.url(), "caBundle": self.serve.authority.bundle()}),
        );
    }

    fn install_extension(&self, client_config: Value) {
        let mut config = manifests(&project("deploy/base/extension-config.yaml")).remove(0);
        config["metadata"]["annotations"] = json!({});
        config["spec"]["clientConfig"] = client_config;
        self.register(&config);
    }

    /// Applies an ExtensionConfig, and waits until its handlers are known.
    pub(crate) fn register(&self, config: &Value) -> Value {
        self.api.apply(config);
        eventually("the extension is discovered", || {
            self.api
                .get(config)
                .filter(|config| condition(config, "Discovered")["status"] == "True")
        })
    }

    fn point_name_webhook_at(&self, url: &str) {
        let mut configuration = manifests(&project("deploy/base/name-webhook.yaml")).remove(0);
        let client = &mut configuration["webhooks"][0]["clientConfig"];
        // The manager calls `host serve` over IPv6, and the API server calls the same port over IPv4.
        let url = url.replace("[::1]", "127.0.0.1");
        let url = format!("{url}{}", text(&client["service"]["path"]));
        *client = json!({"url": url, "caBundle": self.serve.authority.bundle()});
        self.api.apply(&configuration);
    }
}
