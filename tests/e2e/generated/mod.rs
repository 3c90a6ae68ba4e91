//! Generated classes and Clusters: `host render` gives the objects that the real manager applies, or both refuse.

pub(crate) mod generator;

use std::{
    env,
    ops::Range,
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use capi_testkit::{Scratch, eventually, yaml_objects};
use capi_topology::{json::differences, keys};
use serde_json::{Value, json};

use self::generator::KUBEADM_PLANE;
use crate::management::{
    CLUSTER_API, Controller, Management, built, condition, host, items, release, text,
};

const AT_ONCE: usize = 12;
/// Stock reconciles a Cluster at most once a second.
const QUIET: Duration = Duration::from_secs(4);
const PLANES: [(&str, &str); 2] = [
    ("generated.example.com/v1beta2", "Plane"),
    ("controlplane.cluster.x-k8s.io/v1beta2", KUBEADM_PLANE),
];
const MADE: [(&str, &[&str]); 4] = [
    ("controlplane.cluster.x-k8s.io/v1beta2", &[KUBEADM_PLANE]),
    (
        CLUSTER_API,
        &["MachineDeployment", "MachinePool", "MachineHealthCheck"],
    ),
    (
        "bootstrap.cluster.x-k8s.io/v1beta2",
        &["KubeadmConfig", "KubeadmConfigTemplate"],
    ),
    (
        "generated.example.com/v1beta2",
        &["Cloud", "Plane", "MetalTemplate", "Herd"],
    ),
];

#[derive(Clone, Copy, PartialEq)]
enum Agreement {
    Same,
    BothRefuse,
    /// Only stock refuses, as docs/rendering.md says.
    Lenient,
}

struct Case {
    management: &'static Management,
    namespace: String,
    files: Vec<Value>,
}

impl Case {
    /// The error says how they differ.
    fn judge(&self) -> Result<Agreement, String> {
        let rendered = self.render(&[]);
        match (self.apply(rendered.is_ok()), rendered) {
            (Err(_), Err(_)) => Ok(Agreement::BothRefuse),
            (Err(theirs), Ok(_)) if self.is_about_an_empty_v1beta1_field(&theirs) => {
                Ok(Agreement::Lenient)
            }
            (Err(theirs), Ok(_)) => Err(format!("only stock refuses: {theirs}")),
            (Ok(_), Err(ours)) => Err(format!("only render refuses: {ours}")),
            // With the objects that exist, render takes over their random names.
            (Ok(stored), Ok(_)) => self
                .compare(&stored, &self.render(&stored)?)
                .map(|()| Agreement::Same),
        }
    }

    fn is_about_an_empty_v1beta1_field(&self, refusal: &str) -> bool {
        let is_empty = [
            "at least 1 chars long",
            "at least 1 items",
            "at least 1 properties",
        ]
        .map(|it| refusal.ends_with(it));
        self.files.last().unwrap()["apiVersion"] != CLUSTER_API
            && refusal.starts_with("Cluster.")
            && is_empty.contains(&true)
    }

    fn render(&self, stored: &[Value]) -> Result<Vec<Value>, String> {
        let objects = [stored, &generator::crds(), &self.files].concat();
        let scratch = Scratch::default();
        let file = scratch.write(
            "all.json",
            json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
        );
        let mut command = host();
        command.args(["render", "--cluster-api", &release(), "-f", &file]);
        command.arg("-f");
        command.arg(built("bootstrap").join("config/crd/bases"));
        let has_kubeadm_plane = |object: &Value| object["kind"] == "KubeadmControlPlaneTemplate";
        if self.files.iter().any(has_kubeadm_plane) {
            command.arg("-f");
            command.arg(built("control-plane").join("config/crd/bases"));
        }
        let output = command.output().expect("host runs");
        let [objects, errors] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(matches!(output.status.code(), Some(0 | 1)), "{errors}");
        // Render only warns where stock applies all but a worker, and of the rules of kubeadm's webhooks.
        let is_refusal =
            |line: &str| line.contains("is not created") || line.contains("would be refused");
        let is_whole = output.status.success() && !errors.lines().any(is_refusal);
        let causes = || {
            errors
                .lines()
                .filter(|line| line.starts_with("error") || is_refusal(line))
                .collect()
        };
        if is_whole {
            Ok(yaml_objects(&objects))
        } else {
            Err(causes())
        }
    }

    /// The Cluster and what the topology made for it, once stock has finished. A failure may be a passing one, so it
    /// is given longer if it comes as a surprise.
    fn apply(&self, is_expected_to_work: bool) -> Result<Vec<Value>, String> {
        let api = &self.management.api;
        let mut last = Value::Null;
        for object in &self.files {
            last = api
                .try_apply_as("test", object)
                .map_err(|status| text(&status["message"]).to_owned())?;
            if object["kind"] == "ClusterClass" {
                eventually("the class is reconciled", || {
                    condition(&api.get(&last)?, "VariablesReady")
                        .get("status")
                        .cloned()
                });
            }
        }
        last["apiVersion"] = CLUSTER_API.into();
        let (mut seen, mut since) = (Value::Null, Instant::now());
        eventually("the topology is reconciled", || {
            thread::sleep(Duration::from_secs(1));
            let cluster = api.get(&last)?;
            let reconciled = condition(&cluster, "TopologyReconciled");
            // Stock makes no workers while the control plane provisions.
            for (api_version, kind) in PLANES {
                for plane in api.list(api_version, kind, &self.namespace) {
                    if plane["status"]["version"].is_null() {
                        api.patch_status(&plane, &json!({"version": plane["spec"]["version"]}));
                    }
                }
            }
            let state = json!([reconciled["reason"], cluster["metadata"]["generation"]]);
            if state != seen {
                (seen, since) = (state, Instant::now());
            }
            match text(&reconciled["reason"]) {
                "ReconcileSucceeded" if since.elapsed() > QUIET => {
                    Some(Ok([vec![cluster], self.made()].concat()))
                }
                "ReconcileFailed"
                    if since.elapsed() > QUIET * if is_expected_to_work { 8 } else { 1 } =>
                {
                    Some(Err(text(&reconciled["message"]).to_owned()))
                }
                _ => None,
            }
        })
    }

    fn made(&self) -> Vec<Value> {
        let list = |api_version, kind| self.management.api.list(api_version, kind, &self.namespace);
        let all = MADE
            .iter()
            .flat_map(|(api_version, kinds)| kinds.iter().flat_map(|kind| list(api_version, kind)));
        let is_topologys = |object: &Value| {
            items(&object["metadata"]["managedFields"])
                .iter()
                .any(|entry| entry["manager"] == keys::FIELD_MANAGER)
        };
        all.filter(is_topologys).collect()
    }

    /// An apply under stock's field manager adds what stock did not write and removes what only stock wrote, so it
    /// changes nothing exactly if the two agree.
    fn compare(&self, stored: &[Value], rendered: &[Value]) -> Result<(), String> {
        if stored.len() != rendered.len() {
            return Err(format!(
                "stock made {} objects, and render {}",
                stored.len(),
                rendered.len()
            ));
        }
        for ours in rendered {
            let (kind, name) = (&ours["kind"], &ours["metadata"]["name"]);
            let theirs = stored
                .iter()
                .find(|it| it["kind"] == *kind && it["metadata"]["name"] == *name);
            let theirs = theirs.ok_or(format!("stock has no {kind} {name}"))?;
            let [theirs, ours] = match kind.as_str() {
                Some("Cluster") => {
                    [theirs, ours].map(|cluster| cluster["spec"]["topology"].clone())
                }
                _ => {
                    let api = &self.management.api;
                    let after = api.preview_as(keys::FIELD_MANAGER, ours);
                    // It was listed as v1beta2, and ours may be v1beta1.
                    let at_our_version = api.get(ours).ok_or(format!("{kind} {name} has gone"))?;
                    [
                        &at_our_version,
                        &after.map_err(|status| format!("{kind}: {}", status["message"]))?,
                    ]
                    .map(content)
                }
            };
            let is_leftover =
                |at: &String| kind == "Cluster" && is_storage_artifact(at, &theirs, &ours);
            if let Some(at) = differences(&theirs, &ours, "")
                .iter()
                .find(|at| !is_leftover(at))
            {
                return Err(format!(
                    "{kind} {at}: stock has {:?}, and render {:?}",
                    theirs.pointer(at),
                    ours.pointer(at)
                ));
            }
        }
        Ok(())
    }
}

/// Conversion from v1beta1 can leave empty maps in the stored Cluster, and stock's merge patches drop nulls from inside a
/// variable's value. If either mattered, the other objects would differ.
fn is_storage_artifact(at: &str, stored: &Value, rendered: &Value) -> bool {
    match at.contains("/value/") {
        true => stored.pointer(at).is_none() && rendered.pointer(at) == Some(&Value::Null),
        false => {
            !at.ends_with("/value")
                && rendered.pointer(at).is_none()
                && stored.pointer(at).is_some_and(is_blank)
        }
    }
}

fn is_blank(value: &Value) -> bool {
    value
        .as_object()
        .is_some_and(|fields| fields.values().all(is_blank))
}

fn content(object: &Value) -> Value {
    let mut annotations = object["metadata"]["annotations"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    // The deployment's own controller may write this at any moment.
    annotations.remove("machinedeployment.clusters.x-k8s.io/revision");
    annotations.remove(keys::CONVERSION_DATA);
    json!({"labels": object["metadata"]["labels"], "annotations": annotations, "spec": object["spec"]})
}

/// `SEEDS=7,9` tries those instead, and prints their manifests.
fn agree_on(seeds: Range<u64>) {
    let management = Management::under(Controller::Stock);
    management.api.install_crds(&generator::crds());
    let chosen = env::var("SEEDS")
        .ok()
        .map(|seeds| seeds.split(',').map(|seed| seed.parse().unwrap()).collect());
    let (is_chosen, seeds) = (
        chosen.is_some(),
        Mutex::new(chosen.unwrap_or_else(|| seeds.rev().collect::<Vec<_>>())),
    );
    let judge = |seed| {
        let namespace = management.api.namespace(&format!("seed-{seed}"));
        let case = Case {
            management,
            files: generator::generate(seed, &namespace),
            namespace,
        };
        if is_chosen {
            println!("seed {seed}: {}", json!(case.files));
        }
        let verdict = case.judge().map_err(|why| format!("seed {seed}: {why}"));
        // Frees the cores for the next case.
        management
            .api
            .list(CLUSTER_API, "Cluster", &case.namespace)
            .iter()
            .for_each(|it| management.api.delete(it));
        verdict
    };
    let work = || {
        std::iter::from_fn(|| seeds.lock().unwrap().pop())
            .map(judge)
            .collect::<Vec<_>>()
    };
    let verdicts: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> = (0..AT_ONCE).map(|_| scope.spawn(work)).collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap())
            .collect()
    });

    let [same, refused, lenient] = [Agreement::Same, Agreement::BothRefuse, Agreement::Lenient]
        .map(|verdict| verdicts.iter().filter(|it| **it == Ok(verdict)).count());
    println!(
        "{}: of {} cases, {same} are the same, both refuse {refused}, and stock alone {lenient}",
        release(),
        verdicts.len()
    );
    let wrong: Vec<String> = verdicts.into_iter().filter_map(Result::err).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(
        is_chosen || same > refused / 2 && refused > 0,
        "the generator has lost its balance"
    );
}

#[test]
fn render_agrees_with_stock_on_a_few_generated_classes() {
    agree_on(0..24);
}

#[test]
#[ignore = "takes minutes: make e2e-full"]
fn render_agrees_with_stock_on_many_generated_classes() {
    agree_on(24..320);
}
