//! Plays the providers and Cluster API's other controllers, one step at a time.

use serde_json::{Value, json};

use super::{CONTROL_PLANE, Site, keys, name};

impl Site<'_> {
    /// Lets every provider finish what it has been asked for.
    pub(crate) fn play_providers(&self) {
        self.finish_control_plane();
        for worker in self.workers() {
            self.finish_worker(&worker);
        }
    }

    pub(crate) fn finish_control_plane(&self) {
        for control_plane in self.list(CONTROL_PLANE) {
            self.api.patch_status(
                &control_plane,
                &json!({"version": control_plane["spec"]["version"]}),
            );
        }
    }

    /// Gives the worker one Machine, at its version.
    pub(crate) fn finish_worker(&self, worker: &Value) {
        let mut machine = self.named("Machine", name(worker));
        machine["metadata"]["labels"] = worker["metadata"]["labels"].clone();
        machine["spec"] = worker["spec"]["template"]["spec"].clone();
        self.api.apply(&machine);
        let mut node = json!({"kubeletVersion": machine["spec"]["version"]});
        let required = "architecture bootID containerRuntimeVersion kernelVersion kubeProxyVersion machineID operatingSystem osImage systemUUID";
        for field in required.split(' ') {
            node[field] = json!("test");
        }
        self.api.patch_status(&machine, &json!({"nodeInfo": node}));
    }

    /// A MachineSet with the deployment's present templates, as the stock topology controller leaves one.
    pub(crate) fn add_machine_set(&self, deployment: &Value) -> Value {
        let mut set = self.named("MachineSet", name(deployment));
        set["metadata"]["labels"] = deployment["metadata"]["labels"].clone();
        set["metadata"]["finalizers"] = json!(["machineset.topology.cluster.x-k8s.io"]);
        let spec = &deployment["spec"];
        set["spec"] = json!({"clusterName": "demo", "selector": spec["selector"], "template": spec["template"]});
        self.api.create(&set)
    }

    pub(crate) fn cluster_as_owner(&self) -> Value {
        json!({"apiVersion": keys::API_VERSION, "kind": "Cluster", "name": "demo", "uid": self.cluster()["metadata"]["uid"]})
    }
}
