//! One Cluster in a namespace of its own, handled as its team would: edit the files, plan, apply and wait.

use std::{
    process::Output,
    thread,
    time::{Duration, Instant},
};

use capi_testkit::{Scratch, eventually, named};
use serde_json::{Value, json};

use crate::{
    files::Files,
    ledger::{self, Counts},
    management::{
        CLUSTER_API, Controller, Management, condition, host, items, module_flags, release, text,
    },
};

/// The controllers reconcile an object at most once a second, and a change passes through several of them.
const QUIET: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(240);

pub(crate) struct Tenant {
    pub(crate) management: &'static Management,
    pub(crate) namespace: String,
    pub(crate) files: Files,
    scratch: Scratch,
}

impl Tenant {
    /// Makes the Cluster of `shop.yaml` with these edits, and waits until it is Available.
    pub(crate) fn new(management: &'static Management, name: &str, given: &Value) -> Self {
        Self::in_namespace(management, management.api.namespace(name), given)
    }

    pub(crate) fn in_namespace(
        management: &'static Management,
        namespace: String,
        given: &Value,
    ) -> Self {
        ledger::start(management);
        let files = Files::shop(&namespace).edited(given);
        let mut tenant = Self {
            management,
            namespace,
            files: files.clone(),
            scratch: Scratch::default(),
        };
        tenant.apply(files);
        tenant.settle();
        eventually("the Cluster is Available", || {
            (condition(&tenant.cluster(), "Available")["status"] == "True").then_some(())
        });
        tenant
    }

    pub(crate) fn cluster(&self) -> Value {
        self.management
            .api
            .get(&named(CLUSTER_API, "Cluster", &self.namespace, "shop"))
            .expect("the Cluster exists")
    }

    pub(crate) fn list(&self, kind: &str) -> Vec<Value> {
        let api_version = match kind {
            "KubeadmControlPlane" => "controlplane.cluster.x-k8s.io/v1beta2",
            "KubeadmConfig" => "bootstrap.cluster.x-k8s.io/v1beta2",
            "Secret" => "v1",
            _ => CLUSTER_API,
        };
        self.management.api.list(api_version, kind, &self.namespace)
    }

    /// A server-side apply, as a GitOps tool makes it.
    pub(crate) fn apply(&mut self, files: Files) {
        for object in files.objects() {
            let applied = self.management.api.apply(object);
            // A Cluster gets its defaults from the class's status.
            if object["kind"] == "ClusterClass" {
                eventually("the class is reconciled", || {
                    let class = self.management.api.get(&applied)?;
                    (condition(&class, "VariablesReady")["status"] == "True").then_some(())
                });
            }
        }
        self.files = files;
    }

    pub(crate) fn plan_from_files(&self, new: &Files) -> Value {
        let (old, is_stock) = (
            self.write("old.json", &self.files),
            self.management.controller() == Controller::Stock,
        );
        self.plan(
            new,
            &["--from", &old, "--name-webhook"][..if is_stock { 3 } else { 2 }],
        )
    }

    pub(crate) fn plan_live(&self, new: &Files) -> Value {
        self.read_plan(&self.run_live_plan(new))
    }

    fn run_live_plan(&self, new: &Files) -> Output {
        let kubeconfig = self.management.api.kubeconfig();
        self.run_plan(
            new,
            &[
                "--live",
                "-n",
                &self.namespace,
                "--kubeconfig",
                kubeconfig.to_str().unwrap(),
            ],
        )
    }

    pub(crate) fn plan(&self, new: &Files, side: &[&str]) -> Value {
        self.read_plan(&self.run_plan(new, side))
    }

    fn run_plan(&self, new: &Files, side: &[&str]) -> Output {
        let controller = format!("{:?}", self.management.controller()).to_lowercase();
        let mut command = host();
        command.args([
            "plan",
            "-o",
            "json",
            "--controller",
            &controller,
            "--cluster-api",
            &release(),
        ]);
        command
            .args(side)
            .args(["-f", &self.write("new.json", new)])
            .args(module_flags());
        command.output().expect("host runs")
    }

    fn read_plan(&self, output: &Output) -> Value {
        assert!(
            output.status.success(),
            "{}: {}",
            self.namespace,
            String::from_utf8_lossy(&output.stderr)
        );
        serde_json::from_slice(&output.stdout).expect("a JSON plan")
    }

    pub(crate) fn write(&self, name: &str, files: &Files) -> String {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": files.objects().collect::<Vec<_>>()});
        self.scratch.write(name, list.to_string())
    }

    /// Waits until the controllers have nothing left to do, and gives the Machines that came and went meanwhile.
    pub(crate) fn settle(&self) -> Counts {
        let (started, mut since, mut seen) = (Instant::now(), Instant::now(), Err(String::new()));
        loop {
            thread::sleep(Duration::from_secs(1));
            let state = self.state();
            if state != seen {
                (seen, since) = (state, Instant::now());
            } else if seen.is_ok() && since.elapsed() >= QUIET {
                // Nothing in a Cluster's status tells that a change to its class has reached it.
                let output = self.run_live_plan(&self.files);
                // A write made while the plan ran leaves it nothing to do, though the Machines have yet to follow. It
                // can also fail the plan, by deleting a template that the plan was about to read.
                if self.state() != seen {
                    continue;
                }
                let left = &self.read_plan(&output)["clusters"][0];
                // The Cluster's own fields are for whoever applies it to change, and not for a controller.
                let is_done = items(&left["changes"])
                    .iter()
                    .all(|change| change["role"] == "Cluster");
                if left["paused"] == true || is_done {
                    return ledger::take(&self.namespace);
                }
                // Stock does not watch a class's templates, and would take ten minutes to see one edited in place.
                let nudge = json!({"example.com/nudged": format!("{:?}", Instant::now())});
                self.management.api.patch(
                    &self.cluster(),
                    &json!({"metadata": {"annotations": nudge}}),
                );
                seen = Err(format!("changes are left: {}", left["changes"]));
            }
            let logs = || self.management.logs(&self.namespace);
            assert!(
                started.elapsed() < PATIENCE,
                "{} is stuck: {seen:?}\n{}",
                self.namespace,
                logs()
            );
        }
    }

    /// The objects and their generations if all is at rest, or else what is not.
    fn state(&self) -> Result<Vec<String>, String> {
        let (cluster, machines) = (self.cluster(), self.list("Machine"));
        let owners = [
            self.list("KubeadmControlPlane"),
            self.list("MachineDeployment"),
        ]
        .concat();
        let describe = |object: &Value| {
            format!(
                "{} {} {}",
                text(&object["kind"]),
                object["metadata"]["name"],
                object["metadata"]["generation"]
            )
        };
        let is_going = |object: &Value| !object["metadata"]["deletionTimestamp"].is_null();
        let is_busy = |owner: &&Value| {
            let (status, replicas) = (&owner["status"], owner["spec"]["replicas"].as_u64());
            let is_all = |count: &str| Some(status[count].as_u64().unwrap_or(0)) == replicas;
            let keeps_outdated = owner["spec"]["rollout"]["strategy"]["type"] == "OnDelete";
            is_going(owner)
                || status["observedGeneration"] != owner["metadata"]["generation"]
                || !(is_all("replicas")
                    && is_all("availableReplicas")
                    && (is_all("upToDateReplicas") || keeps_outdated))
        };
        let is_in_flux =
            |machine: &&Value| is_going(machine) || machine["status"]["phase"] != "Running";
        let unseen = condition(&cluster, "TopologyReconciled")
            .is_null()
            .then_some(&cluster);
        let busy = unseen
            .or(owners.iter().find(is_busy))
            .or(machines.iter().find(is_in_flux));
        match busy.filter(|_| cluster["spec"]["paused"] != true) {
            Some(object) => Err(format!("{}: {}", describe(object), object["status"])),
            None if machines.is_empty() => Err(format!("no Machines: {}", cluster["status"])),
            None => Ok(owners.iter().chain(&machines).map(describe).collect()),
        }
    }
}

/// Frees the cores for the next test.
impl Drop for Tenant {
    fn drop(&mut self) {
        self.list("Cluster")
            .iter()
            .for_each(|cluster| self.management.api.delete(cluster));
    }
}
