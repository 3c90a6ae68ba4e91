//! The table in `src/machines/providers.rs`.

use capi_topology::{Circumstances, Code, Controller, Doubt, fixed_fields_of_editable};

use crate::{fixture::Fixture, plan::resize};

const SPEC: &str = "/spec/template/spec";

/// A settled Cluster whose control plane is of this kind, and has this spec.
fn provider(kind: &str, spec: &str) -> Fixture {
    let kind = format!("kind: {kind}Template");
    Fixture::new()
        .with_topology("workers: null")
        .with("plane", "", &kind)
        .with("class", "/spec/controlPlane/templateRef", &kind)
        .with("plane", SPEC, "kubeadmConfigSpec: null")
        .with("plane", SPEC, spec)
        .settled()
}

fn outcome(settled: &Fixture, edit: impl FnOnce(Fixture) -> Fixture) -> String {
    let rollouts = settled.forecast(Controller::Host, edit).machines.rollouts;
    let Some(rollout) = rollouts.first() else {
        return "nothing".to_owned();
    };
    let reasons = rollout.reasons.join(", ");
    match rollout.doubt {
        Some(doubt) => format!("{} ({reasons}), {doubt:?}", rollout.machines),
        None => format!("{} ({reasons})", rollout.machines),
    }
}

fn upgrade(fixture: Fixture) -> Fixture {
    fixture.with_topology("version: v1.33.2")
}

fn editing(merge: &str) -> impl Fn(Fixture) -> Fixture {
    move |fixture| fixture.with("plane", SPEC, merge)
}

#[test]
fn rke2_and_k3s_replace_machines_for_a_version_a_machine_template_and_their_config() {
    let cases = [
        (
            "RKE2ControlPlane",
            "serverConfig: {cni: canal}",
            "serverConfig: {cni: cilium}",
        ),
        (
            "RKE2ControlPlane",
            "gzipUserData: false",
            "agentConfig: {nodeLabels: [a=b]}",
        ),
        (
            "KThreesControlPlane",
            "kthreesConfigSpec: {preK3sCommands: [a]}",
            "kthreesConfigSpec: {preK3sCommands: [b]}",
        ),
    ];
    for (kind, spec, edit) in cases {
        let settled = provider(kind, spec);
        assert_eq!(outcome(&settled, upgrade), "3 machines (version)");
        assert_eq!(
            outcome(&settled, resize("plane-machine")),
            "3 machines (machine template)"
        );
        assert_eq!(outcome(&settled, editing(edit)), "3 machines (config)");
        assert_eq!(
            outcome(&settled, editing("remediationStrategy: {maxRetry: 2}")),
            "nothing"
        );
    }
}

#[test]
fn a_value_that_could_be_a_default_and_a_field_that_the_table_lacks_may_replace_machines() {
    let settled = provider("RKE2ControlPlane", "serverConfig: {cni: canal}");
    assert_eq!(
        outcome(&settled, editing("agentConfig: {format: cloud-config}")),
        "up to 3 machines (config), Provider"
    );
    assert_eq!(
        outcome(&settled, editing("newField: a")),
        "up to 3 machines (spec), Provider"
    );
}

#[test]
fn k0s_upgrades_in_place_unless_its_strategy_or_another_change_says_otherwise() {
    let spec = "k0sConfigSpec: {args: [--a], k0s: {spec: {telemetry: {enabled: true}}}}";
    let settled = provider("K0sControlPlane", spec);
    assert_eq!(
        outcome(&settled, upgrade),
        "up to 3 machines (version), UpgradedInPlace"
    );
    assert_eq!(
        outcome(&settled, |it| upgrade(editing("updateStrategy: Recreate")(
            it
        ))),
        "3 machines (version)"
    );
    assert_eq!(
        outcome(&settled, |it| upgrade(resize("plane-machine")(it))),
        "3 machines (version, machine template)"
    );
    assert_eq!(
        outcome(&settled, |it| upgrade(editing("newField: a")(it))),
        "up to 3 machines (version, spec), Provider"
    );
    assert_eq!(
        outcome(&settled, editing("k0sConfigSpec: {args: [--b]}")),
        "3 machines (config)"
    );
    let dynamic_config = "k0sConfigSpec: {k0s: {spec: {telemetry: {enabled: false}}}}";
    assert_eq!(outcome(&settled, editing(dynamic_config)), "nothing");
}

#[test]
fn only_rke2_lets_an_extension_update_its_machines() {
    let circumstances = Circumstances {
        may_update_machines: true,
        ..Circumstances::default()
    };
    let doubt = |kind| {
        let settled = provider(kind, "remediationStrategy: {maxRetry: 1}");
        let forecast = settled.forecast_in(circumstances, Controller::Host, upgrade);
        forecast.machines.rollouts[0].doubt
    };
    assert_eq!(doubt("RKE2ControlPlane"), Some(Doubt::InPlace));
    assert_eq!(doubt("KThreesControlPlane"), None);
}

#[test]
fn a_field_that_cannot_change_once_it_is_set_is_refused_wherever_it_comes_from() {
    let is_refused = |before: &str, after: &str| {
        let edit = |fixture: Fixture| fixture.with("plane", SPEC, after);
        let forecast = provider("RKE2ControlPlane", before).forecast(Controller::Host, edit);
        forecast
            .warnings
            .iter()
            .any(|it| it.code == Code::RefusedUpdate)
    };
    assert!(is_refused(
        "registrationMethod: internal-first",
        "registrationMethod: address"
    ));
    assert!(!is_refused(
        "registrationMethod: address",
        "registrationAddress: a"
    ));
    assert!(!is_refused(
        "registrationAddress: a",
        "registrationMethod: address"
    ));
}

#[test]
fn only_the_templates_of_the_table_may_be_edited() {
    assert_eq!(
        fixed_fields_of_editable("RKE2ControlPlaneTemplate"),
        Some(&["registrationMethod"][..])
    );
    assert_eq!(
        fixed_fields_of_editable("K0sWorkerConfigTemplate"),
        Some(&[][..])
    );
    assert_eq!(fixed_fields_of_editable("TalosControlPlaneTemplate"), None);
}
