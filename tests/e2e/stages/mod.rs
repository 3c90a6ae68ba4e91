//! Staged rollouts of real Machines under `host controller`.

mod fleet;
mod stories;

use std::collections::BTreeSet;

use serde_json::json;

use self::fleet::Fleet;
use crate::{
    files::Files,
    management::{Controller, Management, condition, text},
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

/// Six Clusters in three waves with a limit of one, under a controller that keeps getting killed.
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
    let fleet = Fleet::new(management, namespace, &first, &CLUSTERS);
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
}
