//! Clusters of one class with stages, each with one control plane Machine and one worker.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use capi_testkit::{eventually, named};
use serde_json::{Value, json};

use crate::{
    files::Files,
    ledger,
    management::{CLUSTER_API, Management, condition, host, items, text},
};

const WAIT: [&str; 3] = ["--wait", "--timeout=10m", "--interval=1s"];

pub(super) struct Fleet {
    pub(super) management: &'static Management,
    pub(super) namespace: String,
    /// The Cluster of each Machine that has come or gone, in order.
    turnover: Arc<Mutex<Vec<String>>>,
}

impl Fleet {
    pub(super) fn new(
        management: &'static Management,
        namespace: String,
        files: &Files,
        waves: &[(&str, Option<&str>)],
    ) -> Self {
        ledger::start(management);
        let fleet = Self {
            management,
            namespace,
            turnover: Arc::default(),
        };
        fleet.apply_class(files);
        for &(name, wave) in waves {
            let mut cluster = files.objects().last().unwrap().clone();
            cluster["metadata"]["name"] = name.into();
            cluster["metadata"]["labels"] =
                wave.map_or(json!({}), |wave| json!({"capi-wasm/wave": wave}));
            management.api.apply(&cluster);
        }
        let is_available = |object: &&Value| condition(object, "Available")["status"] == "True";
        let available = |kind| fleet.list(kind).iter().filter(is_available).count();
        eventually("the fleet is Available", || {
            (available("Machine") == 2 * waves.len() && available("Cluster") == waves.len())
                .then_some(())
        });

        let (namespace, turnover) = (fleet.namespace.clone(), fleet.turnover.clone());
        let first: BTreeSet<_> = fleet
            .list("Machine")
            .iter()
            .map(|it| it["metadata"]["uid"].to_string())
            .collect();
        let events = management.api.watch(CLUSTER_API, "Machine");
        thread::spawn(move || {
            for event in
                events.filter(|event| event["object"]["metadata"]["namespace"] == namespace)
            {
                let is_new = !first.contains(&event["object"]["metadata"]["uid"].to_string());
                if event["type"] == "DELETED" || event["type"] == "ADDED" && is_new {
                    turnover
                        .lock()
                        .unwrap()
                        .push(text(&event["object"]["spec"]["clusterName"]).to_owned());
                }
            }
        });
        fleet
    }

    pub(super) fn list(&self, kind: &str) -> Vec<Value> {
        self.management.api.list(CLUSTER_API, kind, &self.namespace)
    }

    pub(super) fn apply_class(&self, files: &Files) {
        files
            .objects()
            .filter(|it| it["kind"] != "Cluster")
            .for_each(|it| drop(self.management.api.apply(it)));
        eventually("the class is reconciled", || {
            (condition(&self.list("ClusterClass")[0], "VariablesReady")["status"] == "True")
                .then_some(())
        });
    }

    /// `host status --wait`, while the controller is killed every few seconds. Gives its exit code and its rows.
    pub(super) fn wait(&self, rng: &mut fastrand::Rng) -> (Option<i32>, Vec<Value>) {
        thread::scope(|scope| {
            let waiting = scope.spawn(|| self.status(&WAIT));
            let mut kills = 0;
            loop {
                let next = Instant::now() + Duration::from_millis(rng.u64(500..12_000));
                while !waiting.is_finished() && Instant::now() < next {
                    thread::sleep(Duration::from_millis(100));
                }
                if waiting.is_finished() {
                    break;
                }
                self.management.kill_host_controller();
                kills += 1;
            }
            println!("killed the controller {kills} times");
            waiting.join().unwrap()
        })
    }

    /// `host status`, with these arguments. Gives its exit code and its rows.
    pub(super) fn status(&self, arguments: &[&str]) -> (Option<i32>, Vec<Value>) {
        let mut command = host();
        command
            .args(["status", "-o", "json", "-n", &self.namespace])
            .args(arguments);
        command
            .arg("--kubeconfig")
            .arg(self.management.api.kubeconfig());
        let output = command.output().expect("host runs");
        let status: Value = serde_json::from_slice(&output.stdout).expect("a JSON status");
        (
            output.status.code(),
            items(&status["classes"][0]["clusters"]).to_vec(),
        )
    }

    #[track_caller]
    pub(super) fn finish(&self) {
        let (code, rows) = self.status(&WAIT);
        assert_eq!(
            code,
            Some(0),
            "{rows:#?}\n{}",
            self.management.logs(&self.namespace)
        );
    }

    pub(super) fn cluster(&self, name: &str) -> Value {
        let cluster = named(CLUSTER_API, "Cluster", &self.namespace, name);
        self.management
            .api
            .get(&cluster)
            .expect("the Cluster exists")
    }

    pub(super) fn patch(&self, name: &str, patch: &Value) {
        self.management.api.patch(&self.cluster(name), patch);
    }

    /// The Clusters whose Machines have come or gone since the last call, once for each turn that they took.
    pub(super) fn take_turns(&self) -> Vec<String> {
        let mut turns = self.take_turnover();
        turns.dedup();
        turns
    }

    pub(super) fn take_turnover(&self) -> Vec<String> {
        std::mem::take(&mut self.turnover.lock().unwrap())
    }
}

/// Frees the cores for the next test.
impl Drop for Fleet {
    fn drop(&mut self) {
        for cluster in self.list("Cluster") {
            self.management.api.delete(&cluster);
        }
    }
}
