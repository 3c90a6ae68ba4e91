//! Windows and freezes.

use capi_rollout::{Policy, malformed_changes};
use capi_topology::keys;
use serde_json::{Value, json};

fn object(kind: &str, annotations: &Value) -> Value {
    json!({"apiVersion": keys::API_VERSION, "kind": kind, "metadata": {"name": "c", "annotations": annotations}})
}

/// `now` if a rollout may start now.
fn opens(class: &Value, cluster: &Value, now: &str) -> String {
    let policy = Policy::of_cluster(&object("Cluster", cluster), &object("ClusterClass", class));
    match policy
        .unwrap()
        .unwrap()
        .calendar
        .closed_until(now.parse().unwrap())
    {
        Some(time) => time.to_string(),
        None => "now".to_owned(),
    }
}

#[test]
fn a_window_belongs_to_the_day_on_which_it_opens_and_follows_daylight_saving() {
    let nights = "Mon-Thu 22:00-05:00 Europe/Berlin; Sat 00:00-24:00 UTC";
    for (window, now, expected) in [
        // 4 January 2027 is a Monday.
        (nights, "2027-01-04T02:00:00Z", "2027-01-04T21:00:00Z"),
        (nights, "2027-01-04T21:00:00Z", "now"),
        (nights, "2027-01-08T03:59:59Z", "now"),
        (nights, "2027-01-08T04:00:00Z", "2027-01-09T00:00:00Z"),
        (nights, "2027-01-09T23:59:59Z", "now"),
        (nights, "2027-07-05T12:00:00Z", "2027-07-05T20:00:00Z"),
        (
            "fri-MONDAY, Wed 9:00-10:00 utc;",
            "2027-01-04T10:00:00Z",
            "2027-01-06T09:00:00Z",
        ),
        (
            "01:00-02:00 Asia/Kolkata",
            "2027-01-04T00:00:00Z",
            "2027-01-04T19:30:00Z",
        ),
        // On 28 March the clocks go from 02:00 to 03:00, and on 31 October from 03:00 back to 02:00.
        (
            "Sun 02:30-04:00 Europe/Berlin",
            "2027-03-28T00:00:00Z",
            "2027-03-28T01:30:00Z",
        ),
        (
            "Sun 02:30-03:00 Europe/Berlin",
            "2027-03-21T12:00:00Z",
            "2027-04-04T00:30:00Z",
        ),
        (
            "Sun 01:00-04:00 Europe/Berlin",
            "2027-10-31T02:59:00Z",
            "now",
        ),
    ] {
        assert_eq!(
            opens(&json!({keys::WINDOW: window}), &json!({}), now),
            expected,
            "{window} at {now}"
        );
    }
}

#[test]
fn a_freeze_includes_its_last_day_and_a_cluster_can_add_one_but_replaces_the_window() {
    let class = json!({keys::WINDOW: "Mon-Fri 09:00-17:00 UTC", keys::FREEZE: "2026-12-20/2027-01-05 Europe/Berlin"});
    let now = "2026-12-31T10:00:00Z";
    assert_eq!(opens(&class, &json!({}), now), "2027-01-06T09:00:00Z");
    let always = json!({keys::WINDOW: "00:00-24:00 UTC"});
    assert_eq!(opens(&class, &always, now), "2027-01-05T23:00:00Z");
    let longer = json!({keys::FREEZE: "2027-01-06 UTC; 2027-01-07/2027-01-08 UTC"});
    assert_eq!(opens(&class, &longer, now), "2027-01-11T09:00:00Z");
    assert_eq!(opens(&json!({}), &longer, now), "now");
}

#[test]
fn a_value_that_could_be_misread_is_malformed() {
    let windows = [
        "",
        ";",
        "Mon 22:00-05:00",
        "Mon 22:00-05:00 Berlin",
        "Mo 22:00-05:00 UTC",
        "Mon Tue 22:00-05:00 UTC",
        "Mon 22-05 UTC",
        "Mon 10:00-10:00 UTC",
        "Mon 24:00-05:00 UTC",
        "Mon 10:00-25:00 UTC",
        "Mon, 10:00-11:00 UTC",
    ];
    let freezes = [
        "",
        "2027-01-05",
        "2027-01-05/2026-12-20 UTC",
        "2027-02-30 UTC",
        "20.12.2026 UTC",
    ];
    let mut cases = Vec::from_iter(windows.map(|value| (keys::WINDOW, value)));
    cases.extend(freezes.map(|value| (keys::FREEZE, value)));
    cases.extend(["", "true", "none"].map(|value| (keys::APPROVAL, value)));
    for (key, value) in cases {
        for kind in ["Cluster", "ClusterClass"] {
            let errors = malformed_changes(None, &object(kind, &json!({key: value})));
            assert_eq!(errors.len(), 1, "{kind} with {key}: {value:?}");
        }
    }
}
