//! `host plan --live`, against a real API server.

use capi_testkit::{ApiServer, provider_crds, yaml_objects};
use serde_json::{Value, json};

use crate::session::{CLASS, Run, Session, assert_has, cluster, edit};

/// A provider of the test's own, whose machine templates have a default and refuse one size.
fn install_provider(server: &ApiServer, group: &str) {
    let mut machines = provider_crds(&format!("{group}/v1beta1"), "AzureMachine", "v1beta1");
    let size = json!({"type": "string", "x-kubernetes-validations": [{"rule": "self != 'Forbidden'", "message": "that size is sold out"}]});
    let spec = json!({"type": "object", "properties": {"vmSize": size, "disk": {"type": "integer", "default": 30}}});
    let inside = |key: &str, schema: Value| json!({"type": "object", "properties": {key: schema}});
    machines[1]["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        inside("spec", inside("template", inside("spec", spec)));
    server.install_crds(&machines);
    server.install_crds(&provider_crds(
        &format!("{group}/v1beta1"),
        "AzureCluster",
        "v1beta1",
    ));
    server.install_crds(&provider_crds(
        "controlplane.cluster.x-k8s.io/v1beta2",
        "KubeadmControlPlane",
        "v1beta2",
    ));
    server.install_crds(&provider_crds(
        "bootstrap.cluster.x-k8s.io/v1beta2",
        "KubeadmConfig",
        "v1beta2",
    ));
}

struct Settled {
    session: Session,
    namespace: String,
    class: String,
    /// How many writes it took to get here.
    writes: usize,
}

/// Clusters as the topology controller leaves them, after their provider has added fields of its own.
fn settle(name: &str, clusters: usize) -> Settled {
    let (server, group) = (ApiServer::shared(), format!("{name}.cluster.x-k8s.io"));
    let (namespace, class) = (
        server.namespace(name),
        edit(CLASS, "infrastructure.cluster.x-k8s.io", &group),
    );
    install_provider(server, &group);
    server.apply_yaml(&namespace, &class);
    let manifests: String = (0..clusters)
        .map(|n| cluster(&format!("c{n}"), ""))
        .collect();
    let stored = server.apply_yaml(&namespace, &manifests);

    let session = Session::new().with("class.yaml", &class).with(
        "cluster.yaml",
        json!({"apiVersion": "v1", "kind": "List", "items": stored}).to_string(),
    );
    for mut object in yaml_objects(
        &session
            .run(&format!(
                "render -f class.yaml -f cluster.yaml -n {namespace}"
            ))
            .quiet(),
    ) {
        if object["kind"] == "AzureMachineTemplate" {
            object["spec"]["template"]["spec"]["disk"] = 30.into();
        }
        let applied = server.apply_as("capi-topology", &object);
        match object["kind"].as_str().unwrap() {
            "AzureCluster" => server.patch(
                &applied,
                &json!({"spec": {"vnet": "theirs", "controlPlaneEndpoint": {"host": "lb", "port": 443}}}),
            ),
            "KubeadmControlPlane" => server.patch_status(&applied, &json!({"version": "v1.33.1"})),
            _ => applied,
        };
    }
    Settled {
        session,
        writes: server.writes(&namespace).len(),
        namespace,
        class,
    }
}

impl Settled {
    fn plan(&self, new: &str, flags: &str) -> Run {
        let (server, namespace) = (ApiServer::shared(), &self.namespace);
        self.session.write("new.yaml", new);
        let run = self.session.run(&format!(
            "plan -f new.yaml --live --cluster-api 1.14 -n {namespace} --kubeconfig {} {flags}",
            server.kubeconfig().display()
        ));
        for write in &server.writes(namespace)[self.writes..] {
            assert!(
                write["requestURI"].as_str().unwrap().contains("dryRun=All"),
                "{write}"
            );
        }
        run
    }
}

#[test]
fn a_settled_cluster_shows_no_changes_and_an_edit_shows_only_itself_and_nothing_is_written() {
    let settled = settle("edits", 2);
    assert!(
        settled
            .plan(&settled.class, "--fail-on change")
            .quiet()
            .starts_with("No changes to 2 Clusters")
    );
    assert!(
        ApiServer::shared().writes(&settled.namespace).len() > settled.writes,
        "no dry run was sent"
    );

    let plan = settled
        .plan(
            &edit(&settled.class, "location: westeurope", "zone: one"),
            "-o json",
        )
        .json();
    let fields = json!([{"path": "spec.location", "before": "westeurope"}, {"path": "spec.zone", "after": "one"}]);
    assert_eq!(
        (
            &plan["clusters"][0]["changes"][0]["fields"],
            &plan["summary"]["machinesReplaced"]
        ),
        (&fields, &json!(0))
    );
    assert_eq!(
        plan["clusters"][0]["endpoint"]["source"],
        "infrastructure cluster"
    );

    let template = settled
        .class
        .split("---\n")
        .find(|document| document.contains("Standard_D4s_v5"))
        .unwrap();
    assert_has(
        &settled.plan(&edit(template, "D4s", "D8s"), "").ok(),
        &["2 of 2 Clusters affected; 6 of 16 machines replaced", "D8s"],
    );
    let upgrade = settled
        .plan(&edit(&cluster("c1", ""), "v1.33.1", "v1.34.0"), "")
        .quiet();
    assert_has(
        &upgrade,
        &[
            "1 of 1 Cluster affected; 8 of 8 machines replaced",
            "step 2: deployment web",
        ],
    );
    assert_has(
        &settled.plan(&cluster("new", ""), "").quiet(),
        &["AzureCluster/new-", "created"],
    );
}

#[test]
fn a_live_plan_accounts_for_own_fields_classes_and_what_it_does_not_read() {
    let settled = settle("accounts", 1);
    let same = settled.class.clone() + &cluster("c0", "");
    assert!(
        settled
            .plan(&same, "--fail-on change")
            .quiet()
            .starts_with("No changes")
    );

    let labelled = edit(
        &cluster("c0", ""),
        "metadata:\n",
        "metadata:\n  labels: {cni: calico}\n",
    );
    let run = settled.plan(&labelled, "--fail-on change");
    assert_eq!(run.code, 3, "{run:?}");
    assert_has(&run.stdout, &["cni: calico"]);

    let described = edit(
        &same,
        "  patches:\n  - name: worker-size\n",
        "  patches:\n  - name: worker-size\n    description: Sizes\n",
    );
    let with_secret = described + "---\n{apiVersion: v1, kind: Secret, metadata: {name: other}}";
    assert_has(
        &settled.plan(&with_secret, "--fail-on change").quiet(),
        &[
            "0 of 1 Cluster affected",
            "spec.patches[name=worker-size].description",
            "1 document not compared",
            "/other",
        ],
    );

    let released = edit(
        &settled.class,
        "ClusterClass\nmetadata:\n  name: azure",
        "ClusterClass\nmetadata:\n  name: next",
    );
    let class_alone = released.split("---\n").next().unwrap();
    let run = settled.plan(class_alone, "--fail-on warning");
    assert_eq!(run.code, 3, "{run:?}");
    assert_has(&run.stdout, &["No Cluster was compared"]);
    let larger = edit(&released, "Standard_D4s_v5", "Larger");
    let larger = edit(
        &larger,
        "AzureMachineTemplate\nmetadata:\n  name: control-plane",
        "AzureMachineTemplate\nmetadata:\n  name: larger",
    );
    let larger = edit(
        &larger,
        "AzureMachineTemplate\n        name: control-plane",
        "AzureMachineTemplate\n        name: larger",
    );
    assert_has(
        &settled.plan(&larger, "--rebase azure=next").ok(),
        &["3 of 8 machines replaced"],
    );
}

#[test]
fn what_the_providers_schema_refuses_fails_the_cluster_in_its_words() {
    let settled = settle("refusal", 1);
    let run = settled.plan(
        &cluster(
            "c0",
            "    variables: [{name: workerSize, value: Forbidden}]",
        ),
        "",
    );
    assert!(
        run.code == 1 && run.stderr.contains("that size is sold out"),
        "{run:?}"
    );
}

#[test]
fn a_fleet_is_read_with_as_many_requests_as_one_cluster() {
    let reads = [("one", 1), ("many", 4)].map(|(name, clusters)| {
        let settled = settle(name, clusters);
        let is_read = |event: &Value| {
            event["objectRef"]["namespace"] == settled.namespace
                && matches!(event["verb"].as_str(), Some("get" | "list"))
        };
        let count = || {
            ApiServer::shared()
                .audit()
                .iter()
                .filter(|event| is_read(event))
                .count()
        };
        let before = count();
        settled.plan(&settled.class, "").quiet();
        count() - before
    });
    assert!(reads[0] > 0 && reads[0] == reads[1], "{reads:?}");
}

#[test]
fn a_change_to_a_modules_config_map_finds_the_clusters_that_run_it() {
    let settled = settle("packed", 1);
    let (server, namespace) = (ApiServer::shared(), &settled.namespace);
    let pack = |module: &str| {
        let mut packed = yaml_objects(
            &settled
                .session
                .run(&format!("pack {module} -n {namespace}"))
                .ok(),
        )
        .remove(0);
        packed["metadata"]["name"] = "patch".into();
        packed
    };
    server.apply(&pack("azure_json.wasm"));
    let reference = format!("module: configmap://{namespace}/patch");
    server.apply_yaml(
        namespace,
        &edit(&settled.class, "module: azure_json.wasm", &reference),
    );
    assert_has(
        &settled.plan(&pack("test_guest.wasm").to_string(), "").ok(),
        &["1 of 1 Cluster affected; 8 of 8"],
    );
}

#[test]
fn under_flux_a_stored_cluster_that_its_kustomization_no_longer_has_is_pruned() {
    let settled = settle("pruned", 2);
    let (server, namespace) = (ApiServer::shared(), &settled.namespace);
    let owner = json!({"kustomize.toolkit.fluxcd.io/name": "fleet", "kustomize.toolkit.fluxcd.io/namespace": namespace});
    for mut stored in yaml_objects(&(cluster("c0", "") + &cluster("c1", ""))) {
        stored["metadata"]["namespace"] = namespace.as_str().into();
        server.patch(&stored, &json!({"metadata": {"labels": owner}}));
    }
    let session = &settled.session;
    session.write("fleet/all.yaml", settled.class.clone() + &cluster("c0", ""));
    let plan = |name: &str, prune: bool| {
        let spec = json!({"path": "./fleet", "prune": prune, "sourceRef": {"kind": "GitRepository", "name": "flux-system"}});
        let kustomization = json!({"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": {"name": name}, "spec": spec});
        session.write("entry/fleet.yaml", kustomization.to_string());
        let kubeconfig = server.kubeconfig().display().to_string();
        let live = format!("--live --cluster-api 1.14 -n {namespace} --kubeconfig {kubeconfig}");
        session.run(&format!("plan --flux entry {live}")).ok()
    };
    assert_has(
        &plan("fleet", true),
        &["1 of 2 Clusters affected", "1 Cluster deleted"],
    );
    assert_has(
        &plan("fleet", false),
        &["0 of 2 Clusters affected", "does not prune"],
    );
    assert_has(
        &plan("renamed", true),
        &["which was not followed or is deleted"],
    );
}
