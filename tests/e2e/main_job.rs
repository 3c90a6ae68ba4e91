//! A class that names CAPZ's secrets after its machine templates has those templates edited.

use std::{thread, time::Duration};

use capi_testkit::{eventually, yaml_objects};
use serde_json::{Value, json};

use crate::{
    forecasts::judge,
    management::{Controller, Management, items, text},
    tenant::Tenant,
};

const SIZE: &str = "$SPEC/backend/inMemory/vm/provisioning/startupDuration";

/// What azure_json.wasm does to a control plane, with no module.
const INLINE_PATCH: &str = r#"
name: azure-json
definitions:
- selector:
    apiVersion: controlplane.cluster.x-k8s.io/v1beta2
    kind: KubeadmControlPlaneTemplate
    matchResources: {controlPlane: true}
  jsonPatches:
  - op: add
    path: /spec/template/spec/kubeadmConfigSpec/files
    valueFrom:
      template: |
        - path: /etc/kubernetes/azure.json
          contentFrom:
            secret:
              name: {{ .builtin.controlPlane.machineTemplate.infrastructureRef.name }}-azure-json
              key: control-plane-azure.json
  - op: add
    path: /spec/template/spec/kubeadmConfigSpec/clusterConfiguration
    valueFrom:
      template: |
        apiServer:
          extraArgs:
          - name: a-list-that-is-merged-by-value
            value: {{ .builtin.controlPlane.machineTemplate.infrastructureRef.name }}
"#;

fn control_plane_generation(tenant: &Tenant) -> u64 {
    tenant.list("KubeadmControlPlane")[0]["metadata"]["generation"]
        .as_u64()
        .unwrap()
}

/// Edits both machine templates of a Cluster with three control plane machines and two workers.
fn rolls_once_as_planned(management: &'static Management, mut given: Value) {
    given["shop"] = json!({"/spec/topology/controlPlane/replicas": 3});
    let mut tenant = Tenant::new(management, "main-job", &given);
    let before = control_plane_generation(&tenant);
    let set = json!({"plane-machine": {SIZE: "2ms"}, "small-machine": {SIZE: "2ms"}});
    judge(
        &mut tenant,
        &json!({"name": "both machine templates", "set": set, "machines": [5, 5]}),
    )
    .unwrap();
    assert_eq!(
        control_plane_generation(&tenant),
        before + 1,
        "the control plane's spec is written once"
    );
}

#[test]
fn beside_stock_a_module_and_an_inline_patch_each_roll_once_as_planned() {
    let management = Management::under(Controller::Stock);
    let inline = json!({"class": {"/spec/patches/0": yaml_objects(INLINE_PATCH)[0]}});
    thread::scope(|scope| {
        for given in [json!({}), inline] {
            scope.spawn(|| rolls_once_as_planned(management, given));
        }
    });
}

#[test]
fn under_the_host_controller_a_module_rolls_once_as_planned() {
    rolls_once_as_planned(Management::under(Controller::Host), json!({}));
}

/// A Machine whose bootstrap config names a secret that is gone.
fn machine_that_cannot_boot(tenant: &Tenant) -> Option<Value> {
    let secrets = tenant.list("Secret");
    let config = tenant.list("KubeadmConfig").into_iter().find(|config| {
        let wanted = &config["spec"]["files"][0]["contentFrom"]["secret"]["name"];
        config["status"]["dataSecretName"].is_null()
            && secrets.iter().all(|it| it["metadata"]["name"] != *wanted)
    })?;
    let mut machines = tenant.list("Machine").into_iter();
    machines.find(|machine| {
        machine["spec"]["bootstrap"]["configRef"]["name"] == config["metadata"]["name"]
    })
}

#[test]
#[ignore = "takes minutes: make e2e-full"]
fn without_the_webhook_plan_warns_of_the_hang_and_its_way_out_works() {
    let management = Management::under(Controller::Stock);
    let mut tenant = Tenant::new(
        management,
        "hang",
        &json!({"shop": {"/spec/topology/workers": null}}),
    );
    // The hang is a race, which stock loses nearly always.
    let stuck = (2..6).find_map(|attempt| {
        let before = control_plane_generation(&tenant);
        let new = tenant
            .files
            .edited(&json!({"plane-machine": {SIZE: format!("{attempt}ms")}}));
        management.with_name_webhook_down(|| {
            // The API server takes a moment to notice the webhook's new address.
            eventually("the plan warns of the hang", || {
                let plan = tenant.plan_live(&new);
                items(&plan["warnings"])
                    .iter()
                    .any(|warning| text(warning).contains("can hang"))
                    .then_some(())
            });
            tenant.apply(new);
            eventually("it is written twice", || {
                (control_plane_generation(&tenant) == before + 2).then_some(())
            });
        });
        thread::sleep(Duration::from_secs(20));
        machine_that_cannot_boot(&tenant).or_else(|| {
            tenant.settle();
            None
        })
    });
    management
        .api
        .delete(&stuck.expect("the control plane hangs in one of four tries"));
    assert_eq!(
        tenant.settle()["control plane"],
        [2, 2],
        "one Machine is replaced, beside the one that was stuck"
    );
}
