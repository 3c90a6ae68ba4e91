//! Lifecycle hooks. That their sequence is stock's is tested in the e2e suite.

use std::sync::{Arc, Mutex};

use capi_testkit::{LifecycleExtension, eventually, reqwest::Method};
use serde_json::{Value, json};

use crate::{
    support::*,
    upgrades::{NEW, OLD, stops_at, versions},
};

/// The fields of each hook's answer, which a test can change at any time.
#[derive(Clone, Default)]
pub(crate) struct Script(Arc<Mutex<Value>>);

impl Script {
    fn set(&self, hook: &str, answer: Value) {
        self.0.lock().unwrap()[hook] = answer;
    }

    fn block(&self, hook: &str) {
        self.set(
            hook,
            json!({"retryAfterSeconds": 1, "message": "backup is running"}),
        );
    }

    fn pass(&self, hook: &str) {
        self.set(hook, Value::Null);
    }
}

pub(crate) fn register(site: &Site) -> (LifecycleExtension, Script, Value) {
    let script = Script::default();
    let status = LifecycleExtension::status(&site.namespace);
    let answers = script.clone();
    let extension =
        LifecycleExtension::start(move |hook, _| answers.0.lock().unwrap()[hook].clone());
    let config = site.api.patch_status(
        &site.api.create(&extension.config(&site.namespace)),
        &status,
    );
    (extension, script, config)
}

/// Gives the name of the handler that the class now asks.
fn ask_extension_for_steps(site: &Site) -> String {
    let handler = format!("generateupgradeplan.{}", site.namespace);
    site.api.patch(
        &site.class(),
        &json!({"spec": {"upgrade": {"external": {"generateUpgradePlanExtension": handler}}}}),
    );
    handler
}

#[track_caller]
fn is_blocked(site: &Site, reason: &str, hook: &str) {
    let blocking = format!("{hook}: backup is running");
    site.until(&blocking, || {
        site.reports(reason)
            .is_some_and(|message| message.contains(&blocking))
    });
}

fn pending(site: &Site) -> Value {
    site.cluster()["metadata"]["annotations"][keys::PENDING_HOOKS].take()
}

#[test]
fn nothing_is_created_until_the_hook_passes_and_it_is_not_asked_before_its_delay() {
    let site = Site::new();
    let (extension, script, _) = register(&site);
    script.set(
        "BeforeClusterCreate",
        json!({"retryAfterSeconds": 600, "message": "backup is running"}),
    );
    let controller = site.start();
    site.add_cluster();
    is_blocked(&site, "ClusterCreating", "BeforeClusterCreate");
    site.settles_as("ClusterCreating");
    assert_eq!(site.objects(), [] as [Value; 0]);

    let [request] = &extension.requests()[..] else {
        panic!("{:?}", extension.requests())
    };
    let cluster = &request["cluster"];
    assert_eq!(request["settings"], json!({"team": "platform"}));
    assert_eq!(
        cluster["spec"]["topology"]["variables"],
        json!([{"name": "region", "value": "north"}])
    );
    assert_eq!(
        (
            cluster.get("status"),
            cluster["metadata"].get("managedFields")
        ),
        (None, None)
    );

    script.pass("BeforeClusterCreate");
    drop(controller);
    let _controller = site.start();
    site.reconciled();
    assert_eq!(
        (site.objects().len(), pending(&site)),
        (OBJECTS, json!("AfterControlPlaneInitialized"))
    );
}

#[test]
fn each_hook_of_an_upgrade_holds_back_what_follows_it() {
    let site = Site::new();
    let (_extension, script, _) = register(&site);
    let _controller = site.start();
    site.provision();
    let stages = [
        ("BeforeClusterUpgrade", [OLD; 3]),
        ("BeforeControlPlaneUpgrade", [OLD; 3]),
        ("AfterControlPlaneUpgrade", [NEW, OLD, OLD]),
        ("BeforeWorkersUpgrade", [NEW, OLD, OLD]),
        ("AfterWorkersUpgrade", [NEW; 3]),
        ("AfterClusterUpgrade", [NEW; 3]),
    ];
    for (hook, _) in stages {
        script.block(hook);
    }
    site.edit_topology(json!({"version": NEW}));
    for (hook, expected) in stages {
        site.until(hook, || {
            site.play_providers();
            site.reports("ClusterUpgrading")
                .is_some_and(|message| message.contains(&format!("{hook}: backup")))
        });
        assert_eq!(versions(&site), expected, "{hook}");
        script.pass(hook);
    }
    site.reconciled();
    assert_eq!(pending(&site), "AfterControlPlaneInitialized");
}

#[test]
fn killed_after_every_write_of_a_chain_it_loses_no_call_and_makes_up_none() {
    kill_after_every_write_of_a_chain("1.13");
}

#[test]
fn nor_does_it_under_a_release_that_marks_hooks_after_the_version() {
    kill_after_every_write_of_a_chain("1.13.6");
}

/// The providers finish each step while the controller is down.
fn kill_after_every_write_of_a_chain(release: &str) {
    let site = Site::new();
    let (extension, ..) = register(&site);
    site.api.patch(
        &site.class(),
        &json!({"spec": {"kubernetesVersions": [OLD, NEW, "v1.35.0"]}}),
    );
    let controller = site.start();
    site.provision();
    drop(controller);

    site.edit_topology(json!({"version": "v1.35.0"}));
    let proxy = Proxy::to(site.api);
    while site.reports("ReconcileSucceeded").is_none() {
        proxy.mend();
        proxy.cut_after_write_to("/apis/c");
        let _controller = site.start_as(release, &proxy.kubeconfig);
        site.until("it writes", || {
            site.play_providers();
            proxy.is_cut()
        });
    }
    let expected = [
        "BeforeClusterCreate",
        "BeforeClusterUpgrade v1.33.1 v1.35.0 controlPlane=v1.34.0,v1.35.0 workers=v1.35.0",
        "BeforeControlPlaneUpgrade v1.33.1 v1.34.0 controlPlane=v1.34.0,v1.35.0 workers=v1.35.0",
        "AfterControlPlaneUpgrade v1.34.0 controlPlane=v1.35.0 workers=v1.35.0",
        "BeforeControlPlaneUpgrade v1.34.0 v1.35.0 controlPlane=v1.35.0 workers=v1.35.0",
        "AfterControlPlaneUpgrade v1.35.0 workers=v1.35.0",
        "BeforeWorkersUpgrade v1.33.1 v1.35.0 workers=v1.35.0",
        "AfterWorkersUpgrade v1.35.0",
        "AfterClusterUpgrade v1.35.0",
    ];
    assert_eq!(extension.distinct_calls(), expected);
}

#[test]
fn the_policy_ignore_excuses_a_handler_that_is_down_but_not_one_that_fails() {
    let site = Site::new();
    let (_extension, script, config) = register(&site);
    let mut handlers = config["status"]["handlers"].clone();
    for handler in handlers.as_array_mut().unwrap() {
        handler["failurePolicy"] = "Ignore".into();
    }
    site.api
        .patch_status(&config, &json!({"handlers": handlers}));
    script.set(
        "BeforeClusterCreate",
        json!({"status": "Failure", "message": "no quota"}),
    );
    let _controller = site.start();
    site.add_cluster();
    assert_has(
        &site.settles_as("ReconcileFailed"),
        &["BeforeClusterCreate", "no quota"],
    );
    assert_eq!(site.objects(), [] as [Value; 0]);

    site.api.patch(
        &config,
        &json!({"spec": {"clientConfig": {"url": "https://127.0.0.1:1"}}}),
    );
    site.reconciled();
}

#[test]
fn an_extension_gives_the_steps_and_a_wrong_plan_moves_nothing() {
    let site = Site::new();
    let (extension, script, _) = register(&site);
    let handler = ask_extension_for_steps(&site);
    let _controller = site.start();
    site.provision();

    script.set(
        "GenerateUpgradePlan",
        json!({"controlPlaneUpgrades": [{"version": "v1.36.0"}]}),
    );
    site.edit_topology(json!({"version": "v1.36.0"}));
    assert_has(
        &site.settles_as("ReconcileFailed"),
        &[&handler, "cannot go from v1.33.1 to v1.36.0"],
    );
    assert_eq!(versions(&site), [OLD; 3]);

    script.set(
        "GenerateUpgradePlan",
        json!({"controlPlaneUpgrades": [{"version": "v1.33.7"}, {"version": NEW}]}),
    );
    script.block("BeforeControlPlaneUpgrade");
    site.edit_topology(json!({"version": NEW}));
    is_blocked(&site, "ClusterUpgrading", "BeforeControlPlaneUpgrade");
    script.set(
        "GenerateUpgradePlan",
        json!({"controlPlaneUpgrades": [{"version": NEW}]}),
    );
    script.pass("BeforeControlPlaneUpgrade");
    stops_at(&site, &["v1.33.7", OLD, OLD]);
    let asked = extension
        .requests()
        .into_iter()
        .filter(|it| it["kind"] == "GenerateUpgradePlanRequest");
    assert_eq!(asked.count(), 3, "once for each set of versions");
}

#[test]
fn a_step_is_marked_before_the_extension_is_asked_for_the_rest_of_the_plan() {
    let site = Site::new();
    let (extension, script, _) = register(&site);
    ask_extension_for_steps(&site);
    let _controller = site.start_as("1.13.6", &site.api.kubeconfig());
    site.provision();

    script.set(
        "GenerateUpgradePlan",
        json!({"controlPlaneUpgrades": [{"version": NEW}]}),
    );
    site.edit_topology(json!({"version": NEW}));
    let request = eventually("the extension hears of the step", || {
        let mut requests = extension.requests().into_iter();
        requests.find(|it| it["fromControlPlaneKubernetesVersion"] == NEW)
    });
    assert_has(
        text(&request["cluster"]["metadata"]["annotations"][keys::PENDING_HOOKS]),
        &["AfterControlPlaneUpgrade", "BeforeWorkersUpgrade"],
    );
}

#[test]
fn the_webhook_keeps_a_deleted_cluster_whole_until_the_hook_passes() {
    let site = Site::new();
    let (_extension, script, _) = register(&site);
    script.block("BeforeClusterDelete");
    let mut controller = site.start();
    site.provision();
    site.register_webhooks(&mut controller);

    // Cluster API's other controllers make the Cluster own its deployments, and keep it until those have gone.
    let owner = json!({"metadata": {"ownerReferences": [site.cluster_as_owner()]}});
    site.api.patch(&site.worker("md-0"), &owner);
    let finalizer = json!({"metadata": {"finalizers": ["cluster.cluster.x-k8s.io"]}});
    site.api.patch(&site.cluster(), &finalizer);
    site.api.delete(&site.cluster());
    is_blocked(&site, "Deleting", "BeforeClusterDelete");
    let path = format!("{}?dryRun=All", site.api.path(&site.worker("md-0")));
    let try_to_delete = || site.api.request(Method::DELETE, &path, None);
    let refusal = eventually("the webhook refuses", || try_to_delete().err());
    assert_has(
        text(&refusal["message"]),
        &["waits for the hook BeforeClusterDelete"],
    );

    script.pass("BeforeClusterDelete");
    site.until("the deployment may be deleted", || try_to_delete().is_ok());
}
