//! Calls to `host rollouts` from a stock whose cache is behind. No real manager can be made to lag on demand.

use std::collections::BTreeMap;

use capi_testkit::{ApiServer, Audit, Serve, eventually};
use capi_topology::{json::text, keys};
use serde_json::{Value, json};

use crate::played_stock::{HOLD, install_class, install_cluster, request, start_rollouts};

const BEHIND: &str = "has not yet seen the latest state of";

/// One Cluster of a class that lets none roll, after a call that has found nothing to write.
struct Settled {
    class: BTreeMap<String, Value>,
    objects: Vec<Value>,
    rollouts: Serve,
    settings: Value,
    api: ApiServer,
}

impl Settled {
    fn start() -> Self {
        let api = ApiServer::start(Audit::Off);
        let class = install_class(&api);
        let no_places = json!({"metadata": {"annotations": {keys::MAX_ROLLING: "0"}}});
        api.patch(&class["ClusterClass"], &no_places);
        let objects = install_cluster(&api, &class, 0);
        let (rollouts, settings) = start_rollouts(&api);
        let this = Self {
            class,
            objects,
            rollouts,
            settings,
            api,
        };
        eventually("the Cluster is woken", || {
            this.stored("Cluster")["metadata"]["annotations"]
                .get(keys::ROLLOUT_WAKE)
                .map(drop)
        });
        this.assert_passes(&this.request());
        this
    }

    fn stored(&self, kind: &str) -> Value {
        let object = self.objects.iter().find(|it| it["kind"] == kind);
        self.api.get(object.unwrap()).unwrap()
    }

    fn request(&self) -> Value {
        request(&self.api, &self.class, &self.objects, &self.settings)
    }

    fn answer(&self, request: &Value) -> Value {
        let call = self.rollouts.client.post(self.rollouts.hook_url(HOLD));
        let text = call.body(request.to_string()).send().unwrap().text();
        serde_json::from_str(&text.unwrap()).unwrap()
    }

    #[track_caller]
    fn assert_passes(&self, request: &Value) -> Value {
        let answer = self.answer(request);
        assert_eq!(answer["status"], "Success", "{answer}");
        answer
    }

    #[track_caller]
    fn assert_fails(&self, request: &Value, phrase: &str) {
        let answer = self.answer(request);
        assert_eq!(answer["status"], "Failure");
        assert!(text(&answer["message"]).contains(phrase), "{answer}");
    }

    /// Gives the class these patches, of which `hold` is ours, and reconciles it as stock would.
    fn set_patches(&self, names: &[&str]) {
        let patch = |name: &&str| {
            let handler = format!("{name}.rollouts");
            json!({"name": name, "external": {"generatePatchesExtension": handler}})
        };
        let edit = json!({"spec": {"patches": Vec::from_iter(names.iter().map(patch))}});
        let class = self.api.patch(&self.class["ClusterClass"], &edit);
        let status = json!({"observedGeneration": class["metadata"]["generation"]});
        self.api.patch_status(&class, &status);
    }
}

#[test]
fn a_call_from_a_stale_cache_is_failed_and_the_next_one_is_held() {
    let mut settled = Settled::start();
    let edit = json!({"spec": {"template": {"spec": {"size": "large"}}}});
    let edited = settled
        .api
        .patch(&settled.class["TestMachineTemplate"], &edit);
    let with_old_template = eventually("the Cluster is woken for the new template", || {
        Some(settled.answer(&settled.request())).filter(|it| it["status"] == "Failure")
    });
    assert!(
        text(&with_old_template["message"]).contains(BEHIND),
        "{with_old_template}"
    );

    // Stock would compare a replay with a template that the deployment no longer has, and would then write it.
    settled
        .class
        .insert("TestMachineTemplate".to_owned(), edited);
    let mut stale = settled.objects.clone();
    let deployment = stale
        .iter_mut()
        .find(|it| it["kind"] == "MachineDeployment");
    deployment.unwrap()["spec"]["template"]["spec"]["infrastructureRef"]["name"] = json!("earlier");
    let with_old_name = request(&settled.api, &settled.class, &stale, &settled.settings);
    settled.assert_fails(&with_old_name, BEHIND);

    let fresh = settled.assert_passes(&settled.request());
    assert_eq!(
        fresh["items"].as_array().unwrap().len(),
        3,
        "one replay for each machine template"
    );
}

#[test]
fn a_call_that_may_come_from_a_class_with_a_later_patch_is_failed_though_the_class_is_mended() {
    let settled = Settled::start();
    settled.set_patches(&["hold", "later"]);
    let in_flight = settled.request();
    settled.set_patches(&["earlier", "hold"]);
    // Stock needs longer to reconcile a class than a watch needs to show it, and here nothing plays that time.
    eventually("the call fails", || {
        Some(settled.answer(&in_flight)).filter(|it| it["status"] == "Failure")
    });
    settled.assert_fails(&in_flight, BEHIND);
    settled.assert_passes(&settled.request());
}

#[test]
fn edits_to_a_class_fail_no_call_if_there_is_a_call_between_them() {
    let settled = Settled::start();
    for earlier in ["first", "second", "third"] {
        settled.set_patches(&[earlier, "hold"]);
        eventually("the call is judged by the new class", || {
            let before = settled.request();
            settled.assert_passes(&before);
            let class = settled.api.get(&settled.class["ClusterClass"])?;
            let number = format!(r#""number":{}"#, class["metadata"]["generation"]);
            let cluster = settled.stored("Cluster");
            let summary = text(&cluster["metadata"]["annotations"][keys::ROLLOUT_CALL]);
            summary.contains(&number).then_some(())
        });
    }
}

#[test]
fn a_call_that_may_come_from_a_cluster_that_left_on_delete_is_failed_though_that_is_undone() {
    let settled = Settled::start();
    let set_strategy = |type_: &str| {
        let cluster = settled.stored("Cluster");
        let mut workers = cluster["spec"]["topology"]["workers"].clone();
        workers["machineDeployments"][0]["rollout"] = json!({"strategy": {"type": type_}});
        settled.api.patch(
            &cluster,
            &json!({"spec": {"topology": {"workers": workers}}}),
        );
    };
    set_strategy("OnDelete");
    let strategy = json!({"spec": {"rollout": {"strategy": {"type": "OnDelete"}}}});
    let deployment = settled
        .api
        .patch(&settled.stored("MachineDeployment"), &strategy);
    let outdated =
        json!({"observedGeneration": deployment["metadata"]["generation"], "upToDateReplicas": 0});
    settled.api.patch_status(&deployment, &outdated);
    settled.set_patches(&["earlier", "hold"]);
    eventually("a call notes the strategy", || {
        settled.assert_passes(&settled.request());
        let cluster = settled.stored("Cluster");
        let summary = text(&cluster["metadata"]["annotations"][keys::ROLLOUT_CALL]);
        summary.contains("appliedUnderOnDelete").then_some(())
    });

    set_strategy("RollingUpdate");
    settled.assert_fails(&settled.request(), "it leaves the strategy OnDelete");
    let in_flight = settled.request();
    set_strategy("OnDelete");
    settled.assert_fails(&in_flight, BEHIND);
    settled.assert_passes(&settled.request());
}

#[test]
fn a_call_that_would_start_an_upgrade_out_of_turn_is_failed_though_the_upgrade_is_cancelled() {
    let settled = Settled::start();
    let set_version = |version: &str, pending_hooks: Value| {
        let edit = json!({
            "metadata": {"annotations": {keys::PENDING_HOOKS: pending_hooks}},
            "spec": {"topology": {"version": version}},
        });
        settled.api.patch(&settled.stored("Cluster"), &edit);
    };
    set_version("v1.34.0", json!("AfterClusterUpgrade"));
    settled.assert_fails(&settled.request(), "already past the hook");
    let in_flight = settled.request();
    set_version("v1.33.1", Value::Null);
    settled.assert_fails(&in_flight, BEHIND);
    settled.assert_passes(&settled.request());
}
