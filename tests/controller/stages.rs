//! Staged rollouts, and `host status`. The tests play the machines; tests/e2e/stages.rs has real ones.

use capi_testkit::{Process, Scratch, eventually};
use serde_json::{Value, json};

use crate::{operation::probe, support::*};

const CLUSTERS: [&str; 3] = ["a", "b", "c"];

struct Fleet {
    site: Site<'static>,
    controller: Process,
}

impl Fleet {
    /// Three Available Clusters with a budget of one: `c` is in wave 1, `b` in wave 2, and `a` has no label.
    fn new() -> Self {
        let site = Site::new();
        site.add_patch(azure_json());
        site.annotate(&site.class(), keys::MAX_ROLLING, Some("1"));
        let fleet = Self {
            controller: site.start_with_modules(),
            site,
        };
        for (name, labels) in CLUSTERS.into_iter().zip([
            json!({}),
            json!({keys::WAVE: "2"}),
            json!({keys::WAVE: "1"}),
        ]) {
            fleet.add(name, labels);
        }
        fleet.shows(["done"; 3]);
        fleet
    }

    fn add(&self, name: &str, labels: Value) {
        let mut cluster = self.site.new_cluster();
        (cluster["metadata"]["name"], cluster["metadata"]["labels"]) = (name.into(), labels);
        self.site.api.create(&cluster);
        self.site
            .until("the Cluster is made", || self.owners(name).len() == 3);
        self.finish_machines(name);
        self.set_available(name, "True");
    }

    fn owners(&self, cluster: &str) -> Vec<Value> {
        let owners = [self.site.list(CONTROL_PLANE), self.site.list(DEPLOYMENT)].concat();
        owners
            .into_iter()
            .filter(|owner| owner["metadata"]["labels"][keys::CLUSTER_NAME] == cluster)
            .collect()
    }

    /// The machine size of the control plane and of each deployment.
    fn sizes(&self, cluster: &str) -> Vec<Value> {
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
    fn takes(&self, cluster: &str, size: &str) {
        self.site
            .until(&format!("{cluster} has {size} machines"), || {
                self.sizes(cluster) == [size; 3]
            });
    }

    fn finish_machines(&self, cluster: &str) {
        for owner in self.owners(cluster) {
            let replicas = owner["spec"]["replicas"].as_u64().unwrap_or(1);
            let mut status = json!({"observedGeneration": owner["metadata"]["generation"]});
            ["replicas", "upToDateReplicas", "availableReplicas"]
                .iter()
                .for_each(|it| status[it] = replicas.into());
            if owner["kind"] == CONTROL_PLANE {
                status["version"] = owner["spec"]["version"].clone();
            }
            self.site.api.patch_status(&owner, &status);
        }
    }

    fn set_available(&self, cluster: &str, status: &str) {
        let now = format!("{:.0}", jiff::Timestamp::now());
        let available = json!({"type": "Available", "status": status, "reason": "Test", "message": "", "lastTransitionTime": now});
        self.site.api.patch_status(
            &self.site.named("Cluster", cluster),
            &json!({"conditions": [available]}),
        );
    }

    fn run(&self, arguments: &[&str]) -> (Option<i32>, String) {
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
    fn shows(&self, states: [&str; 3]) -> [Value; 3] {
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
    fn waits(&self, cluster: &str, phrase: &str) {
        self.site
            .until(&format!("{cluster} says that it {phrase}"), || {
                let found = condition(&self.site.get("Cluster", cluster), "TopologyReconciled");
                found["reason"] == "RolloutWaiting" && text(&found["message"]).contains(phrase)
            });
    }

    #[track_caller]
    fn tells(&self, cluster: &str, reason: &str) {
        let is_it =
            |event: &Value| event["regarding"]["name"] == cluster && event["reason"] == reason;
        self.site
            .until(&format!("{cluster} has the Event {reason}"), || {
                self.site.list("Event").iter().any(is_it)
            });
    }

    /// One that takes part in the election, once it has logged this.
    fn replica(&self, line: &str) -> Process {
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

    fn edit(&self, cluster: &str, spec: Value) {
        self.site
            .api
            .patch(&self.site.named("Cluster", cluster), &json!({"spec": spec}));
    }
}

#[test]
fn a_change_goes_wave_by_wave_across_a_kill_and_a_change_of_leader_and_status_follows_it() {
    let fleet = Fleet::new();
    fleet.site.resize_machines("large");
    fleet.takes("c", "large");
    fleet.waits("a", "waits for wave 1");
    let [.., c] = fleet.shows(["waiting", "waiting", "rolling"]);
    assert!(
        text(&c["modules"]["azure-json"]).starts_with("sha256:"),
        "{c}"
    );
    assert_has(
        &fleet.run(&["status"]).1,
        &[
            "at most 1 at a time",
            "0 done, 1 rolling, 2 waiting, 0 stuck",
            "azure-json@",
        ],
    );
    let (code, said) = fleet.run(&["status", "--wait", "--timeout=1s"]);
    assert_eq!(
        (code, said.contains("did not finish")),
        (Some(1), true),
        "{said}"
    );

    fleet.controller.signal("KILL");
    let [mut leader, mut standby] =
        ["\"leading\"", "waiting for the lease"].map(|line| fleet.replica(line));
    let waiting = format!(
        "rollout_clusters{{namespace=\"{}\",class=\"demo\",state=\"waiting\"}} 2",
        fleet.site.namespace
    );
    fleet.site.until("the metric counts them", || {
        probe(&mut leader, "/metrics").contains(&waiting)
    });
    leader.signal("TERM");
    standby.wait_for_line("\"leading\"");
    fleet.finish_machines("c");
    fleet.takes("b", "large");
    fleet.waits("a", "waits for wave 2");
    assert_eq!(fleet.sizes("a"), ["small"; 3]);
    fleet.finish_machines("b");
    fleet.takes("a", "large");
    fleet.finish_machines("a");
    assert_eq!(
        fleet
            .run(&["status", "--wait", "--interval=100ms", "--timeout=2m"])
            .0,
        Some(0)
    );
    ["RolloutWaiting", "RolloutStarted", "RolloutFinished"]
        .iter()
        .for_each(|reason| fleet.tells("a", reason));
}

#[test]
fn scaling_new_clusters_and_upgrades_do_not_wait_and_scaling_slips_nothing_in() {
    let fleet = Fleet::new();
    fleet.site.resize_machines("large");
    fleet.shows(["waiting", "waiting", "rolling"]);
    let deployments = json!([{"class": "worker", "name": "md-0", "replicas": 7}, {"class": "worker", "name": "md-1"}]);
    fleet.edit(
        "a",
        json!({"topology": {"controlPlane": {"replicas": 5}, "workers": {"machineDeployments": deployments}}}),
    );
    fleet.site.until("a is scaled", || {
        fleet.owners("a")[..2]
            .iter()
            .map(|it| &it["spec"]["replicas"])
            .eq(&[5, 7])
    });
    assert_eq!(fleet.sizes("a"), ["small"; 3]);

    fleet.add("d", json!({}));
    fleet.takes("d", "large");
    fleet.edit("b", json!({"topology": {"version": "v1.34.0"}}));
    fleet.site.until("b upgrades", || {
        fleet.owners("b")[0]["spec"]["version"] == "v1.34.0"
    });
    assert_eq!(fleet.sizes("a"), ["small"; 3]);
}

#[test]
fn a_stall_is_told_and_a_revert_frees_the_others_untouched() {
    let fleet = Fleet::new();
    let untouched = fleet.owners("a");
    fleet
        .site
        .annotate(&fleet.site.class(), keys::STALL_AFTER, Some("2s"));
    fleet.site.resize_machines("broken");
    fleet.takes("c", "broken");
    fleet.tells("c", "RolloutStalled");
    fleet.shows(["waiting", "waiting", "stuck"]);
    let (code, said) = fleet.run(&["status", "--wait"]);
    assert_eq!(
        (code, said.contains("no progress since")),
        (Some(3), true),
        "{said}"
    );

    fleet.site.resize_machines("small");
    fleet.takes("c", "small");
    fleet.finish_machines("c");
    fleet.shows(["done"; 3]);
    assert_eq!(fleet.owners("a"), untouched);
}

#[test]
fn paused_and_unavailable_clusters_are_passed_by_and_an_annotation_jumps_the_queue() {
    let fleet = Fleet::new();
    fleet.edit("c", json!({"paused": true}));
    fleet.set_available("b", "False");
    fleet.site.resize_machines("large");
    fleet.takes("a", "large");
    fleet.tells("b", "RolloutSkipped");
    let [_, b, c] = fleet.shows(["rolling", "stuck", "stuck"]);
    assert_eq!([&b["holdsUp"], &c["holdsUp"]], [false; 2]);

    fleet
        .site
        .annotate(&fleet.site.named("Cluster", "b"), keys::ROLL_NOW, Some(""));
    fleet.takes("b", "large");
    assert_eq!(
        fleet.site.get("Cluster", "b")["metadata"]["annotations"].get(keys::ROLL_NOW),
        None
    );
}

#[test]
fn a_malformed_budget_holds_everyone_and_none_at_all_frees_everyone() {
    let fleet = Fleet::new();
    fleet
        .site
        .annotate(&fleet.site.class(), keys::MAX_ROLLING, Some("one"));
    fleet.site.resize_machines("large");
    CLUSTERS
        .iter()
        .for_each(|cluster| fleet.waits(cluster, "must be a whole number or a percentage"));
    assert_eq!(fleet.sizes("c"), ["small"; 3]);

    fleet
        .site
        .annotate(&fleet.site.class(), keys::MAX_ROLLING, None);
    CLUSTERS
        .iter()
        .for_each(|cluster| fleet.takes(cluster, "large"));
    assert_eq!(
        fleet.site.get("Cluster", "a")["metadata"]["annotations"].get(keys::ROLLOUT),
        None
    );
}

#[test]
fn plan_shows_the_waves_for_our_controller_and_warns_of_stock() {
    let (fleet, scratch) = (Fleet::new(), Scratch::default());
    let mut template = fleet.site.named(MACHINE_TEMPLATE, "machine");
    template["spec"] = json!({"template": {"spec": {"size": "large"}}});
    let (file, module) = (
        scratch.write("new.json", template.to_string()),
        capi_testkit::module("azure_json"),
    );
    let plan = |controller| {
        let modules = module.parent().unwrap().to_str().unwrap();
        fleet
            .run(&[
                "plan",
                "--live",
                "-f",
                &file,
                "--module-dir",
                modules,
                "--cluster-api=1.13",
                controller,
            ])
            .1
    };
    let staged = plan("--controller=host");
    assert_has(
        &staged,
        &[
            "rolls in stages: at most 1 Cluster and",
            "Wave 1: ",
            "Wave 2: ",
            "Last, without a label: ",
        ],
    );
    assert!(!staged.contains("ignores"), "{staged}");
    assert_has(
        &plan("--controller=stock"),
        &["stock Cluster API ignores capi-wasm/max-rolling-clusters"],
    );
}
