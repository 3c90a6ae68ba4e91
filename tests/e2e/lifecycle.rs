//! A recording extension sees the same calls under either controller, through creation, a chain and deletion.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use capi_testkit::{LifecycleExtension, eventually, named};
use serde_json::{Value, json};

use crate::{
    management::{CLUSTER_API, Controller, Management, condition, release, text},
    tenant::Tenant,
    verdict::Promises,
};

const VERSIONS: [&str; 5] = ["v1.32.0", "v1.33.0", "v1.33.1", "v1.34.0", "v1.35.0"];
const TARGET: &str = VERSIONS[4];

/// Where a class gets the steps of an upgrade.
#[derive(Clone, Copy, PartialEq)]
enum Steps {
    Listed,
    Asked,
}

/// Through every version, with a stop for the workers that the skew policy would not need.
fn upgrade_plan(request: &Value) -> Value {
    let after = |from: &str, versions: &[&str]| -> Value {
        versions
            .iter()
            .filter(|version| **version > text(&request[from]))
            .map(|it| json!({"version": it}))
            .collect()
    };
    json!({
        "controlPlaneUpgrades": after("fromControlPlaneKubernetesVersion", &[VERSIONS[1], VERSIONS[3], TARGET]),
        "workersUpgrades": after("fromWorkersKubernetesVersion", &[VERSIONS[3], TARGET]),
    })
}

/// Blocks each distinct call twice, and the deletion for as long as it is told to.
fn extension(holds_deletion: Arc<AtomicBool>) -> LifecycleExtension {
    let counts = Mutex::new(BTreeMap::<String, u32>::new());
    LifecycleExtension::start(move |hook, request| {
        let count = *counts
            .lock()
            .unwrap()
            .entry(LifecycleExtension::summary(request))
            .and_modify(|n| *n += 1)
            .or_default();
        match hook {
            "GenerateUpgradePlan" => upgrade_plan(request),
            "AfterControlPlaneInitialized" => Value::Null,
            _ if count < 2
                || hook == "BeforeClusterDelete" && holds_deletion.load(Ordering::SeqCst) =>
            {
                json!({"retryAfterSeconds": 1, "message": "not yet"})
            }
            _ => Value::Null,
        }
    })
}

/// One Cluster's life. Gives each distinct call, with the hooks that were pending at its first time.
fn live(management: &'static Management, steps: Steps, is_upgrading: &AtomicBool) -> Vec<String> {
    let (api, holds_deletion) = (&management.api, Arc::new(AtomicBool::new(true)));
    let (namespace, extension) = (api.namespace("life"), extension(holds_deletion.clone()));
    let config = management.register(&extension.config(&namespace));
    let class = match steps {
        Steps::Listed => json!({"/spec/kubernetesVersions": VERSIONS}),
        Steps::Asked => {
            json!({"/spec/upgrade/external/generateUpgradePlanExtension": format!("generateupgradeplan.{namespace}")})
        }
    };
    let given = json!({"class": class, "shop": {"/spec/topology/version": VERSIONS[0], "$WEB/replicas": 1}});
    let mut tenant = Tenant::in_namespace(management, namespace.clone(), &given);

    let new = tenant
        .files
        .edited(&json!({"shop": {"/spec/topology/version": TARGET}}));
    let promises = Promises::of(&tenant.plan_live(&new));
    let asked_by_plan = extension.requests().len();
    let calls = || {
        let is_controllers = |(index, it): &(usize, Value)| {
            *index >= asked_by_plan || it["kind"] != "GenerateUpgradePlanRequest"
        };
        extension
            .requests()
            .into_iter()
            .enumerate()
            .filter(is_controllers)
            .map(|(_, request)| request)
    };
    tenant.apply(new);
    is_upgrading.store(true, Ordering::SeqCst);
    let has_seen =
        |call: &str| calls().any(|request| LifecycleExtension::summary(&request).starts_with(call));
    for version in &VERSIONS[3..] {
        eventually(version, || {
            has_seen(&format!("AfterControlPlaneUpgrade {version}")).then_some(())
        });
    }
    eventually("the upgrade ends", || {
        has_seen("AfterClusterUpgrade").then_some(())
    });
    is_upgrading.store(false, Ordering::SeqCst);
    eventually("its marks are gone", || {
        (condition(&tenant.cluster(), "TopologyReconciled")["status"] == "True").then_some(())
    });
    let machines = if steps == Steps::Listed { 4 } else { 5 };
    assert_eq!(
        promises.kept_by(&tenant.settle()),
        Some([machines; 2]),
        "{promises:?}"
    );

    let mut binding = named(
        "addons.cluster.x-k8s.io/v1beta2",
        "ClusterResourceSetBinding",
        &namespace,
        "shop",
    );
    binding["spec"] = json!({"clusterName": "shop"});
    api.apply(&binding);
    let whole = || {
        ["MachineDeployment", "KubeadmControlPlane", "Machine"]
            .map(|kind| tenant.list(kind))
            .concat()
    };
    api.delete(&tenant.cluster());
    eventually("the deletion is blocked", || {
        let message = condition(&tenant.cluster(), "TopologyReconciled")["message"].clone();
        (message == "Cluster is deleting. Following hooks are blocking delete: BeforeClusterDelete: not yet")
            .then_some(())
    });
    thread::sleep(Duration::from_secs(4));
    assert_eq!(
        whole()
            .iter()
            .filter(|object| object["metadata"]["deletionTimestamp"].is_null())
            .count(),
        4
    );
    assert!(api.get(&binding).is_some());
    holds_deletion.store(false, Ordering::SeqCst);
    eventually("the Cluster is gone", || {
        api.get(&named(CLUSTER_API, "Cluster", &namespace, "shop"))
            .is_none()
            .then_some(())
    });
    api.delete(&config);

    let mut distinct: Vec<(String, String)> = Vec::new();
    for request in calls() {
        let (call, cluster) = (LifecycleExtension::summary(&request), &request["cluster"]);
        let pending = &cluster["metadata"]["annotations"]["runtime.cluster.x-k8s.io/pending-hooks"];
        let context = format!(
            "{pending} {} {} {}",
            request["settings"], cluster["spec"]["topology"], cluster["status"]
        );
        distinct.extend(
            distinct
                .iter()
                .all(|(known, _)| *known != call)
                .then_some((call, context)),
        );
    }
    distinct
        .into_iter()
        .map(|(call, context)| format!("{call} | {context}"))
        .collect()
}

/// `disturb` is called again and again while both Clusters upgrade.
fn lives(controller: Controller, mut disturb: impl FnMut(&Management)) -> [Vec<String>; 2] {
    let (management, are_upgrading) = (Management::under(controller), <[AtomicBool; 2]>::default());
    thread::scope(|scope| {
        let flags = are_upgrading.each_ref();
        let lives = [(Steps::Listed, flags[0]), (Steps::Asked, flags[1])];
        let lives = lives.map(|(steps, flag)| scope.spawn(move || live(management, steps, flag)));
        while lives.iter().all(|life| !life.is_finished()) {
            thread::sleep(Duration::from_secs(3));
            if flags.iter().all(|flag| flag.load(Ordering::SeqCst)) {
                disturb(management);
            }
        }
        lives.map(|life| life.join().unwrap())
    })
}

#[test]
#[ignore = "takes minutes: make e2e-full"]
fn hooks_are_called_as_stock_calls_them_even_through_kills_and_handovers() {
    let stock = lives(Controller::Stock, |_| {});
    assert_eq!(stock.each_ref().map(Vec::len), [13, 20], "{stock:#?}");
    assert_eq!(lives(Controller::Host, |_| {}), stock);

    let mut turn = 0;
    let disturbed = lives(Controller::Host, |management| {
        turn += 1;
        match turn % 8 {
            3 => management.hand_over_to(Controller::Stock),
            7 => management.hand_over_to(Controller::Host),
            0..=2 => management.kill_host_controller(),
            _ => {}
        }
    });
    println!(
        "{}: the same calls, also through {turn} turns of kills and handovers",
        release()
    );
    assert!(
        turn >= 7,
        "the upgrades ended before control had gone there and back"
    );
    assert_eq!(disturbed, stock);
}
