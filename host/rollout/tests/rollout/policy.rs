//! The annotations by which a class asks for stages.

use capi_rollout::{Policy, malformed_changes};
use capi_topology::keys;
use serde_json::{Value, json};

fn class(key: &str, value: &str) -> Value {
    json!({"apiVersion": keys::API_VERSION, "kind": "ClusterClass", "metadata": {"name": "c", "annotations": {key: value}}})
}

#[test]
fn a_share_rounds_down_but_not_to_nothing() {
    let places = |most, clusters| {
        Policy::of(&class(keys::MAX_ROLLING, most))
            .unwrap()
            .unwrap()
            .places(clusters)
    };
    assert_eq!(
        [
            places("10%", 29),
            places("10%", 3),
            places("0%", 50),
            places("0", 5),
            places("7", 2)
        ],
        [2, 1, 0, 0, 7]
    );
}

#[test]
fn a_malformed_value_is_refused_when_it_is_written_and_not_again() {
    let most = ["", "-1", "1.5", "101%", "two", " 2"].map(|value| class(keys::MAX_ROLLING, value));
    for class in most
        .into_iter()
        .chain(["10", "-1m", "1d"].map(|value| class(keys::SOAK, value)))
    {
        assert_eq!(malformed_changes(None, &class).len(), 1, "{class}");
        assert!(malformed_changes(Some(&class), &class).is_empty());
    }
}
