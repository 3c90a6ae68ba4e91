//! Clusters of one class with stages, whose Machines are followed while `host rollouts` gets killed at random.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, mpsc},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use capi_testkit::{eventually, named};
use serde_json::{Value, json};

use super::replicas::Replicas;
use crate::{
    files::Files,
    ledger,
    management::{CLUSTER_API, Controller, Management, condition, host, items, text},
};

const WAIT: [&str; 3] = ["--wait", "--timeout=10m", "--interval=1s"];
/// Several times what it takes a Cluster that is let through to make its first Machine.
const QUIET: Duration = Duration::from_secs(10);

pub(super) struct Fleet {
    pub(super) management: &'static Management,
    pub(super) namespace: String,
    /// Each Machine that has come or gone, in order.
    turnover: Arc<Mutex<Vec<Value>>>,
    killer: Mutex<Option<Killer>>,
}

/// Kills one replica of `host rollouts` every few seconds, until it is dropped.
struct Killer {
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Killer {
    fn start(replicas: &'static Replicas) -> Self {
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            let mut rng = fastrand::Rng::with_seed(25);
            while stopped
                .recv_timeout(Duration::from_millis(rng.u64(1000..20_000)))
                .is_err()
            {
                replicas.kill(rng.usize(..2));
            }
        });
        Self {
            stop,
            thread: Some(thread),
        }
    }
}

impl Drop for Killer {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let outcome = self.thread.take().unwrap().join();
        assert!(outcome.is_ok() || thread::panicking());
    }
}

/// The shop's files with one worker, and with the hold patch at the end of the class.
pub(super) fn staged_shop(namespace: &str) -> Files {
    let hold = json!({"name": "hold", "external": {"generatePatchesExtension": "hold.rollouts"}});
    Files::shop(namespace)
        .edited(&json!({"class": {"/spec/patches/2": hold}, "shop": {"$WEB/replicas": 1}}))
}

impl Fleet {
    pub(super) fn new(
        management: &'static Management,
        namespace: String,
        files: &Files,
        waves: &[(&str, Option<&str>)],
    ) -> Self {
        Replicas::shared(management);
        ledger::start(management);
        let fleet = Self {
            management,
            namespace,
            turnover: Arc::default(),
            killer: Mutex::default(),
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
        let workers = &files.objects().last().unwrap()["spec"]["topology"]["workers"];
        let machines = (1 + items(&workers["machineDeployments"]).len()) * waves.len();
        eventually("the fleet is Available", || {
            (available("Machine") == machines && available("Cluster") == waves.len()).then_some(())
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
                    turnover.lock().unwrap().push(event["object"].clone());
                }
            }
        });
        fleet.start_killing();
        fleet
    }

    fn start_killing(&self) {
        if self.management.controller() == Controller::Stock {
            *self.killer.lock().unwrap() = Some(Killer::start(Replicas::shared(self.management)));
        }
    }

    /// Cluster API's manager cannot start while an extension is down, so nothing is killed meanwhile.
    pub(super) fn hand_over_to(&self, controller: Controller) {
        *self.killer.lock().unwrap() = None;
        self.management.hand_over_to(controller);
        self.start_killing();
    }

    fn logs(&self) -> String {
        let annotations = |cluster: &Value| format!("{:#}\n", cluster["metadata"]["annotations"]);
        let records: String = self.list("Cluster").iter().map(annotations).collect();
        records + &self.management.logs(&self.namespace) + &Replicas::shared(self.management).logs()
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

    /// `host status --wait`, while `host controller` is killed every few seconds if it is in charge. Gives its exit code and its rows.
    pub(super) fn wait(&self, rng: &mut fastrand::Rng) -> (Option<i32>, Vec<Value>) {
        if self.management.controller() == Controller::Stock {
            return self.status(&WAIT);
        }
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

    /// Runs `host` against the fleet's namespace, with nothing on its standard input.
    pub(super) fn run(&self, arguments: &[&str]) -> std::process::Output {
        let mut command = host();
        command.args(arguments).args(["-n", &self.namespace]);
        command
            .arg("--kubeconfig")
            .arg(self.management.api.kubeconfig());
        command.output().expect("host runs")
    }

    /// `host status`, with these arguments. Gives its exit code and its rows.
    pub(super) fn status(&self, arguments: &[&str]) -> (Option<i32>, Vec<Value>) {
        let output = self.run(&[&["status", "-o", "json"], arguments].concat());
        let status: Value = serde_json::from_slice(&output.stdout).expect("a JSON status");
        (
            output.status.code(),
            items(&status["classes"][0]["clusters"]).to_vec(),
        )
    }

    #[track_caller]
    pub(super) fn finish(&self) {
        let (code, rows) = self.status(&WAIT);
        assert_eq!(code, Some(0), "{rows:#?}\n{}", self.logs());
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
        let cluster = |machine: &Value| text(&machine["spec"]["clusterName"]).to_owned();
        self.take_machines().iter().map(cluster).collect()
    }

    /// Like [`Self::take_turns`], by deployment.
    pub(super) fn take_groups(&self) -> Vec<String> {
        let mut groups = Vec::new();
        for machine in self.take_machines() {
            let name =
                machine["metadata"]["labels"]["topology.cluster.x-k8s.io/deployment-name"].as_str();
            groups.push(name.unwrap_or("control plane").to_owned());
        }
        groups.dedup();
        groups
    }

    fn take_machines(&self) -> Vec<Value> {
        std::mem::take(&mut self.turnover.lock().unwrap())
    }

    #[track_caller]
    pub(super) fn assert_nothing_rolls(&self) {
        thread::sleep(QUIET);
        assert_eq!(self.take_turns(), [""; 0], "{}", self.logs());
    }

    /// The tests tell one machine template from the next by this duration.
    #[track_caller]
    pub(super) fn assert_workers_start_in(&self, duration: &str) {
        let api = &self.management.api;
        let mut machines = api.list(
            "infrastructure.cluster.x-k8s.io/v1beta2",
            "DevMachine",
            &self.namespace,
        );
        machines.retain(|it| {
            text(&it["metadata"]["name"]).contains("-web-")
                && it["metadata"]["deletionTimestamp"].is_null()
        });
        assert!(!machines.is_empty());
        for machine in machines {
            assert_eq!(
                machine["spec"]["backend"]["inMemory"]["vm"]["provisioning"]["startupDuration"],
                duration
            );
        }
    }

    /// What `host status` says of one Cluster.
    pub(super) fn detail(&self, cluster: &str) -> String {
        let (_, rows) = self.status(&[]);
        let is_it = |row: &&Value| text(&row["cluster"]).ends_with(&format!("/{cluster}"));
        text(&rows.iter().find(is_it).unwrap()["detail"]).to_owned()
    }

    #[track_caller]
    pub(super) fn says(&self, cluster: &str, phrase: &str) -> String {
        let started = Instant::now();
        loop {
            let detail = self.detail(cluster);
            if detail.contains(phrase) {
                return detail;
            }
            let is_in_time = started.elapsed() < Duration::from_secs(180);
            assert!(
                is_in_time,
                "{cluster} says {detail:?}, not {phrase:?}\n{}",
                self.logs()
            );
            thread::sleep(Duration::from_millis(500));
        }
    }

    /// Stock reports a failure for a moment after each edit to a class, and after each kill.
    #[track_caller]
    pub(super) fn shows(&self, cluster: &str, type_: &str, status: &str) -> Value {
        eventually(&format!("{type_} of {cluster} is {status}"), || {
            Some(condition(&self.cluster(cluster), type_).clone())
                .filter(|it| it["status"] == status)
        })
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
