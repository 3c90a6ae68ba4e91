//! What the name webhook changes in a control plane's update. tests/e2e/main_job.rs runs it under the real controllers.

use capi_topology::{Circumstances, Code, Controller, carry_template_name};
use serde_json::{Value, json};

use crate::plan::{naming_machine_templates, resize, rollouts};

const OLD: &str = "shop-b2c4d";
const NEW: &str = "shop-x5z6q";

fn control_plane(template: &str, commands: &[&str]) -> Value {
    let machines = json!({"spec": {"infrastructureRef": {"name": template}}});
    json!({"metadata": {"name": "shop-7hj8k"}, "spec": {"machineTemplate": machines, "commands": commands}})
}

fn carried(old: &str, new: &str, commands: &[&str]) -> Vec<(String, Value)> {
    carry_template_name(&control_plane(old, commands), &control_plane(new, commands))
}

#[test]
fn the_old_name_is_replaced_wherever_it_stands_as_a_word() {
    let commands = [
        "shop-b2c4d-azure-json",
        "myshop-b2c4d shop-b2c4d9",
        "cp shop-b2c4d /shop-b2c4d",
    ];
    let wanted = [
        ("/spec/commands/0", "shop-x5z6q-azure-json"),
        ("/spec/commands/2", "cp shop-x5z6q /shop-x5z6q"),
    ];
    assert_eq!(
        carried(OLD, NEW, &commands),
        wanted.map(|(pointer, text)| (pointer.to_owned(), json!(text)))
    );
}

#[test]
fn nothing_changes_without_a_rotation_for_a_chosen_name_or_for_a_writer_who_knows_the_new_one() {
    assert_eq!(carried(OLD, OLD, &[OLD]), []);
    assert_eq!(carried("shop-small", NEW, &["shop-small"]), []);
    assert_eq!(carried(OLD, NEW, &[OLD, NEW]), []);
}

#[test]
fn a_field_that_someone_else_owns_or_shares_is_left_alone() {
    let entry =
        |manager: &str, fields: Value| json!({"manager": manager, "fieldsV1": {"f:spec": fields}});
    let mut new = control_plane(NEW, &[OLD]);
    (new["spec"]["theirs"], new["spec"]["shared"]) = (json!(OLD), json!(OLD));
    new["metadata"]["managedFields"] = json!([
        entry("capi-topology", json!({"f:commands": {}, "f:shared": {}})),
        entry("kubectl", json!({"f:theirs": {}, "f:shared": {}})),
    ]);
    assert_eq!(
        carry_template_name(&control_plane(OLD, &[OLD]), &new),
        [("/spec/commands/0".to_owned(), json!(NEW))]
    );
}

#[test]
fn with_the_webhook_stock_writes_the_control_plane_once_and_nothing_warns_of_a_hang() {
    for (has_name_webhook, wanted) in [
        (false, "1. control plane x2"),
        (true, "1. control plane x1"),
    ] {
        let circumstances = Circumstances {
            has_name_webhook,
            ..Circumstances::default()
        };
        let forecast = naming_machine_templates().forecast_in(
            circumstances,
            Controller::Stock,
            resize("plane-machine"),
        );
        assert_eq!(rollouts(&forecast), [wanted]);
        assert_eq!(
            forecast
                .warnings
                .iter()
                .any(|it| it.code == Code::ControlPlaneCanHang),
            !has_name_webhook
        );
    }
}
