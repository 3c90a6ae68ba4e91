use capi_topology::{Group, Origin};

use crate::fixture::Fixture;

fn describe(origin: &Origin) -> String {
    match origin {
        Origin::Patch(author, None) => author.patch.clone(),
        Origin::Patch(author, Some(earlier)) => {
            format!(
                "{} over {} from {}",
                author.patch,
                earlier.0,
                describe(&earlier.1)
            )
        }
        Origin::Template(location) => location.pointer.clone(),
        other => format!("{other:?}"),
    }
}

#[test]
fn an_entry_keeps_its_origin_as_later_patches_move_it_along_its_list() {
    let desired = Fixture::new()
        .with_patch(
            "cloud",
            "[{op: add, path: /spec/template/spec/zones/0, value: first}]",
        )
        .with_patch(
            "cloud",
            "[{op: add, path: /spec/template/spec/zones/0, value: second}]",
        )
        .render();
    let origins = [0, 1, 2, 3].map(|index| {
        describe(&desired.origin(
            &Group::Infrastructure.main(),
            &format!("/spec/zones/{index}"),
        ))
    });
    assert_eq!(
        origins,
        [
            "p1",
            "p0",
            "/spec/template/spec/zones/0",
            "/spec/template/spec/zones/1"
        ]
    );
}

#[test]
fn an_origin_tells_what_was_overwritten_or_removed_and_owned_fields_are_the_topologys() {
    let desired = Fixture::new()
        .with_patch("cloud", "[{op: add, path: /spec/template/spec/tags/team, value: blue}, {op: remove, path: /spec/template/spec/region}]")
        .with_patch("cloud", "[{op: add, path: /spec/template/spec/tags, value: {team: green}}]")
        .with_patch("plane", "[{op: add, path: /spec/template/spec/replicas, value: 3}]")
        .render();
    let cloud = Group::Infrastructure.main();
    assert_eq!(
        describe(&desired.origin(&cloud, "/spec/tags/team")),
        "p1 over \"blue\" from p0"
    );
    let removals: Vec<_> = desired
        .removals(&cloud)
        .iter()
        .map(|(by, at, was)| format!("{by} {at} {was}"))
        .collect();
    assert_eq!(removals, ["patch \"p0\" /spec/region \"north\""]);
    assert_eq!(
        desired.origin(&Group::ControlPlane.main(), "/spec/replicas"),
        Origin::Topology
    );
}
