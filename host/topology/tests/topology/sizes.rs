//! Machines that are added or removed, and sizes that a Cluster does not state.

use capi_topology::{Controller, Resize, keys};
use serde_json::json;

use crate::{fixture::Fixture, plan::resize};

fn resizes(settled: Fixture, edit: impl FnOnce(Fixture) -> Fixture) -> Vec<String> {
    let machines = settled.settled().forecast(Controller::Stock, edit).machines;
    let line = |sign, it: &Resize| {
        format!(
            "{sign} {}: {}{}",
            it.group,
            it.machines,
            if it.is_whole { ", whole" } else { "" }
        )
    };
    machines
        .additions
        .iter()
        .map(|it| line('+', it))
        .chain(machines.removals.iter().map(|it| line('-', it)))
        .collect()
}

fn autoscaled(fixture: Fixture) -> Fixture {
    let annotations = json!({keys::AUTOSCALER_MIN: "1", keys::AUTOSCALER_MAX: "3"});
    fixture
        .with_web(&json!({"replicas": null, "metadata": {"annotations": annotations}}).to_string())
}

#[test]
fn replicas_add_and_remove_the_difference_and_dropped_ones_leave_one_machine() {
    let web = |merge| resizes(Fixture::new(), |fixture: Fixture| fixture.with_web(merge));
    assert_eq!(web("replicas: 6"), ["+ deployment web: 2 machines"]);
    assert_eq!(web("replicas: 0"), ["- deployment web: 4 machines"]);
    assert_eq!(web("replicas: null"), ["- deployment web: 3 machines"]);
    assert_eq!(
        resizes(Fixture::new(), |it| it.with_topology("controlPlane: null")),
        ["- control plane: 2 machines"]
    );
}

#[test]
fn a_renamed_deployment_goes_whole_and_another_comes() {
    assert_eq!(
        resizes(Fixture::new(), |fixture| fixture.with_web("name: www")),
        [
            "+ deployment www: 4 machines, whole",
            "- deployment web: 4 machines, whole"
        ]
    );
}

#[test]
fn the_autoscalers_bounds_clamp_dropped_replicas_and_then_stand_for_the_size() {
    assert_eq!(
        resizes(Fixture::new(), autoscaled),
        ["- deployment web: 1 machine"]
    );
    let forecast = autoscaled(Fixture::new())
        .settled()
        .forecast(Controller::Stock, resize("general-machine"));
    assert_eq!(
        forecast.machines.rollouts[0].machines.to_string(),
        "1 to 3 machines"
    );
}
