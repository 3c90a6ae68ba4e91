//! Staged rollouts of real Machines, beside stock with `host rollouts` and under `host controller`.

/// Makes two tests of a story, one for each arrangement. An attribute such as `#[ignore]` goes before the arrangement.
macro_rules! stories {
    ($($story:ident: $(#[$for_stock:meta])? stock, $(#[$for_host:meta])? host;)+) => {
        mod beside_stock {
            $(#[test] $(#[$for_stock])? fn $story() { super::$story(crate::management::Controller::Stock) })+
        }
        mod under_host {
            $(#[test] $(#[$for_host])? fn $story() { super::$story(crate::management::Controller::Host) })+
        }
    };
}

mod fleet;
mod gates;
mod moves;
mod replaying;
mod replicas;
mod stories;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use self::fleet::{Fleet, staged_shop};
use crate::{
    files::Files,
    management::{Controller, Management, text},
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

const BOTH: [&str; 2] = ["canary", "second"];
const LIMIT: &str = "/metadata/annotations/capi-wasm~1max-rolling-clusters";

stories! {
    a_good_change_goes_in_order_and_a_bad_one_stops_at_the_first_cluster: #[ignore] stock, host;
}

/// A canary and a second Cluster, with a limit of one. `class` has edits to the class that they start with.
fn two_waves(controller: Controller, name: &str, mut class: Value) -> (Fleet, Files) {
    class[LIMIT] = json!("1");
    let waves = [("canary", Some("1")), ("second", Some("2"))];
    start(controller, name, &json!({"class": class}), &waves)
}

fn start(
    controller: Controller,
    name: &str,
    edits: &Value,
    waves: &[(&str, Option<&str>)],
) -> (Fleet, Files) {
    let management = Management::under(controller);
    let namespace = management.api.namespace(name);
    let files = staged_shop(&namespace).edited(edits);
    let fleet = Fleet::new(management, namespace, &files, waves);
    fleet.finish();
    (fleet, files)
}

fn with_new_workers(files: &Files) -> Files {
    files.edited(&json!({"small-machine": {STARTUP: "2ms"}}))
}

fn with_new_machines(files: &Files) -> Files {
    with_new_workers(files).edited(&json!({"plane-machine": {STARTUP: "2ms"}}))
}

/// Six Clusters in three waves with a limit of one, under a controller that keeps getting killed.
fn a_good_change_goes_in_order_and_a_bad_one_stops_at_the_first_cluster(controller: Controller) {
    let management = Management::under(controller);
    let mut rng = fastrand::Rng::with_seed(17);
    let namespace = management.api.namespace("stages");
    let budget = json!({"capi-wasm/max-rolling-clusters": "1", "capi-wasm/soak": "2s"});
    let given = json!({"class": {"/metadata/annotations": budget}});
    let first = staged_shop(&namespace).edited(&given);
    let fleet = Fleet::new(management, namespace, &first, &CLUSTERS);
    let mut class = first
        .objects()
        .find(|it| it["kind"] == "ClusterClass")
        .unwrap()
        .clone();
    class["metadata"]["annotations"] = json!({"capi-wasm/soak": "soon"});
    if controller == Controller::Host {
        let refusal = management
            .api
            .check_apply(&class)
            .expect_err("the webhook refuses it");
        assert!(
            text(&refusal["message"]).contains("capi-wasm/soak must be a duration"),
            "{refusal}"
        );
    }

    let good = with_new_machines(&first);
    fleet.apply_class(&good);
    let (code, rows) = fleet.wait(&mut rng);
    assert_eq!(
        code,
        Some(0),
        "{rows:#?}\n{}",
        management.logs(&fleet.namespace)
    );
    let turnover = fleet.take_turnover();
    let mut turns = turnover.clone();
    turns.dedup();
    turns.chunks_mut(2).for_each(<[_]>::sort);
    assert_eq!(turns, CLUSTERS.map(|(name, _)| name));
    // Stock writes a deployment twice, and may make a spare Machine in between.
    if controller == Controller::Host {
        assert_eq!(
            turnover.len(),
            4 * CLUSTERS.len(),
            "two Machines come and two go"
        );
    }

    let stalls = json!({"/metadata/annotations/capi-wasm~1stall-after": "20s"});
    fleet.apply_class(&good.edited(&json!({"small-machine": {STARTUP: "24h"}, "class": stalls})));
    let (code, rows) = fleet.wait(&mut rng);
    let count = |state: &str| rows.iter().filter(|row| row["state"] == state).count();
    assert_eq!(
        (code, count("stuck"), count("waiting")),
        (Some(3), 1, 5),
        "{rows:#?}"
    );
    for (name, _) in CLUSTERS {
        fleet.shows(name, "Available", "True");
    }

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
}
