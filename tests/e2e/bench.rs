//! `make bench-controller`: one fleet under stock with a Go extension, and under `host controller`.
//!
//! `PEER` is that extension, and `CLUSTERS=N` sets the size of the fleet.
#![expect(clippy::print_stdout, reason = "the figures are the result")]
#![expect(dead_code, reason = "the e2e suite uses the rest of these modules")]

mod files;
mod management;

use std::{
    env, fs,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use capi_testkit::{Audit, Authority, Process, Scratch, free_port, provider_crds};
use serde_json::{Value, json};

use crate::{
    files::Files,
    management::{CLUSTER_API, Controller, Management, condition, release, text},
};

/// It never becomes ready, so no Machine is made. Two cores could not carry a hundred Clusters that have any.
const PROVIDER: &str = "infrastructure.cluster.x-k8s.io/v1beta2";
const TICK: Duration = Duration::from_millis(500);
/// Linux counts CPU time in hundredths of a second. Up to this much in a tick is a process at rest.
const IDLE_TICKS: u64 = 3;
const QUIET: Duration = Duration::from_secs(6);

struct Fleet {
    management: Management,
    namespace: String,
    size: usize,
    peer: Option<(Process, Scratch)>,
}

impl Fleet {
    fn under(controller: Controller) -> Self {
        let management = Management::start(Audit::On);
        let api = &management.api;
        api.install_crds(&provider_crds(PROVIDER, "Cloud", "v1beta2"));
        let name_webhook = json!({"name": "capi-wasm"});
        api.delete(&json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration", "metadata": name_webhook}));
        management.hand_over_to(controller);
        let peer = (controller == Controller::Stock).then(|| start_peer(&management));
        let size = env::var("CLUSTERS").map_or(100, |size| size.parse().expect("a number"));
        Self {
            namespace: api.namespace("fleet"),
            management,
            size,
            peer,
        }
    }

    fn files(&self) -> Files {
        let handler = if self.peer.is_some() {
            "generate.peer"
        } else {
            "generate.wasm"
        };
        Files::shop(&self.namespace).edited(&json!({
            "cloud": {"/kind": "CloudTemplate"},
            "class": {
                "/spec/infrastructure/templateRef/kind": "CloudTemplate",
                "/spec/patches/0/external/generatePatchesExtension": handler,
            },
            "shop": {"$WEB/replicas": 0},
        }))
    }

    fn apply_class(&self, files: &Files) {
        files
            .objects()
            .filter(|it| it["kind"] != "Cluster")
            .for_each(|it| drop(self.management.api.apply(it)));
    }

    fn create(&self, files: &Files) {
        let mut cluster = files.objects().last().unwrap().clone();
        for index in 0..self.size {
            cluster["metadata"]["name"] = format!("shop-{index}").into();
            self.management.api.apply(&cluster);
        }
    }

    /// Each process's CPU ticks and resident pages: the core manager, and the extension or the controller.
    fn usage(&self) -> Vec<(u32, u64, u64)> {
        let ids = self
            .management
            .topology_process_ids()
            .into_iter()
            .chain(self.peer.iter().map(|peer| peer.0.id()));
        let read = |id| {
            let stat = fs::read_to_string(format!("/proc/{id}/stat")).unwrap();
            let field = |index| stat.split(' ').nth(index).unwrap().parse::<u64>().unwrap();
            (id, field(13) + field(14), field(23))
        };
        ids.map(read).collect()
    }

    /// Prints what `work` costs until the processes are at rest again, with each deployment at this generation or later.
    fn measure(&self, phase: &str, generation: u64, work: impl FnOnce()) {
        let (api, before) = (&self.management.api, self.usage());
        let (seen, started) = (api.audit().len(), Instant::now());
        work();
        let (mut ticks, mut pages, mut busy_until) = (0, 0, Instant::now());
        while busy_until.elapsed() < QUIET || !self.is_reconciled(generation) {
            thread::sleep(TICK);
            let usage = self.usage();
            let spent = |&(id, now, _): &(u32, u64, u64)| {
                now - before.iter().find(|it| it.0 == id).map_or(0, |it| it.1)
            };
            let total = usage.iter().map(spent).sum();
            if total > std::mem::replace(&mut ticks, total) + IDLE_TICKS {
                busy_until = Instant::now();
            }
            pages = pages.max(usage.iter().map(|it| it.2).sum());
            assert!(
                started.elapsed().as_secs() < 900,
                "{phase}: {}",
                self.management.logs(&self.namespace)
            );
        }
        let requests: Vec<Value> = api
            .audit()
            .into_iter()
            .skip(seen)
            .filter(|it| it["verb"] != "watch")
            .collect();
        let applies = requests
            .iter()
            .filter(|it| text(&it["requestURI"]).contains("fieldManager=capi-topology"));
        let [applies, requests] =
            [applies.count(), requests.len()].map(|count| count as f64 / self.size as f64);
        let (controller, seconds) = (
            format!("{:?}", self.management.controller()),
            (busy_until - started).as_secs_f64(),
        );
        let (cpu, mebibytes) = (ticks as f64 / 100.0, pages / 256);
        println!(
            "{controller:<7}{phase:<12}{applies:8.1}{requests:10.1}{cpu:8.1}{mebibytes:10}{seconds:11.1}"
        );
    }

    fn is_reconciled(&self, generation: u64) -> bool {
        let list = |kind| self.management.api.list(CLUSTER_API, kind, &self.namespace);
        list("Cluster")
            .iter()
            .all(|cluster| condition(cluster, "TopologyReconciled")["status"] == "True")
            && list("MachineDeployment")
                .iter()
                .filter(|it| it["metadata"]["generation"].as_u64() >= Some(generation))
                .count()
                == self.size
    }
}

fn start_peer(management: &Management) -> (Process, Scratch) {
    let (authority, certificates, port) = (Authority::default(), Scratch::default(), free_port());
    authority.issue_for_loopback().write(certificates.path());
    let mut command = Command::new(env::var("PEER").expect("`make bench-controller` sets PEER"));
    let peer = Process::start(
        command
            .arg(format!("--port={port}"))
            .arg("--cert-dir")
            .arg(certificates.path()),
    );
    management.register(&json!({
        "apiVersion": "runtime.cluster.x-k8s.io/v1beta2", "kind": "ExtensionConfig", "metadata": {"name": "peer"},
        "spec": {"clientConfig": {"url": format!("https://127.0.0.1:{port}"), "caBundle": authority.bundle()}},
    }));
    (peer, certificates)
}

fn main() {
    println!(
        "Cluster API {}. Applies, dry runs included, and requests are for each Cluster.\n",
        release()
    );
    println!("{:19} applies  requests   CPU s  peak MiB  settled, s", "");
    for controller in [Controller::Stock, Controller::Host] {
        let fleet = Fleet::under(controller);
        let files = fleet.files();
        fleet.apply_class(&files);
        fleet.measure("creation", 1, || fleet.create(&files));
        let edited =
            files.edited(&json!({"small-machine": {"$SPEC/backend/inMemory/vm/provisioning/startupDuration": "2ms"}}));
        fleet.measure("class edit", 2, || fleet.apply_class(&edited));
        fleet.measure("restart", 2, || {
            fleet.management.restart_topology_processes()
        });
    }
}
