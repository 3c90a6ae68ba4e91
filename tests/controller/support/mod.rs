//! A namespace with a class and a Cluster, and controllers for it.

mod audit;
mod fleet;
mod installation;
mod providers;
mod proxy;
mod webhook;

use std::{
    collections::BTreeSet,
    path::Path,
    process::Command,
    sync::{
        Once,
        atomic::{AtomicU32, Ordering},
    },
};

use capi_testkit::{ApiServer, Process, eventually, module, named, provider_crds, yaml_objects};
pub(crate) use capi_topology::{json::text, keys};
use serde_json::{Value, json};

pub(crate) use self::{
    audit::{is_apply, is_dry_run},
    fleet::{CLUSTERS, Fleet, played_condition},
    installation::{controller_command, manifests, register_idle_webhooks},
    proxy::Proxy,
    webhook::Webhook,
};

pub(crate) const CONTROL_PLANE: &str = "KubeadmControlPlane";
pub(crate) const DEPLOYMENT: &str = "MachineDeployment";
pub(crate) const MACHINE_TEMPLATE: &str = "TestMachineTemplate";
/// Every kind that a topology of the class can hold.
const KINDS: [&str; 9] = [
    "KubeadmConfig",
    "KubeadmConfigTemplate",
    CONTROL_PLANE,
    DEPLOYMENT,
    "MachineHealthCheck",
    "MachinePool",
    "TestCluster",
    "TestMachinePool",
    MACHINE_TEMPLATE,
];
/// Three for the infrastructure and control plane, and four for each of two deployments.
pub(crate) const OBJECTS: usize = 11;

pub(crate) fn api_version(kind: &str) -> &'static str {
    match kind {
        _ if kind.starts_with("Test") => "infrastructure.cluster.x-k8s.io/v1beta2",
        _ if kind.starts_with(CONTROL_PLANE) => "controlplane.cluster.x-k8s.io/v1beta2",
        _ if kind.starts_with("KubeadmConfig") => "bootstrap.cluster.x-k8s.io/v1beta2",
        "Event" => "events.k8s.io/v1",
        _ => keys::API_VERSION,
    }
}

pub(crate) fn install_providers(api: &ApiServer) {
    let kinds = [
        "TestCluster",
        "TestHostedControlPlane",
        "TestK3sControlPlane",
        "TestMachine",
        "TestMachinePool",
        CONTROL_PLANE,
        "KubeadmConfig",
    ];
    let crds = kinds
        .map(|kind| provider_crds(api_version(kind), kind, "v1beta2"))
        .concat();
    // Cluster API's real CRDs include kubeadm's, which lack only the contract label.
    let installed = api.list("apiextensions.k8s.io/v1", "CustomResourceDefinition", "");
    let mut missing = Vec::new();
    for crd in crds {
        if let Some(real) = installed.iter().find(|real| name(real) == name(&crd)) {
            api.patch(
                real,
                &json!({"metadata": {"labels": crd["metadata"]["labels"]}}),
            );
        } else {
            missing.push(crd);
        }
    }
    api.install_crds(&missing);
}

pub(crate) fn host() -> Command {
    capi_testkit::host(env!("CARGO_BIN_EXE_host"))
}

pub(crate) fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn condition(object: &Value, kind: &str) -> Value {
    items(&object["status"]["conditions"])
        .iter()
        .find(|condition| condition["type"] == kind)
        .cloned()
        .unwrap_or_default()
}

#[track_caller]
pub(crate) fn assert_has(whole: &str, parts: &[&str]) {
    assert!(
        parts.iter().all(|part| whole.contains(part)),
        "{parts:?} are not all in:\n{whole}"
    );
}

pub(crate) fn azure_json() -> Value {
    json!({"name": "azure-json", "external": {"generatePatchesExtension": "generate.wasm", "settings": {"module": "azure_json.wasm"}}})
}

pub(crate) struct Site<'a> {
    pub(crate) api: &'a ApiServer,
    pub(crate) namespace: String,
}

impl Site<'static> {
    pub(crate) fn empty() -> Self {
        static INSTALLED: Once = Once::new();
        INSTALLED.call_once(|| {
            install_providers(ApiServer::shared());
            register_idle_webhooks(ApiServer::shared());
        });
        Self::on(ApiServer::shared())
    }

    /// With the class and its templates.
    pub(crate) fn new() -> Self {
        let site = Self::empty();
        site.add_class();
        site
    }

    /// With a Cluster whose providers have finished, and its controller.
    pub(crate) fn running() -> (Self, Process) {
        let site = Self::new();
        let controller = site.start();
        site.provision();
        (site, controller)
    }
}

impl<'a> Site<'a> {
    pub(crate) fn on(api: &'a ApiServer) -> Self {
        Self {
            api,
            namespace: api.namespace("site"),
        }
    }

    pub(crate) fn add_class(&self) {
        self.api
            .apply_yaml(&self.namespace, include_str!("../fixtures/class.yaml"));
    }

    pub(crate) fn add_patch(&self, patch: Value) {
        let patches = [items(&self.class()["spec"]["patches"]), &[patch]].concat();
        self.api
            .patch(&self.class(), &json!({"spec": {"patches": patches}}));
    }

    pub(crate) fn new_cluster(&self) -> Value {
        let mut cluster = yaml_objects(include_str!("../fixtures/cluster.yaml")).remove(0);
        cluster["metadata"]["namespace"] = json!(self.namespace);
        cluster
    }

    pub(crate) fn add_cluster(&self) {
        self.api.create(&self.new_cluster());
    }

    pub(crate) fn provision(&self) {
        self.add_cluster();
        self.reconciled();
        self.play_providers();
        self.reconciled();
    }

    /// A controller for this namespace, to which the caller adds the release and the flags of leader election.
    pub(crate) fn command(&self, kubeconfig: &Path) -> Command {
        let mut command = controller_command(kubeconfig);
        command.args(["--namespace", &self.namespace]);
        command
    }

    pub(crate) fn start_with(&self, kubeconfig: &Path) -> Process {
        self.start_as("1.13", kubeconfig)
    }

    pub(crate) fn start_as(&self, release: &str, kubeconfig: &Path) -> Process {
        let mut command = self.command(kubeconfig);
        Process::start(command.args(["--no-leader-election", "--cluster-api", release]))
    }

    pub(crate) fn start(&self) -> Process {
        self.start_with(&self.api.kubeconfig())
    }

    pub(crate) fn start_with_modules(&self) -> Process {
        let mut command = self.command(&self.api.kubeconfig());
        command.args(["--cluster-api=1.13", "--no-leader-election", "--module-dir"]);
        Process::start(command.arg(module("azure_json").parent().unwrap()))
    }

    pub(crate) fn named(&self, kind: &str, name: &str) -> Value {
        named(api_version(kind), kind, &self.namespace, name)
    }

    #[track_caller]
    pub(crate) fn get(&self, kind: &str, name: &str) -> Value {
        self.api
            .get(&self.named(kind, name))
            .unwrap_or_else(|| panic!("there is no {kind} {name}"))
    }

    pub(crate) fn list(&self, kind: &str) -> Vec<Value> {
        self.api.list(api_version(kind), kind, &self.namespace)
    }

    pub(crate) fn cluster(&self) -> Value {
        self.get("Cluster", "demo")
    }

    pub(crate) fn class(&self) -> Value {
        self.get("ClusterClass", "demo")
    }

    #[track_caller]
    pub(crate) fn follow(&self, reference: &Value) -> Value {
        self.get(text(&reference["kind"]), text(&reference["name"]))
    }

    pub(crate) fn infrastructure(&self) -> Value {
        self.follow(&self.cluster()["spec"]["infrastructureRef"])
    }

    pub(crate) fn control_plane(&self) -> Value {
        self.follow(&self.cluster()["spec"]["controlPlaneRef"])
    }

    pub(crate) fn workers(&self) -> Vec<Value> {
        [self.list(DEPLOYMENT), self.list("MachinePool")].concat()
    }

    #[track_caller]
    pub(crate) fn worker(&self, topology_name: &str) -> Value {
        let is_wanted =
            |worker: &Value| name(worker).starts_with(&format!("demo-{topology_name}-"));
        self.workers()
            .into_iter()
            .find(is_wanted)
            .expect("the worker exists")
    }

    /// What the topology has made.
    pub(crate) fn objects(&self) -> Vec<Value> {
        let all = KINDS.iter().flat_map(|kind| self.list(kind));
        all.filter(|object| object["metadata"]["labels"].get(keys::OWNED).is_some())
            .collect()
    }

    /// Each object's kind, name and generation, which counts the changes to its spec.
    pub(crate) fn generations(&self) -> BTreeSet<String> {
        let describe = |object: &Value| {
            format!(
                "{} {} {}",
                object["kind"],
                name(object),
                object["metadata"]["generation"]
            )
        };
        self.objects().iter().map(describe).collect()
    }

    pub(crate) fn edit_topology(&self, patch: Value) {
        self.api.patch(
            &self.named("Cluster", "demo"),
            &json!({"spec": {"topology": patch}}),
        );
    }

    pub(crate) fn annotate(&self, object: &Value, key: &str, value: Option<&str>) {
        self.api
            .patch(object, &json!({"metadata": {"annotations": {key: value}}}));
    }

    pub(crate) fn resize_machines(&self, size: &str) {
        self.api.patch(
            &self.named(MACHINE_TEMPLATE, "machine"),
            &json!({"spec": {"template": {"spec": {"size": size}}}}),
        );
    }

    /// Whether the control plane and the workers all refer to machine templates of this size.
    pub(crate) fn has_machines_of(&self, size: &str) -> bool {
        let control_plane = self.control_plane()["spec"]["machineTemplate"].take();
        let workers = self
            .list(DEPLOYMENT)
            .into_iter()
            .map(|mut worker| worker["spec"]["template"].take());
        let templates = self.list(MACHINE_TEMPLATE);
        workers.chain([control_plane]).all(|machine| {
            let template = templates
                .iter()
                .find(|it| machine["spec"]["infrastructureRef"]["name"] == name(it));
            template.is_some_and(|template| template["spec"]["template"]["spec"]["size"] == size)
        })
    }

    /// Changes a field of the Cluster that nothing depends on, so that only a new pass can be up to date.
    pub(crate) fn nudge(&self) {
        static PORT: AtomicU32 = AtomicU32::new(1);
        let network = json!({"apiServerPort": PORT.fetch_add(1, Ordering::Relaxed)});
        self.api.patch(
            &self.named("Cluster", "demo"),
            &json!({"spec": {"clusterNetwork": network}}),
        );
    }

    /// The message, if the condition is up to date and has this reason.
    pub(crate) fn reports(&self, reason: &str) -> Option<String> {
        let cluster = self.cluster();
        let found = condition(&cluster, "TopologyReconciled");
        let is_wanted = found["reason"] == reason
            && found["observedGeneration"] == cluster["metadata"]["generation"];
        is_wanted.then(|| text(&found["message"]).to_owned())
    }

    /// Waits for a new pass that has nothing left to write and gives this reason. Returns its message.
    #[track_caller]
    pub(crate) fn settles_as(&self, reason: &str) -> String {
        self.nudge();
        eventually(
            &format!("the Cluster in {} reports {reason}", self.namespace),
            || self.reports(reason),
        )
    }

    #[track_caller]
    pub(crate) fn reconciled(&self) {
        self.settles_as("ReconcileSucceeded");
    }

    #[track_caller]
    pub(crate) fn until(&self, what: &str, mut holds: impl FnMut() -> bool) {
        eventually(&format!("{what} in {}", self.namespace), || {
            holds().then_some(())
        });
    }

    /// No duplicate, no orphan and no dangling reference.
    #[track_caller]
    pub(crate) fn assert_whole(&self, count: usize) {
        let machine_ref =
            self.control_plane()["spec"]["machineTemplate"]["spec"]["infrastructureRef"].take();
        let mut reached = vec![
            self.infrastructure(),
            self.control_plane(),
            self.follow(&machine_ref),
        ];
        for worker in self.workers() {
            let machine = &worker["spec"]["template"]["spec"];
            reached.extend(
                [
                    &machine["infrastructureRef"],
                    &machine["bootstrap"]["configRef"],
                ]
                .map(|it| self.follow(it)),
            );
            reached.extend(
                self.api
                    .get(&self.named("MachineHealthCheck", name(&worker))),
            );
            reached.push(worker);
        }
        let names = |objects: &[Value]| {
            objects
                .iter()
                .map(|it| format!("{} {}", it["kind"], name(it)))
                .collect::<BTreeSet<_>>()
        };
        assert_eq!(names(&self.objects()), names(&reached));
        assert_eq!(reached.len(), count);
        assert_eq!(
            items(&self.cluster()["metadata"]["finalizers"]),
            [] as [Value; 0]
        );
    }
}
