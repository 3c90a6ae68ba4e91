//! Six Clusters in three waves with a budget of one, under a controller that keeps getting killed.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use capi_testkit::eventually;
use serde_json::{Value, json};

use crate::{
    files::Files,
    ledger,
    management::{CLUSTER_API, Controller, Management, condition, host, items, text},
};

/// By wave, which is not the order of their names.
const CLUSTERS: [(&str, Option<&str>); 6] = [
    ("e", Some("1")),
    ("f", Some("1")),
    ("a", Some("2")),
    ("d", Some("2")),
    ("b", None),
    ("c", None),
];
const STARTUP: &str = "$SPEC/backend/inMemory/vm/provisioning/startupDuration";

struct Fleet {
    management: &'static Management,
    namespace: String,
    /// The Cluster of each Machine that has come or gone, in order.
    turnover: Arc<Mutex<Vec<String>>>,
}

impl Fleet {
    fn new(management: &'static Management, namespace: String, files: &Files) -> Self {
        ledger::start(management);
        let fleet = Self {
            management,
            namespace,
            turnover: Arc::default(),
        };
        fleet.apply_class(files);
        for (name, wave) in CLUSTERS {
            let mut cluster = files.objects().last().unwrap().clone();
            cluster["metadata"]["name"] = name.into();
            cluster["metadata"]["labels"] =
                wave.map_or(json!({}), |wave| json!({"capi-wasm/wave": wave}));
            management.api.apply(&cluster);
        }
        let is_available = |object: &&Value| condition(object, "Available")["status"] == "True";
        let available = |kind| fleet.list(kind).iter().filter(is_available).count();
        eventually("the fleet is Available", || {
            (available("Machine") == 12 && available("Cluster") == 6).then_some(())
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

    fn list(&self, kind: &str) -> Vec<Value> {
        self.management.api.list(CLUSTER_API, kind, &self.namespace)
    }

    fn apply_class(&self, files: &Files) {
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
    fn wait(&self, rng: &mut fastrand::Rng) -> (Option<i32>, Vec<Value>) {
        let mut command = host();
        command.args([
            "status",
            "--wait",
            "--timeout=10m",
            "--interval=1s",
            "-o",
            "json",
            "-n",
            &self.namespace,
        ]);
        command
            .arg("--kubeconfig")
            .arg(self.management.api.kubeconfig());
        let waiting = thread::spawn(move || command.output().expect("host runs"));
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
        let output = waiting.join().unwrap();
        let status: Value = serde_json::from_slice(&output.stdout).expect("a JSON status");
        (
            output.status.code(),
            items(&status["classes"][0]["clusters"]).to_vec(),
        )
    }

    fn take_turnover(&self) -> Vec<String> {
        std::mem::take(&mut self.turnover.lock().unwrap())
    }
}

#[test]
fn a_good_change_goes_in_order_and_a_bad_one_stops_at_the_first_cluster() {
    let (management, mut rng) = (
        Management::under(Controller::Host),
        fastrand::Rng::with_seed(17),
    );
    let namespace = management.api.namespace("stages");
    let budget = json!({"capi-wasm/max-rolling-clusters": "1", "capi-wasm/soak": "2s"});
    let given = json!({"class": {"/metadata/annotations": budget}, "shop": {"$WEB/replicas": 1}});
    let first = Files::shop(&namespace).edited(&given);
    let fleet = Fleet::new(management, namespace, &first);
    let mut class = first
        .objects()
        .find(|it| it["kind"] == "ClusterClass")
        .unwrap()
        .clone();
    class["metadata"]["annotations"] = json!({"capi-wasm/soak": "soon"});
    let refusal = management
        .api
        .check_apply(&class)
        .expect_err("the webhook refuses it");
    assert!(
        text(&refusal["message"]).contains("capi-wasm/soak must be a duration"),
        "{refusal}"
    );

    let good = first
        .edited(&json!({"plane-machine": {STARTUP: "2ms"}, "small-machine": {STARTUP: "2ms"}}));
    fleet.apply_class(&good);
    let (code, rows) = fleet.wait(&mut rng);
    assert_eq!(
        code,
        Some(0),
        "{rows:#?}\n{}",
        management.logs(&fleet.namespace)
    );
    let turnover = fleet.take_turnover();
    let turns: Vec<_> = turnover
        .chunk_by(|a, b| a == b)
        .map(|turn| (&*turn[0], turn.len()))
        .collect();
    let mut by_wave = turns.clone();
    by_wave.chunks_mut(2).for_each(<[_]>::sort);
    assert_eq!(
        by_wave,
        CLUSTERS.map(|(name, _)| (name, 4)),
        "two Machines come and two go, one Cluster at a time"
    );

    let stalls = json!({"/metadata/annotations/capi-wasm~1stall-after": "20s"});
    fleet.apply_class(&good.edited(&json!({"small-machine": {STARTUP: "24h"}, "class": stalls})));
    let (code, rows) = fleet.wait(&mut rng);
    let count = |state: &str| rows.iter().filter(|row| row["state"] == state).count();
    assert_eq!(
        (code, count("stuck"), count("waiting")),
        (Some(3), 1, 5),
        "{rows:#?}"
    );
    assert!(
        fleet
            .list("Cluster")
            .iter()
            .all(|cluster| condition(cluster, "Available")["status"] == "True")
    );

    fleet.apply_class(&good);
    let (code, rows) = fleet.wait(&mut rng);
    assert_eq!(
        code,
        Some(0),
        "{rows:#?}\n{}",
        management.logs(&fleet.namespace)
    );
    let touched = BTreeSet::from_iter(fleet.take_turnover());
    assert!(
        touched.len() == 1 && touched.iter().all(|name| ["e", "f"].contains(&&**name)),
        "{touched:?}"
    );
    fleet
        .list("Cluster")
        .iter()
        .for_each(|cluster| management.api.delete(cluster));
}
