//! The two controllers take over from each other in the middle of an upgrade.

use capi_testkit::eventually;
use serde_json::json;

use crate::{
    management::{Controller, Management},
    tenant::Tenant,
    verdict::Promises,
};

#[test]
#[ignore = "takes minutes: make e2e-full"]
fn an_upgrade_that_changes_hands_either_way_replaces_each_machine_once() {
    let management = Management::under(Controller::Stock);
    let jobs = json!({"class": "large", "name": "jobs", "replicas": 1});
    let given = json!({"shop": {"/spec/topology/workers/machineDeployments/1": jobs}});
    let mut tenant = Tenant::new(management, "handover", &given);

    for (version, successor) in [
        ("v1.34.0", Controller::Host),
        ("v1.35.0", Controller::Stock),
    ] {
        let new = tenant
            .files
            .edited(&json!({"shop": {"/spec/topology/version": version}}));
        let planned =
            [tenant.plan_from_files(&new), tenant.plan_live(&new)].map(|plan| Promises::of(&plan));
        tenant.apply(new);
        eventually("the control plane upgrades", || {
            (tenant.list("KubeadmControlPlane")[0]["spec"]["version"] == version).then_some(())
        });
        let waiting = tenant.list("MachineDeployment");
        management.hand_over_to(successor);
        assert!(
            waiting
                .iter()
                .all(|deployment| deployment["spec"]["template"]["spec"]["version"] != version)
        );

        let facts = tenant.settle();
        for promises in planned {
            assert_eq!(
                promises.kept_by(&facts),
                Some([4, 4]),
                "to {successor:?}: {promises:?}, but {facts:?}"
            );
        }
        assert!(
            tenant
                .list("Machine")
                .iter()
                .all(|machine| machine["spec"]["version"] == version)
        );
    }
}
