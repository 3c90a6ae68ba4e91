//! Calls to `host rollouts` from a stock whose cache is behind. No real manager can be made to lag on demand.

use capi_testkit::{ApiServer, Audit, eventually};
use capi_topology::{json::text, keys};
use serde_json::{Value, json};

use crate::played_stock::{HOLD, install_class, install_cluster, request, start_rollouts};

const BEHIND: &str = "has not yet seen the latest state of";

#[test]
fn a_call_from_a_stale_cache_is_failed_and_the_next_one_is_held() {
    let api = &ApiServer::start(Audit::Off);
    let mut class = install_class(api);
    let no_places = json!({"metadata": {"annotations": {keys::MAX_ROLLING: "0"}}});
    api.patch(&class["ClusterClass"], &no_places);
    let objects = install_cluster(api, &class, 0);
    let (rollouts, settings) = start_rollouts(api);
    let cluster = objects.iter().find(|it| it["kind"] == "Cluster").unwrap();
    eventually("the Cluster is woken", || {
        api.get(cluster)?["metadata"]["annotations"]
            .get(keys::ROLLOUT_WAKE)
            .map(drop)
    });
    let answer = |request: Value| -> Value {
        let call = rollouts.client.post(rollouts.hook_url(HOLD));
        let text = call.body(request.to_string()).send().unwrap().text();
        serde_json::from_str(&text.unwrap()).unwrap()
    };

    let edit = json!({"spec": {"template": {"spec": {"size": "large"}}}});
    let edited = api.patch(&class["TestMachineTemplate"], &edit);
    let old_template = answer(request(api, &class, &objects, &settings));
    assert_eq!(old_template["status"], "Failure");
    assert!(
        text(&old_template["message"]).contains(BEHIND),
        "{old_template}"
    );

    // Stock would compare a replay with a template that the deployment no longer has, and would then write it.
    class.insert("TestMachineTemplate".to_owned(), edited);
    let mut stale = objects.clone();
    let deployment = stale
        .iter_mut()
        .find(|it| it["kind"] == "MachineDeployment");
    deployment.unwrap()["spec"]["template"]["spec"]["infrastructureRef"]["name"] = json!("earlier");
    let old_name = answer(request(api, &class, &stale, &settings));
    assert_eq!(old_name["status"], "Failure");
    assert!(text(&old_name["message"]).contains(BEHIND), "{old_name}");

    let fresh = eventually("a call succeeds", || {
        Some(answer(request(api, &class, &objects, &settings)))
            .filter(|it| it["status"] == "Success")
    });
    assert_eq!(
        fresh["items"].as_array().unwrap().len(),
        3,
        "one replay for each machine template"
    );
}
