use capi_hooks::PatchType;
use capi_topology::{Code, Release};
use serde_json::json;

use crate::fixture::{Extension, Fixture, deployment};

fn patching(template: &str, operation: &str) -> Fixture {
    Fixture::new().with_patch(template, &format!("[{operation}]"))
}

#[track_caller]
fn assert_warns(fixture: Fixture, phrase: &str) {
    let warnings = fixture.warnings();
    assert!(
        warnings.len() == 1 && warnings[0].contains(phrase),
        "wanted only {phrase:?}, got {warnings:?}"
    );
}

#[test]
fn dropping_what_the_template_or_an_earlier_patch_set_warns() {
    assert_warns(
        patching(
            "cloud",
            "{op: add, path: /spec/template/spec/zones, value: [b]}",
        ),
        "the entry \"a\" from the template",
    );
    assert_warns(
        patching(
            "cloud",
            "{op: add, path: /spec/template/spec/tags, value: {team: blue}}",
        ),
        "the key tier from the template",
    );
    let twice = patching(
        "cloud",
        "{op: add, path: /spec/template/spec/l, value: [1]}",
    )
    .with_patch(
        "cloud",
        "[{op: add, path: /spec/template/spec/l, value: [2]}]",
    );
    assert_warns(twice, "the entry 1 from patch \"p0\"");
    assert_warns(
        patching(
            "cloud",
            "{op: add, path: /spec/template/spec/l, value: {a: ''}}, {op: replace, path: /spec/template/spec/l, value: 2}",
        ),
        "the key a from an earlier operation",
    );
    let mut labelled = patching(
        "plane",
        "{op: add, path: /spec/template/metadata, value: {labels: {b: c}}}",
    )
    .with_topology("controlPlane: {metadata: {labels: {tier: gold}}}");
    labelled.options.release = Release::V1_14;
    assert_warns(labelled, "drops the key tier from the Cluster or its class");
}

#[test]
fn replacing_a_value_or_the_entry_of_the_same_path_and_removing_on_purpose_do_not_warn() {
    let ordinary = [
        patching(
            "cloud",
            "{op: replace, path: /spec/template/spec/region, value: south}",
        ),
        patching("cloud", "{op: remove, path: /spec/template/spec/tags}"),
        patching(
            "cloud",
            "{op: add, path: /spec/template/spec/zones, value: [c, b, a]}",
        ),
        patching(
            "cloud",
            "{op: replace, path: /spec/template/spec/zones, value: [c]}",
        ),
        patching(
            "plane",
            "{op: add, path: /spec/template/spec/kubeadmConfigSpec/files, value: [{path: /etc/motd, content: x}]}",
        ),
        patching(
            "plane",
            "{op: add, path: /spec/template/spec/machineTemplate, value: {}}",
        ),
    ];
    for fixture in ordinary {
        assert_eq!(fixture.warnings(), [""; 0]);
    }
}

#[test]
fn a_list_appended_to_a_list_of_scalars_warns_once_for_all_workers() {
    let warnings = patching(
        "boot",
        "{op: add, path: /spec/template/spec/preKubeadmCommands/-, value: [a, b]}",
    )
    .warnings();
    assert_eq!(
        warnings
            .iter()
            .filter(|warning| warning.contains("becomes one entry"))
            .count(),
        1,
        "{warnings:?}"
    );
}

#[test]
fn a_list_printed_as_text_or_a_missing_value_warns_unless_a_later_patch_replaces_it() {
    assert_warns(
        Fixture::new().with_template_patch("cloud", "{{ .builtin.cluster.network.pods }}"),
        "prints a list",
    );
    let missing = Fixture::new()
        .with_variable("proxy", "type: string")
        .with_template_patch("cloud", "host={{ .proxy }}");
    assert_warns(missing.clone(), "<no value>");
    assert_eq!(
        missing.with_template_patch("cloud", "fine").warnings(),
        [""; 0]
    );
}

#[test]
fn enabled_if_warns_only_when_it_gives_something_other_than_a_boolean() {
    let condition = |source: &str| {
        Fixture::new()
            .with_variable("unset", "type: boolean")
            .with_template_patch("cloud", "1")
            .with(
                "class",
                "/spec/patches/0",
                &format!("enabledIf: '{source}'"),
            )
    };
    assert_warns(condition("{{ .builtin.cluster.name }}"), "not a boolean");
    assert_warns(condition("{{ and true (list 1) }}"), "not a boolean");
    assert_warns(condition("{{ or 0 1 }}"), "not a boolean");
    for sound in [
        "{{ .unset }}",
        "{{ if .unset }}true{{ end }}",
        "false",
        "{{ true }}",
        "{{ and list true }}",
        "{{ and dict true }}",
        "{{ and 0 true }}",
    ] {
        assert_eq!(condition(sound).warnings(), [""; 0], "{sound}");
    }
}

#[test]
fn a_write_to_a_field_that_the_topology_owns_warns() {
    assert_warns(
        patching(
            "plane",
            "{op: add, path: /spec/template/spec/replicas, value: 1}",
        ),
        "spec.replicas has no effect",
    );
}

#[test]
fn a_diagnostic_holds_its_code_place_patch_and_cluster_as_data() {
    let unset = Fixture::new()
        .with_template_patch("cloud", "1")
        .with_template_patch("boot", "a {{ .unset }}");
    let failing = unset
        .clone()
        .with_patch("boot", "[{op: remove, path: /spec/absent}]");
    let errors = failing.try_render().unwrap_err();
    let found = [
        (unset.render().warnings, "no-value", "p1"),
        (errors, "patch-failed", "p2"),
    ];
    for (diagnostics, code, patch) in found {
        let first = diagnostics.into_iter().next().unwrap();
        assert_eq!(
            (json!(first.code), first.patch.as_deref()),
            (json!(code), Some(patch))
        );
        assert!(
            first
                .location
                .unwrap()
                .pointer
                .starts_with(&format!("/spec/patches/{}/", &patch[1..]))
        );
        assert_eq!(
            (first.cluster.unwrap().name.as_str(), first.part),
            ("shop", Some(deployment("train")))
        );
    }

    let errors = patching("cloud", "{op: remove, path: /status}")
        .try_render()
        .unwrap_err();
    let of_class = errors.into_iter().next().unwrap();
    assert_eq!(
        (of_class.code, of_class.patch.as_deref(), of_class.cluster),
        (Code::InvalidPatch, Some("p0"), None)
    );
}

#[test]
fn a_name_that_no_cluster_can_set_warns_and_one_that_some_can_does_not() {
    let reading = |template, source: &str| {
        let schema = "{type: object, properties: {host: {type: string}, more: {type: object, additionalProperties: {type: string}}}}";
        let operation = json!([{"op": "add", "path": "/spec/template/spec/x", "value": 1}]);
        let fixture = Fixture::new()
            .with_variable("proxy", schema)
            .with_patch(template, &operation.to_string());
        fixture.with(
            "class",
            "/spec/patches/0",
            &json!({"enabledIf": format!("{{{{ if {source} }}}}false{{{{ end }}}}")}).to_string(),
        )
    };
    assert_warns(reading("cloud", ".proxi"), ".proxi can never be set");
    assert_warns(
        reading("cloud", "(.proxy).hots"),
        ".proxy.hots can never be set",
    );
    assert_warns(
        reading("cloud", ".builtin.controlPlane"),
        ".builtin.controlPlane can never be set",
    );
    assert_warns(
        reading("plane", ".builtin.controlPlane.verison"),
        "no such builtin",
    );
    for sound in [
        "((.proxy).more).any",
        ".builtin.cluster.metadata.labels.any",
        "(.builtin.machinePool).class",
    ] {
        assert_eq!(reading("boot", sound).warnings(), [""; 0], "{sound}");
    }
}

#[test]
fn an_extension_that_replaces_a_templates_root_is_refused_or_warned_of() {
    let replacing = |root: serde_json::Value| {
        let patch = move || json!([{"op": "replace", "path": "", "value": root}]);
        Fixture::new().with_extension(Extension::answering(PatchType::Json, patch))
    };
    replacing(json!({"spec": {}})).assert_refused(&["no object with an apiVersion and a kind"]);
    let warnings = replacing(json!({"apiVersion": "v1", "kind": "Secret"})).warnings();
    assert!(
        warnings
            .iter()
            .any(|warning| warning.contains("the kind \"Secret\"")),
        "{warnings:?}"
    );
}

#[test]
fn what_kubeadm_would_refuse_is_blamed_on_the_template_or_on_the_patch_once() {
    let misspelt = Fixture::new().with("boot", "/spec/template/spec", "postKubeadmComands: [a]");
    assert_warns(
        misspelt,
        "KubeadmConfigTemplate boot: spec.template.spec.postKubeadmComands",
    );
    let twice = patching(
        "plane",
        "{op: add, path: /spec/template/spec/kubeadmConfigSpec/files/0, value: {path: /etc/motd}}",
    );
    assert_warns(twice, "an earlier entry has the path \"/etc/motd\" too");
}

#[test]
fn a_key_that_a_template_prints_twice_warns_and_the_last_wins() {
    let fixture = Fixture::new().with_template_patch(
        "cloud",
        "args:\n{{ range list 1 2 }}  issuer: {{ . }}\n{{ end }}",
    );
    assert_eq!(
        fixture.infrastructure()["x"],
        json!({"args": {"issuer": 2}})
    );
    assert_warns(fixture, "prints the key args.issuer twice");
}

const OVERRIDE: &str = "variables: {overrides: [{name: size, value: large}]}";

fn with_size() -> Fixture {
    Fixture::new().with_variable("size", "{type: string, default: small}")
}

#[test]
fn an_override_that_no_patch_of_the_same_templates_reads_warns() {
    let of_web = "the deployment web overrides the variable \"size\"";
    let web = || with_size().with_web(OVERRIDE);
    assert_warns(web(), of_web);
    assert_warns(web().with_template_patch("cloud", "{{ .size }}"), of_web);
    assert_warns(
        web().with_template_patch("machines", "{{ .builtin.cluster.name }}"),
        of_web,
    );
    let plane = with_size().with_topology(&format!("controlPlane: {{{OVERRIDE}}}"));
    assert_warns(
        plane.with_template_patch("cloud", "{{ .size }}"),
        "the control plane overrides",
    );
}

#[test]
fn an_override_that_a_patch_may_read_does_not_warn() {
    let web = || with_size().with_web(OVERRIDE);
    let when = |fixture: Fixture, condition: &str| {
        fixture.with(
            "class",
            "/spec/patches/0",
            &format!("enabledIf: '{condition}'"),
        )
    };
    let declaring = Extension {
        variables: vec![
            serde_json::from_value(
                json!({"name": "size", "schema": {"openAPIV3Schema": {"type": "string"}}}),
            )
            .unwrap(),
        ],
        ..Extension::default()
    };
    let readers = [
        web().with_patch(
            "machines",
            "[{op: add, path: /spec/template/spec/x, valueFrom: {variable: size}}]",
        ),
        web().with_template_patch("machines", "{{ range list 1 }}{{ $.size }}{{ end }}"),
        web().with_template_patch("machines", "{{ toJson . }}"),
        when(
            web().with_template_patch("machines", "1"),
            "{{ eq .size `large` }}",
        ),
        when(
            web().with_template_patch("machines", "{{ .size }}"),
            "false",
        ),
        Fixture::new().with_web(OVERRIDE).with_extension(declaring),
    ];
    for fixture in readers {
        assert_eq!(fixture.warnings(), [""; 0]);
    }
}
