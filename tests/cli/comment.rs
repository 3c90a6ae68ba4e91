//! The plan as a comment: one table, one line for the same effect, and each distinct diff once.

use capi_testkit::yaml_objects;
use serde_json::{Value, json};

use crate::{
    accounting::{FLEET, plan, without},
    session::{CLASS, CLUSTER, Session, assert_has, cluster, edit},
};

const MARKDOWN: &str = "--prune -o markdown";

/// The class of `FLEET` with these Clusters.
pub(crate) fn fleet(clusters: &[Value]) -> String {
    let mut text = without(FLEET, "Cluster");
    for cluster in clusters {
        text += &format!("---\n{cluster}\n");
    }
    text
}

/// It has three control plane machines, and two in each deployment.
pub(crate) fn site(name: &str, env: &str, deployments: &[&str]) -> Value {
    let deployment = |name| json!({"class": "general", "name": name, "replicas": 2});
    let workers: Value = deployments.iter().map(deployment).collect();
    let mut cluster = yaml_objects(FLEET).pop().unwrap();
    cluster["metadata"] = json!({"name": name, "labels": {"env": env}});
    cluster["spec"]["topology"]["workers"]["machineDeployments"] = workers;
    cluster
}

pub(crate) fn upgraded(mut cluster: Value) -> Value {
    cluster["spec"]["topology"]["version"] = "v1.33.0".into();
    cluster
}

/// Templates are immutable, so a new image comes in a template with a new name.
fn with_new_image(manifests: &str) -> String {
    edit(
        &edit(manifests, "debian-12", "debian-13"),
        "name: server",
        "name: server-2",
    )
}

#[test]
fn a_new_image_on_150_clusters_takes_less_than_5_kb() {
    // The Clusters differ in their deployments, and some deployments have a name that no other has.
    let mut clusters = Vec::new();
    for number in 1..=150 {
        let own = format!("team-{number}");
        let deployments = ["md-10", own.as_str(), "md-2"];
        let env = if number <= 30 { "dev" } else { "prod" };
        let name = format!("warehouse-europe-{number}");
        clusters.push(site(&name, env, &deployments[..1 + number % 3]));
    }
    let old = fleet(&clusters);
    let page = plan(
        &old,
        &with_new_image(&old),
        &format!("{MARKDOWN} --group-by env"),
    )
    .quiet();

    assert!(page.len() < 5_000, "{} bytes:\n{page}", page.len());
    assert_has(
        &page,
        &[
            "## 150 of 150 Clusters affected; 1050 of 1050 machines replaced.",
            "| env | Clusters affected | Machines | Replaced |\n",
            "| dev | 30 of 30 | 210 | 210 |\n| prod | 120 of 120 | 840 | 840 |\n",
            "150 Clusters (default/warehouse-europe-1, default/warehouse-europe-2, ",
            "control plane rolls: 450 machines",
            "deployments md-2, md-10, team-1, team-2, team-4, ",
            " more roll: 600 machines",
            "In every affected Cluster, for the control plane and deployments md-2, ",
            "<details><summary>450 × <code>RackMachineTemplate</code> rotated",
        ],
    );
    assert!(!page.contains("endpoint"), "{page}");
}

#[test]
fn diffs_are_one_only_if_they_change_the_same_values() {
    let old = site("a", "dev", &["cpu", "gpu", "spare"]);
    let mut new = old.clone();
    let deployments = &mut new["spec"]["topology"]["workers"]["machineDeployments"];
    for (index, zone) in ["cpu-zone", "gpu-zone", "cpu-zone"].into_iter().enumerate() {
        deployments[index]["failureDomain"] = zone.into();
    }
    let old = fleet(&[old]);
    let new = fleet(&[new]);
    assert_has(
        &plan(&old, &new, MARKDOWN).quiet(),
        &[
            "2 × <code>MachineDeployment",
            "1 × <code>MachineDeployment",
            "deployments cpu, spare",
        ],
    );
    assert_has(
        &plan(&old, &new, "").quiet(),
        &[
            "deployments cpu, gpu, spare roll: 6 machines",
            "deployments cpu, spare: MachineDeployment updated in place; shown for a-cpu-",
            "deployment gpu: MachineDeployment/a-gpu-",
        ],
    );
}

#[test]
fn what_is_removed_comes_first_and_is_named_for_each_cluster() {
    let all = ["x", "y", "z"];
    let old = fleet(&["a", "b", "c", "d", "e"].map(|name| site(name, "dev", &all)));
    let new = fleet(&[
        upgraded(site("a", "dev", &all)),
        site("b", "dev", &["x"]),
        site("c", "dev", &["y", "z"]),
    ]);
    let page = plan(&old, &new, MARKDOWN).quiet();
    let in_order = [
        "| Class | Clusters affected | Machines | Replaced | Removed | Clusters deleted |",
        "| default/metal | 5 of 5 | 45 | 9 | 24 | 2 |",
        "In 2 Clusters (default/d, default/e):\n\n- **THE CLUSTERS ARE DELETED, and 18 machines",
        "In default/c:\n\n- **deployment x is deleted, and 2 machines",
        "In default/b:\n\n- **deployments y, z are deleted, and 4 machines",
        "In default/a:\n\n- upgrade from v1.32.4 to v1.33.0",
    ];
    assert_has(&page, &in_order);
    assert!(in_order.map(|text| page.find(text)).is_sorted(), "{page}");
}

#[test]
fn the_table_leaves_out_what_stays_and_shows_a_label_that_changes() {
    let mut unlabelled = site("d", "", &["x"]);
    unlabelled["metadata"] = json!({"name": "d"});
    let old = [
        site("a", "dev", &["x"]),
        site("b", "prod", &["x"]),
        site("c", "prod", &["x"]),
        unlabelled,
    ];
    let mut new = old.clone();
    new[1] = upgraded(site("b", "dev", &["x"]));
    new[3] = upgraded(old[3].clone());
    let run = |flags| plan(&fleet(&old), &fleet(&new), flags).quiet();
    assert_has(
        &run("--group-by env -o markdown"),
        &[
            "--:|\n| (none) | 1 of 1 | 5 | 5 |\n| prod → dev | 1 of 1 | 5 | 5 |\n\nNot affected: dev, prod.\n",
        ],
    );
    assert_has(
        &run("--group-by env"),
        &["prod → dev: 1 of 1 Cluster affected; 5 of 5 machines replaced"],
    );
    let same = plan(&fleet(&old), &fleet(&old), MARKDOWN).quiet();
    assert!(!same.contains('|') && !same.contains("###"), "{same}");
}

#[test]
fn a_warning_about_several_deployments_is_one_line() {
    let old = edit(CLUSTER, "name: web", "name: md-10")
        + "      - {class: worker, name: md-9, replicas: 1}\n";
    let other = edit(&cluster("blog", ""), "name: web", "name: md-1");
    let session = Session::new().with("cluster.yaml", old + &other).with(
        "new.yaml",
        edit(CLASS, "default: Standard_D2s_v5", "default: Bigger"),
    );
    let page = session
        .run("plan --from class.yaml --from cluster.yaml -f new.yaml -o markdown")
        .ok();
    assert_has(
        &page,
        &["will write the deployments md-1, md-9, md-10 twice"],
    );
    // Each bootstrap template holds the name of its own deployment's machine template.
    assert_has(&page, &["3 × <code>KubeadmConfigTemplate"]);
}

#[test]
fn a_field_in_the_title_of_a_fold_stays_text() {
    let new = edit(
        FLEET,
        "room: basement",
        "room: basement, \"</code>\\n\\n<b>\": 1",
    );
    let page = plan(FLEET, &new, "-o markdown --group-by |https://example.com").ok();
    assert_has(
        &page,
        &["&lt;/code&gt;", "| \\|https:<!-- -->//example.com |"],
    );
    let outside_of_diffs: String = page.split("```").step_by(2).collect();
    assert!(!outside_of_diffs.contains("<b>"), "{page}");
}
