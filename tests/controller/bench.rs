//! `make bench-controller`: what a fleet costs the API server, counted from its audit log, and the memory it takes.
#![expect(clippy::print_stdout, reason = "the figures are the result")]

use std::{
    env, fs,
    path::Path,
    process::ExitCode,
    thread,
    time::{Duration, Instant},
};

use capi_testkit::{ApiServer, Audit, Process, module, provider_crds, yaml_objects};
use capi_topology::{json::text, keys};
use serde_json::{Value, json};

const FLEETS: [usize; 2] = [30, 300];
/// Applies for each Cluster, dry runs included, by stock Cluster API v1.13.4 on the recorded case.
const STOCK_CREATED: f64 = 44.0;
const STOCK_RESTARTED: f64 = 20.0;
const MAX_MIB: f64 = 150.0;
const IDLE: Duration = Duration::from_secs(5);

/// For each Cluster, but for memory and time.
struct Figures {
    created: f64,
    settled: f64,
    restarted: f64,
    requests: f64,
    mebibytes: f64,
    seconds: f64,
}

struct Fleet<'a> {
    api: &'a ApiServer,
    namespace: String,
    size: usize,
}

impl Fleet<'_> {
    fn start(&self) -> Process {
        let mut command = capi_testkit::host(env!("CARGO_BIN_EXE_host"));
        command.args(["controller", "--cluster-api=1.13", "--no-leader-election", "--namespace", &self.namespace]);
        command
            .arg("--kubeconfig")
            .arg(self.api.kubeconfig())
            .arg("--module-dir")
            .arg(module("azure_json").parent().unwrap());
        Process::start(&mut command)
    }

    fn clusters(&self) -> Vec<Value> {
        self.api.list(keys::API_VERSION, "Cluster", &self.namespace)
    }

    /// Changes a field that nothing depends on, so that only a new pass can be up to date.
    fn nudge(&self, port: u16) {
        for cluster in self.clusters() {
            self.api.patch(&cluster, &json!({"spec": {"clusterNetwork": {"apiServerPort": port}}}));
        }
    }

    /// Returns the most memory seen meanwhile.
    fn wait(&self, controller: &mut Process) -> u64 {
        let is_reconciled = |cluster: &Value| {
            let condition = &cluster["status"]["conditions"][0];
            condition["status"] == "True" && condition["observedGeneration"] == cluster["metadata"]["generation"]
        };
        let mut peak = 0;
        controller.wait_until("the fleet is reconciled", |controller| {
            thread::sleep(Duration::from_millis(500));
            peak = peak.max(controller.resident_bytes());
            self.clusters().iter().all(is_reconciled).then_some(peak)
        })
    }

    /// Applies and all requests so far, for each Cluster.
    fn counts(&self) -> [f64; 2] {
        let mut events = self.api.audit();
        events.retain(|event| event["objectRef"]["namespace"] == self.namespace);
        let applies = events.iter().filter(|event| text(&event["requestURI"]).contains("fieldManager=capi-topology"));
        [applies.count(), events.len()].map(|count| count as f64 / self.size as f64)
    }

    fn measure(&self, input: &[Value]) -> Figures {
        for mut object in input.iter().cloned() {
            object["metadata"]["namespace"] = json!(self.namespace);
            if object["kind"] != "Cluster" {
                self.api.create(&object);
                continue;
            }
            for index in 0..self.size {
                object["metadata"]["name"] = json!(format!("cluster-{index}"));
                self.api.create(&object);
            }
        }
        let (mut controller, started) = (self.start(), Instant::now());
        let mut peak = self.wait(&mut controller);
        let (seconds, [created, requests]) = (started.elapsed().as_secs_f64(), self.counts());

        self.nudge(1);
        peak = peak.max(self.wait(&mut controller));
        thread::sleep(IDLE);
        let [settled, _] = self.counts();

        drop(controller);
        self.nudge(2);
        peak = peak.max(self.wait(&mut self.start()));
        let (restarted, mebibytes) = (self.counts()[0] - settled, peak as f64 / f64::from(1 << 20));
        Figures { created, settled: settled - created, restarted, requests, mebibytes, seconds }
    }
}

/// A class with its templates and a Cluster, and the providers' CRDs.
fn case(recordings: Option<&Path>) -> [Vec<Value>; 2] {
    if let Some(folder) = recordings {
        let read = |file| fs::read_to_string(folder.join("own/wasm-between-inline").join(file)).unwrap();
        return ["input.yaml", "crds.yaml"].map(|file| yaml_objects(&read(file)));
    }
    let example = [include_str!("../../examples/azure/class.yaml"), include_str!("../../examples/azure/cluster.yaml")];
    let objects = example.map(yaml_objects).concat();
    let crds = objects.iter().filter_map(|object| {
        let (api_version, kind) = (text(&object["apiVersion"]), text(&object["kind"]).strip_suffix("Template")?);
        Some(provider_crds(api_version, kind, api_version.split_once('/')?.1))
    });
    let crds = crds.flatten().collect();
    [objects, crds]
}

fn main() -> ExitCode {
    let recordings = env::var_os("CAPI_CONFORMANCE");
    let ([input, crds], api) = (case(recordings.as_deref().map(Path::new)), ApiServer::start(Audit::On));
    api.install_crds(&crds);

    println!("Applies for each Cluster, dry runs included\n");
    println!("{:<20} created  settled  restarted  all requests  peak MiB  seconds to create", "");
    if recordings.is_some() {
        println!("{:<20} {STOCK_CREATED:7.1} {:>8} {STOCK_RESTARTED:10.1}", "stock (recorded)", "");
    }
    let [small, large] = FLEETS.map(|size| {
        let figures = Fleet { api: &api, namespace: api.namespace("fleet"), size }.measure(&input);
        let Figures { created, settled, restarted, requests, mebibytes, seconds } = figures;
        let label = format!("host, {size} Clusters");
        println!(
            "{label:<20} {created:7.1} {settled:8.1} {restarted:10.1} {requests:13.1} {mebibytes:9.0} {seconds:18.1}"
        );
        figures
    });

    let both = |holds: fn(&Figures) -> bool| holds(&small) && holds(&large);
    let growth = FLEETS[1] as f64 / FLEETS[0] as f64;
    let targets = [
        ("at most half of stock's applies to create", both(|it| it.created <= STOCK_CREATED / 2.0)),
        ("at most half of stock's applies after a restart", both(|it| it.restarted <= STOCK_RESTARTED / 2.0)),
        ("no applies while settled", both(|it| it.settled == 0.0)),
        ("requests grow no faster than the fleet", large.requests <= small.requests * 1.02),
        ("memory grows no faster than the fleet", large.mebibytes <= small.mebibytes * growth),
        ("memory within 150 MiB", large.mebibytes <= MAX_MIB),
    ];
    println!();
    targets.iter().for_each(|(target, is_met)| println!("{}: {target}", if *is_met { "met" } else { "MISSED" }));
    ExitCode::from(u8::from(targets.iter().any(|(_, is_met)| !is_met)))
}
