//! Our validating webhook and stock's give the same verdict on the same writes.

use std::{sync::Mutex, thread};

use capi_testkit::{eventually, reqwest::Method, yaml_objects};
use serde_json::{Value, json};

use crate::{
    files::Files,
    generated::generator,
    management::{Controller, Management, condition, items, release, text},
};

const SEEDS: u64 = 150;
const AT_ONCE: usize = 12;

/// What was tried, and why it was refused if it was.
type Verdicts = Vec<(String, Option<String>)>;

struct Writer<'a> {
    management: &'a Management,
    verdicts: Verdicts,
}

impl Writer<'_> {
    fn note(&mut self, what: &str, outcome: Result<Value, Value>) -> Option<Value> {
        self.verdicts.push((
            what.to_owned(),
            outcome
                .as_ref()
                .err()
                .map(|status| text(&status["message"]).to_owned()),
        ));
        outcome.ok()
    }

    /// A Cluster is stored paused, so that only the webhooks have work.
    fn store(&mut self, what: &str, object: &Value) -> Option<Value> {
        let api = &self.management.api;
        let stored = self.note(what, api.try_apply_as("test", &paused(object)))?;
        if object["kind"] == "ClusterClass" {
            eventually("the class is reconciled", || {
                condition(&api.get(&stored)?, "VariablesReady")
                    .get("status")
                    .cloned()
            });
        }
        Some(stored)
    }

    fn try_update(&mut self, what: &str, object: &Value) {
        self.note(
            what,
            self.management.api.preview_as("test", &paused(object)),
        );
    }

    fn try_deletion(&mut self, what: &str, object: &Value) {
        let api = &self.management.api;
        self.note(
            what,
            api.request(
                Method::DELETE,
                &format!("{}?dryRun=All", api.path(object)),
                None,
            ),
        );
    }

    /// A class and its Cluster, and those of the next seed as updates to them.
    fn generated(&mut self, seed: u64) {
        let namespace = self.management.api.namespace("review");
        let [first, next] = [seed, seed + 1].map(|seed| generator::generate(seed, &namespace));
        let ([templates @ .., class, cluster], [.., next_class, next_cluster]) =
            (&first[..], &next[..])
        else {
            return;
        };
        templates
            .iter()
            .for_each(|template| drop(self.management.api.apply(template)));
        let has_class = self.store(&format!("seed {seed}: class"), class).is_some();
        let stored = self.store(&format!("seed {seed}: Cluster"), cluster);
        self.try_update(&format!("seed {seed}: next class"), next_class);
        self.try_update(&format!("seed {seed}: next Cluster"), next_cluster);
        has_class.then(|| self.try_deletion(&format!("seed {seed}: deletion"), class));
        stored
            .iter()
            .for_each(|cluster| self.management.api.delete(cluster));
    }

    fn written(&mut self, case: &Value) {
        let (name, namespace) = (text(&case["name"]), self.management.api.namespace("review"));
        let old = Files::shop(&namespace).edited(&case["given"]);
        old.objects().for_each(|object| {
            assert!(
                self.store(name, object).is_some(),
                "{:?}",
                self.verdicts.last()
            )
        });
        let new = old.edited(&case["edit"]);
        let edited = new
            .objects()
            .zip(old.objects())
            .filter(|(new, old)| new != old);
        edited.for_each(|(object, _)| self.try_update(&format!("{name}, edited"), object));
        assert_eq!(
            self.verdicts.last().unwrap().1.is_some(),
            case["refused"] == true,
            "{:?}",
            self.verdicts.last()
        );
    }
}

fn paused(object: &Value) -> Value {
    let mut object = object.clone();
    if object["kind"] == "Cluster" {
        object["spec"]["paused"] = true.into();
    }
    object
}

fn verdicts(controller: Controller) -> Verdicts {
    let management = Management::under(controller);
    management.api.install_crds(&generator::crds());
    let written = yaml_objects(include_str!("reviews.yaml")).remove(0);
    let cases = Mutex::new(
        (0..SEEDS)
            .map(Value::from)
            .chain(items(&written).iter().cloned()),
    );
    let work = || {
        let mut writer = Writer {
            management,
            verdicts: Vec::new(),
        };
        for case in std::iter::from_fn(|| cases.lock().unwrap().next()) {
            match case.as_u64() {
                Some(seed) => writer.generated(seed),
                None => writer.written(&case),
            }
        }
        writer.verdicts
    };
    let mut all: Verdicts = thread::scope(|scope| {
        let threads: Vec<_> = (0..AT_ONCE).map(|_| scope.spawn(work)).collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap())
            .collect()
    });
    all.sort_by(|a, b| a.0.cmp(&b.0));
    all
}

#[test]
#[ignore = "takes minutes: make e2e-full"]
fn our_webhook_gives_stocks_verdicts() {
    let [stock, ours] = [Controller::Stock, Controller::Host].map(verdicts);
    let agrees = |(what, refusal): &&(String, Option<String>)| {
        ours.iter().any(|(our_what, our_refusal)| {
            our_what == what && our_refusal.is_some() == refusal.is_some()
        })
    };
    let with_ours = |theirs: &(String, _)| {
        json!([theirs, ours.iter().find(|(what, _)| *what == theirs.0)]).to_string()
    };
    let wrong: Vec<String> = stock
        .iter()
        .filter(|it| !agrees(it))
        .map(with_ours)
        .collect();
    let refused = stock
        .iter()
        .filter(|(_, refusal)| refusal.is_some())
        .count();
    println!(
        "{}: of {} writes stock refuses {refused}, and we differ on {}",
        release(),
        stock.len(),
        wrong.len()
    );
    assert!(
        wrong.is_empty() && ours.len() == stock.len(),
        "{}",
        wrong.join("\n")
    );
}

/// The manager has no Deployment here, so our webhook learns of the gate by asking stock.
#[test]
#[ignore = "make e2e-full"]
fn taints_are_refused_under_either_controller_while_their_gate_is_off() {
    for controller in [Controller::Stock, Controller::Host] {
        let management = Management::under(controller);
        let api = &management.api;
        let class_of = |files: &Files| {
            let mut objects = files.objects();
            objects
                .find(|it| it["kind"] == "ClusterClass")
                .unwrap()
                .clone()
        };
        let plain = Files::shop(&api.namespace("gate"));
        let taints = json!([{"key": "a", "effect": "NoSchedule", "propagation": "Always"}]);
        let tainted = plain.edited(&json!({"class": {"/spec/controlPlane/taints": taints}}));

        management.with_taints_off(|| {
            eventually("the taints are refused", || {
                let refusal = api.check_apply(&class_of(&tainted)).err()?;
                text(&refusal["message"])
                    .contains("MachineTaintPropagation")
                    .then_some(())
            });
            api.check_apply(&class_of(&plain)).unwrap();
        });
        eventually("the taints are admitted", || {
            api.check_apply(&class_of(&tainted)).ok()
        });
    }
}
