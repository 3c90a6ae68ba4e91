//! Three Clusters of a class with stages. The tests play their machines, and Cluster API's conditions.

use capi_testkit::{Process, eventually};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::*;

/// The conditions that Cluster API folds into `Available`, besides `TopologyReconciled`.
const INPUTS: [&str; 4] = [
    "RemoteConnectionProbe",
    "InfrastructureReady",
    "ControlPlaneAvailable",
    "WorkersAvailable",
];
pub(crate) const CLUSTERS: [&str; 3] = ["a", "b", "c"];

pub(crate) struct Fleet {
    pub(crate) site: Site<'static>,
    pub(crate) controller: Process,
}

impl Fleet {
    /// Three healthy Clusters with a limit of one: `c` is in wave 1, `b` in wave 2, and `a` has no label.
    pub(crate) fn new() -> Self {
        Self::with(Site::new(), |_| {})
    }

    /// `adapt` changes each Cluster's topology before it is created.
    pub(crate) fn with(site: Site<'static>, adapt: fn(&mut Value)) -> Self {
        site.add_patch(azure_json());
        site.annotate(&site.class(), keys::MAX_ROLLING, Some("1"));
        let fleet = Self {
            controller: site.start_with_modules(),
            site,
        };
        let labels = [
            json!({}),
            json!({keys::WAVE: "2"}),
            json!({keys::WAVE: "1"}),
        ];
        for (name, labels) in CLUSTERS.into_iter().zip(labels) {
            let mut cluster = fleet.site.new_cluster();
            cluster["metadata"]["name"] = name.into();
            cluster["metadata"]["labels"] = labels;
            adapt(&mut cluster["spec"]["topology"]);
            fleet.add(&cluster);
        }
        fleet.shows(["done"; 3]);
        fleet
    }

    pub(crate) fn add(&self, cluster: &Value) {
        self.site.api.create(cluster);
        let workers = cluster["spec"]["topology"]["workers"].as_object().unwrap();
        let groups = 1 + workers
            .values()
            .map(|list| items(list).len())
            .sum::<usize>();
        let is_made = || self.owners(name(cluster)).len() == groups;
        self.site.until("the Cluster is made", is_made);
        self.finish_machines(name(cluster));
        for input in INPUTS {
            self.set_condition(name(cluster), input, "True", SignedDuration::from_hours(24));
        }
    }

    pub(crate) fn cluster(&self, name: &str) -> Value {
        self.site.get("Cluster", name)
    }

    /// Its control plane, then its deployments, then its pools.
    pub(crate) fn owners(&self, cluster: &str) -> Vec<Value> {
        let template = self.site.class()["spec"]["controlPlane"]["templateRef"].take();
        let control_plane = text(&template["kind"]).trim_end_matches("Template");
        let owners = [self.site.list(control_plane), self.site.workers()].concat();
        owners
            .into_iter()
            .filter(|owner| owner["metadata"]["labels"][keys::CLUSTER_NAME] == cluster)
            .collect()
    }

    /// The machine size of the control plane and of each deployment.
    pub(crate) fn sizes(&self, cluster: &str) -> Vec<Value> {
        let templates = self.site.list(MACHINE_TEMPLATE);
        let size = |owner: &Value| {
            let machine = owner["spec"]
                .get("machineTemplate")
                .unwrap_or(&owner["spec"]["template"]);
            let template = templates
                .iter()
                .find(|it| machine["spec"]["infrastructureRef"]["name"] == name(it));
            template.unwrap_or_default()["spec"]["template"]["spec"]["size"].clone()
        };
        self.owners(cluster).iter().map(size).collect()
    }

    #[track_caller]
    pub(crate) fn takes(&self, cluster: &str, size: &str) {
        self.site
            .until(&format!("{cluster} has {size} machines"), || {
                self.sizes(cluster) == [size; 3]
            });
    }

    pub(crate) fn finish_machines(&self, cluster: &str) {
        for owner in self.owners(cluster) {
            let replicas = owner["spec"]["replicas"].as_u64().unwrap_or(1);
            let mut status = json!({"observedGeneration": owner["metadata"]["generation"]});
            ["replicas", "upToDateReplicas", "availableReplicas"]
                .iter()
                .for_each(|it| status[it] = replicas.into());
            if owner["spec"]["version"].is_string() {
                status["version"] = owner["spec"]["version"].clone();
            }
            self.site.api.patch_status(&owner, &status);
        }
    }

    /// Sets one of a Cluster's conditions as of so long ago, and then `Available` by Cluster API's rule.
    pub(crate) fn set_condition(
        &self,
        cluster: &str,
        type_: &str,
        status: &str,
        ago: SignedDuration,
    ) {
        let cluster = self.cluster(cluster);
        let mut conditions = items(&cluster["status"]["conditions"]).to_vec();
        conditions.retain(|old| old["type"] != type_ && old["type"] != "Available");
        conditions.push(played_condition(type_, status, Timestamp::now() - ago));

        let is_true = |input| {
            conditions
                .iter()
                .any(|it| it["type"] == input && it["status"] == "True")
        };
        let has_failed = conditions
            .iter()
            .any(|it| it["reason"] == "ReconcileFailed");
        let is_available = INPUTS.into_iter().all(is_true) && !has_failed;
        let available = if is_available { "True" } else { "False" };
        conditions.push(played_condition(
            "Available",
            available,
            Timestamp::now() - ago,
        ));
        self.site
            .api
            .patch_status(&cluster, &json!({"conditions": conditions}));
    }

    /// Gives a control plane, deployment or pool an available Machine.
    pub(crate) fn add_machine(&self, owner: &Value, name: &str) -> Value {
        let mut machine = self.site.named("Machine", name);
        let mut labels = owner["metadata"]["labels"].clone();
        let mut spec = owner["spec"]["template"]["spec"].clone();
        if owner["spec"]["version"].is_string() {
            labels[keys::CONTROL_PLANE] = json!("");
            spec = json!({
                "clusterName": labels[keys::CLUSTER_NAME], "version": owner["spec"]["version"], "bootstrap": {"dataSecretName": "data"},
                "infrastructureRef": owner["spec"]["machineTemplate"]["spec"]["infrastructureRef"],
            });
        }
        machine["metadata"]["labels"] = labels;
        machine["spec"] = spec;
        self.site.api.create(&machine);
        let available = played_condition("Available", "True", Timestamp::now());
        self.site
            .api
            .patch_status(&machine, &json!({"conditions": [available]}))
    }

    /// Waits until `host status` says this of a Cluster.
    #[track_caller]
    pub(crate) fn says(&self, cluster: &str, phrase: &str) {
        self.site
            .until(&format!("the status of {cluster} has {phrase:?}"), || {
                let prefix = format!("{}/{cluster} ", self.site.namespace);
                let (_, table) = self.run(&["status"]);
                table
                    .lines()
                    .any(|line| line.starts_with(&prefix) && line.contains(phrase))
            });
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> (Option<i32>, String) {
        let mut command = host();
        command
            .args(arguments)
            .args(["-n", &self.site.namespace, "--kubeconfig"])
            .arg(self.site.api.kubeconfig());
        let output = command.output().unwrap();
        (
            output.status.code(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    }

    /// Waits until `host status` gives `a`, `b` and `c` these states, and each that waits knows what for.
    #[track_caller]
    pub(crate) fn shows(&self, states: [&str; 3]) -> [Value; 3] {
        eventually(
            &format!("the Clusters of {} are {states:?}", self.site.namespace),
            || {
                let status: Value =
                    serde_json::from_str(&self.run(&["status", "-o", "json"]).1).unwrap();
                let rows = CLUSTERS.map(|name| {
                    let mut rows = items(&status["classes"][0]["clusters"]).iter();
                    rows.find(|row| row["cluster"] == format!("{}/{name}", self.site.namespace))
                        .cloned()
                        .unwrap()
                });
                let is = |(row, state): (&Value, &str)| {
                    row["state"] == state && !text(&row["detail"]).contains("has yet")
                };
                rows.iter().zip(states).all(is).then_some(rows)
            },
        )
    }

    #[track_caller]
    pub(crate) fn waits(&self, cluster: &str, phrase: &str) {
        self.site
            .until(&format!("{cluster} says that it {phrase}"), || {
                let found = condition(&self.site.get("Cluster", cluster), "TopologyReconciled");
                found["reason"] == "RolloutWaiting" && text(&found["message"]).contains(phrase)
            });
    }

    #[track_caller]
    pub(crate) fn tells(&self, cluster: &str, reason: &str) {
        let is_it =
            |event: &Value| event["regarding"]["name"] == cluster && event["reason"] == reason;
        self.site
            .until(&format!("{cluster} has the Event {reason}"), || {
                self.site.list("Event").iter().any(is_it)
            });
    }

    /// One that takes part in the election, once it has logged this.
    pub(crate) fn replica(&self, line: &str) -> Process {
        let (mut command, module) = (
            self.site.command(&self.site.api.kubeconfig()),
            capi_testkit::module("azure_json"),
        );
        command.args([
            "--cluster-api=1.13",
            "--health-listen=127.0.0.1:0",
            "--lease-namespace",
            &self.site.namespace,
        ]);
        let mut replica = Process::start(command.arg("--module-dir").arg(module.parent().unwrap()));
        replica.wait_for_line(line);
        replica
    }

    pub(crate) fn move_to_wave(&self, cluster: &str, wave: &str) {
        let patch = json!({"metadata": {"labels": {keys::WAVE: wave}}});
        self.site.api.patch(&self.cluster(cluster), &patch);
    }

    pub(crate) fn edit(&self, cluster: &str, spec: Value) {
        self.site
            .api
            .patch(&self.site.named("Cluster", cluster), &json!({"spec": spec}));
    }
}

pub(crate) fn played_condition(type_: &str, status: &str, since: Timestamp) -> Value {
    json!({"type": type_, "status": status, "reason": "Played", "message": "", "lastTransitionTime": format!("{since:.0}")})
}
