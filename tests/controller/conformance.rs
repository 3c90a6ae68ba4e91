//! The recorded cases, created through the controller and compared with what the stock controller applied.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
};

use capi_testkit::{ApiServer, Audit, Process, module, yaml_objects};
use serde_json::{Value, json};

use crate::support::*;

const RANDOM_LENGTH: usize = 5;

struct Case {
    namespace: String,
    input: Vec<Value>,
    crds: Vec<Value>,
    expected: Vec<Value>,
}

/// Those that render. Cluster API's own kinds as v1beta1 need its conversion webhook.
fn cases() -> Vec<Case> {
    assert!(
        env::var_os("CAPI_CRDS").is_some(),
        "set CAPI_CRDS to the folder with Cluster API's CRDs"
    );
    let root = env::var_os("CAPI_CONFORMANCE")
        .expect("set CAPI_CONFORMANCE to the folder with the recorded cases");
    let root = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(root);
    let folders = ["own", "public"]
        .iter()
        .flat_map(|set| fs::read_dir(root.join(set)).unwrap());
    let read = |folder: PathBuf| {
        let expected: Value =
            serde_json::from_slice(&fs::read(folder.join("expected.json")).ok()?).unwrap();
        let objects_in = |file| yaml_objects(&fs::read_to_string(folder.join(file)).unwrap());
        let input = objects_in("input.yaml");
        let crds = objects_in("crds.yaml");
        let namespace = folder.file_name()?.to_str()?.to_owned();
        let is_old = input
            .iter()
            .any(|object| object["apiVersion"] == "cluster.x-k8s.io/v1beta1");
        if is_old {
            return None;
        }
        Some(Case {
            namespace,
            input,
            crds,
            expected: items(&expected["items"]).to_vec(),
        })
    };
    folders
        .filter_map(|folder| read(folder.unwrap().path()))
        .collect()
}

/// One CRD for each kind, with every version and contract label that some case gives it.
fn merged_crds(cases: &[Case]) -> Vec<Value> {
    let mut merged = BTreeMap::<&str, Value>::new();
    for crd in cases.iter().flat_map(|case| &case.crds) {
        let known = merged.entry(name(crd)).or_insert_with(|| crd.clone());
        for version in items(&crd["spec"]["versions"]) {
            let versions = known["spec"]["versions"].as_array_mut().unwrap();
            if !versions
                .iter()
                .any(|other| other["name"] == version["name"])
            {
                versions.push(version.clone());
                versions.last_mut().unwrap()["storage"] = json!(false);
            }
        }
        for (contract, versions) in crd["metadata"]["labels"].as_object().unwrap() {
            let label = &mut known["metadata"]["labels"][contract];
            let mut all: Vec<_> = text(label)
                .split('_')
                .chain(text(versions).split('_'))
                .filter(|it| !it.is_empty())
                .collect();
            all.sort();
            all.dedup();
            *label = json!(all.join("_"));
        }
    }
    merged.into_values().collect()
}

/// Each object by its place, found by following references from the Cluster.
fn by_role(objects: &[Value]) -> BTreeMap<String, &Value> {
    let find = |kind: &Value, wanted: &Value| {
        objects
            .iter()
            .find(|it| it["kind"] == *kind && *wanted == name(it))
    };
    let follow = |holder: &Value, pointers: &[&str]| {
        pointers
            .iter()
            .find_map(|pointer| holder.pointer(pointer))
            .and_then(|it| find(&it["kind"], &it["name"]))
    };
    let cluster = objects
        .iter()
        .find(|object| object["kind"] == "Cluster")
        .unwrap();
    let mut holders = vec![(
        "control plane".to_owned(),
        follow(cluster, &["/spec/controlPlaneRef"]).unwrap(),
    )];
    for (kind, label) in [
        (DEPLOYMENT, keys::DEPLOYMENT_NAME),
        ("MachinePool", keys::POOL_NAME),
    ] {
        let workers = objects.iter().filter(|object| object["kind"] == kind);
        holders.extend(workers.map(|worker| {
            (
                format!("{kind} {}", worker["metadata"]["labels"][label]),
                worker,
            )
        }));
    }
    let mut roles = BTreeMap::from([("cluster".to_owned(), cluster)]);
    roles.extend(
        follow(cluster, &["/spec/infrastructureRef"]).map(|it| ("infrastructure".to_owned(), it)),
    );
    let machine = [
        "/spec/template/spec",
        "/spec/machineTemplate/spec",
        "/spec/machineTemplate",
    ]
    .map(|at| format!("{at}/infrastructureRef"));
    for (role, holder) in holders {
        let parts = [
            ("", Some(holder)),
            (
                " machine",
                follow(holder, &machine.each_ref().map(String::as_str)),
            ),
            (
                " bootstrap",
                follow(holder, &["/spec/template/spec/bootstrap/configRef"]),
            ),
            (
                " health check",
                find(&json!("MachineHealthCheck"), &holder["metadata"]["name"]),
            ),
        ];
        roles.extend(
            parts
                .into_iter()
                .filter_map(|(part, object)| Some((format!("{role}{part}"), object?))),
        );
    }
    roles
}

/// Go leaves out nulls, and in metadata and its own kinds also whatever is empty.
fn pruned(value: &Value, drops_empties: bool) -> Value {
    match value {
        Value::Array(entries) => entries
            .iter()
            .map(|entry| pruned(entry, drops_empties))
            .collect(),
        Value::Object(fields) => {
            let mut kept = serde_json::Map::new();
            for (key, field) in fields {
                let drops_empties = drops_empties || key == "metadata";
                let field = pruned(field, drops_empties);
                let is_empty = field == json!({}) || field == json!([]);
                let is_dropped = field.is_null() || (is_empty && drops_empties);
                if !is_dropped {
                    kept.insert(key.clone(), field);
                }
            }
            Value::Object(kept)
        }
        other => other.clone(),
    }
}

/// What the topology decides. The webhook that stores a Cluster's variables lists them in any order.
fn essence(object: &Value) -> Value {
    let metadata = &object["metadata"];
    let spec = &object["spec"];
    let mut essence = json!({
        "apiVersion": object["apiVersion"], "kind": object["kind"], "spec": spec,
        "metadata": {"name": metadata["name"], "namespace": metadata["namespace"], "labels": metadata["labels"], "annotations": metadata["annotations"]},
    });
    if object["kind"] == "Cluster" {
        let variables: Value = items(&spec["topology"]["variables"])
            .iter()
            .map(|it| (text(&it["name"]), it["value"].to_string()))
            .collect();
        essence["spec"] = json!([
            spec["infrastructureRef"],
            spec["controlPlaneRef"],
            variables
        ]);
        essence["metadata"]["annotations"] = metadata["annotations"][keys::UPGRADE_STEP].clone();
    }
    pruned(&essence, object["apiVersion"] == keys::API_VERSION)
}

fn problems(expected: &[Value], actual: &[Value]) -> Vec<String> {
    let wanted = by_role(expected);
    let got = by_role(actual);
    if !wanted.keys().eq(got.keys()) || expected.len() != actual.len() {
        return vec![format!(
            "{} objects as {:?}, not {} as {:?}",
            actual.len(),
            got.keys(),
            expected.len(),
            wanted.keys()
        )];
    }
    let mut problems = Vec::new();
    let mut renames: Vec<_> = got
        .values()
        .zip(wanted.values())
        .map(|(got, wanted)| (name(got), name(wanted)))
        .collect();
    renames.sort_by_key(|(ours, _)| std::cmp::Reverse(ours.len()));
    for (ours, theirs) in &renames {
        let differing: Vec<_> = (0..)
            .zip(ours.bytes().zip(theirs.bytes()))
            .filter(|(_, (a, b))| a != b)
            .map(|(at, _)| at)
            .collect();
        let spread: usize = differing.last().map_or(0, |last| last - differing[0]);
        if ours.len() != theirs.len() || spread >= RANDOM_LENGTH {
            problems.push(format!("the name {ours} lacks the shape of {theirs}"));
        }
    }
    for (role, object) in got {
        let renamed = renames
            .iter()
            .fold(essence(object).to_string(), |json, (ours, theirs)| {
                json.replace(ours, theirs)
            });
        let differences = capi_topology::json::differences(
            &essence(wanted[&role]),
            &serde_json::from_str(&renamed).unwrap(),
            "",
        );
        problems.extend(
            differences
                .iter()
                .map(|pointer| format!("the {role} differs at {pointer}")),
        );
    }
    problems
}

#[test]
#[ignore = "needs CAPI_CONFORMANCE and CAPI_CRDS"]
fn every_v1beta2_case_is_applied_as_the_stock_controller_applied_it() {
    let cases = cases();
    assert!(cases.len() >= 20, "only {} cases were found", cases.len());
    // The version in which a kubeadm template is stored decides whether it is converted, and a CRD has only one.
    let stores_v1beta1 = |crd: &Value| {
        crd["spec"]["names"]["kind"] == "KubeadmControlPlaneTemplate"
            && crd["spec"]["versions"][0]["name"] == "v1beta1"
    };
    let (old, new): (Vec<Case>, Vec<Case>) = cases
        .into_iter()
        .partition(|case| case.crds.iter().any(stores_v1beta1));
    assert_applied_as_recorded(&old);
    assert_applied_as_recorded(&new);
}

fn assert_applied_as_recorded(cases: &[Case]) {
    let api = ApiServer::start(Audit::On);
    // The cases were recorded with schemaless providers.
    let crds = merged_crds(cases);
    for crd in crds.iter().filter(|crd| api.get(crd).is_some()) {
        api.delete(crd);
        capi_testkit::eventually("the CRD is gone", || api.get(crd).is_none().then_some(()));
    }
    api.install_crds(&crds);
    for case in cases {
        api.create(
            &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": case.namespace}}),
        );
        for mut object in case.input.clone() {
            object["metadata"]["namespace"] = json!(case.namespace);
            api.create(&object);
        }
    }

    register_idle_webhooks(&api);
    let mut command = controller_command(&api.kubeconfig());
    command.args(["--cluster-api=1.13", "--no-leader-election"]);
    let mut controller = Process::start(
        command
            .arg("--module-dir")
            .arg(module("azure_json").parent().unwrap()),
    );
    let clusters = controller.wait_until("every Cluster has its condition", |_| {
        let clusters = api.list(keys::API_VERSION, "Cluster", "");
        clusters
            .iter()
            .all(|cluster| !condition(cluster, "TopologyReconciled").is_null())
            .then_some(clusters)
    });

    let applies: Vec<_> = api
        .audit()
        .into_iter()
        .filter(|event| is_apply(event) && !is_dry_run(event))
        .collect();
    let mut failures = Vec::new();
    for case in cases {
        let is_in_case = |object: &&Value| object["metadata"]["namespace"] == case.namespace;
        let cluster = clusters.iter().find(is_in_case).unwrap();
        let bodies = applies
            .iter()
            .map(|event| &event["requestObject"])
            .filter(is_in_case)
            .chain([cluster]);
        let last: BTreeMap<_, _> = bodies
            .map(|body| ((text(&body["kind"]), name(body)), body.clone()))
            .collect();
        let found = match cluster["spec"].get("controlPlaneRef") {
            Some(_) => problems(&case.expected, &Vec::from_iter(last.into_values())),
            None => vec!["nothing was created".to_owned()],
        };
        let message = condition(cluster, "TopologyReconciled")["message"].take();
        failures.extend(
            found
                .iter()
                .map(|problem| format!("{}: {problem} {message}", case.namespace)),
        );
    }
    assert!(
        failures.is_empty(),
        "of {} cases:\n{}",
        cases.len(),
        failures.join("\n")
    );
}
