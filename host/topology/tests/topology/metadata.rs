//! Patches to labels and annotations, which 1.14 applies and 1.13 does not.

use capi_hooks::{Patch, PatchType, TopologyRequest};
use capi_topology::{Group, Part, Release, keys};
use serde_json::Value;

use crate::fixture::{Extension, Fixture, deployment};

fn at(release: Release, mut fixture: Fixture) -> Fixture {
    fixture.options.release = release;
    fixture
}

#[test]
fn from_1_14_a_patch_to_template_metadata_reaches_the_object_or_the_templates_copy() {
    let fixture = Fixture::new()
        .with("cloud", "/spec/template", "metadata: {labels: {old: kept}}")
        .with_patch(
            "cloud",
            "[{op: add, path: /spec/template/metadata/labels/zone, value: z}]",
        )
        .with_patch(
            "machines",
            "[{op: add, path: /spec/template/metadata, value: {annotations: {size: s}}}]",
        );
    for (release, zone, size) in [
        (Release::V1_13, Value::Null, Value::Null),
        (Release::V1_14, "z".into(), "s".into()),
    ] {
        let desired = at(release, fixture.clone()).render();
        let labels = &desired.objects[&Group::Infrastructure.main()]["metadata"]["labels"];
        assert_eq!((&labels["zone"], &labels["old"]), (&zone, &"kept".into()));
        assert_eq!(
            desired.objects[&deployment("web").slot(Part::Machine)]["spec"]["template"]["metadata"]
                ["annotations"]["size"],
            size
        );
    }
}

#[test]
fn from_1_14_the_labels_map_always_exists_and_ownership_labels_survive_its_replacement() {
    let adding = Fixture::new().with_patch(
        "cloud",
        "[{op: add, path: /spec/template/metadata/labels/zone, value: z}]",
    );
    at(Release::V1_13, adding.clone()).assert_refused(&["/spec/template/metadata does not exist"]);
    assert_eq!(
        at(Release::V1_14, adding).render().objects[&Group::Infrastructure.main()]["metadata"]["labels"]
            ["zone"],
        "z"
    );

    let replacing = Fixture::new().with_patch(
        "cloud",
        "[{op: add, path: /spec/template/metadata/labels, value: {cluster.x-k8s.io/cluster-name: mine}}]",
    );
    let replacing = at(Release::V1_14, replacing);
    let labels =
        &replacing.render().objects[&Group::Infrastructure.main()]["metadata"]["labels"].clone();
    assert_eq!(
        (&labels[keys::CLUSTER_NAME], &labels[keys::OWNED]),
        (&"shop".into(), &"".into())
    );
    assert!(replacing.warnings()[0].contains("the topology owns"));
}

#[test]
fn from_1_14_an_external_patch_can_label_a_templates_copy_but_not_an_object_that_way() {
    let label_all = |request: &TopologyRequest| {
        let patch = |uid: &String| Patch {
            uid: uid.clone(),
            patch_type: PatchType::Merge,
            patch: r#"{"metadata":{"labels":{"by":"x"}}}"#.into(),
        };
        Ok(request.items.iter().map(|item| patch(&item.uid)).collect())
    };
    let fixture = Fixture::new().with_extension(Extension {
        generate: Some(Box::new(label_all)),
        ..Extension::default()
    });
    let labelled = |release| {
        let objects = at(release, fixture.clone()).render().objects;
        [
            deployment("web").slot(Part::Machine),
            Group::Infrastructure.main(),
        ]
        .map(|slot| objects[&slot]["metadata"]["labels"]["by"] == "x")
    };
    assert_eq!(
        (labelled(Release::V1_13), labelled(Release::V1_14)),
        ([false, false], [true, false])
    );
}

#[test]
fn a_label_that_the_api_server_would_refuse_names_its_patch() {
    let fixture = Fixture::new().with_patch(
        "cloud",
        "[{op: add, path: /spec/template/metadata/labels/count, value: 3}]",
    );
    at(Release::V1_14, fixture).assert_refused(&["patch \"p0\"", "metadata.labels.count"]);
}

#[test]
fn the_upgrade_step_annotation_is_empty_in_1_13_and_absent_in_1_14() {
    let step = |release| {
        at(release, Fixture::new()).render().objects[&Group::Cluster.main()]["metadata"]["annotations"]
            [keys::UPGRADE_STEP]
            .clone()
    };
    assert_eq!(
        (step(Release::V1_13), step(Release::V1_14)),
        ("".into(), Value::Null)
    );
}
