//! Checks on what stock Cluster API was recorded doing. `make test-shared` runs them.

use std::{collections::BTreeMap, env, fs, path::PathBuf};

use capi_hooks::{GeneratePatchesResponse, TopologyRequest};
use serde_json::Value;

use crate::session::Session;

fn recordings() -> PathBuf {
    env::var_os("CAPI_CONFORMANCE")
        .expect("CAPI_CONFORMANCE names the folder of recorded cases")
        .into()
}

#[test]
#[ignore = "needs CAPI_CONFORMANCE"]
fn no_recorded_case_differs_from_itself_or_from_the_objects_that_stock_made_of_it() {
    let cases = ["own", "public"]
        .into_iter()
        .flat_map(|group| fs::read_dir(recordings().join(group)).unwrap());
    let cases: Vec<PathBuf> = cases
        .map(|entry| entry.unwrap().path())
        .filter(|case| case.join("expected.json").exists())
        .collect();
    assert!(!cases.is_empty());
    let session = Session::new();
    for case in cases {
        let (name, case) = (
            case.file_name().unwrap().display().to_string(),
            case.display(),
        );
        let files = |flag| format!("{flag} {case}/input.yaml {flag} {case}/crds.yaml");
        for state in [String::new(), format!("--from {case}/expected.json")] {
            let plan = session
                .run(&format!(
                    "plan --cluster-api 1.13 -n {name} {} {} {state}",
                    files("-f"),
                    files("--from")
                ))
                .ok();
            assert!(plan.starts_with("No changes"), "{name} {state}: {plan}");
        }
    }
}

#[test]
#[ignore = "needs CAPI_CONFORMANCE"]
fn a_recorded_request_gives_the_recorded_result_however_its_items_are_ordered_and_named() {
    let read = |name: &str| {
        fs::read(recordings().join(format!("wire/generate-patches-2-deployments.{name}.json")))
            .unwrap()
    };
    let patched = |request: &TopologyRequest, response: GeneratePatchesResponse| {
        let apply = |patch: &capi_hooks::Patch| {
            let item = request
                .items
                .iter()
                .find(|item| item.uid == patch.uid)
                .unwrap();
            let mut object: Value = serde_json::from_str(item.object.get()).unwrap();
            capi_topology::apply_patch(&mut object, patch).unwrap();
            (item.holder_reference.name.clone(), object)
        };
        response.items.iter().map(apply).collect::<BTreeMap<_, _>>()
    };
    let mut request: TopologyRequest = serde_json::from_slice(&read("request")).unwrap();
    let recorded = patched(&request, serde_json::from_slice(&read("response")).unwrap());
    assert_eq!(recorded.len(), 3);

    let (session, mut rng) = (Session::new(), fastrand::Rng::with_seed(7));
    for _ in 0..4 {
        session.write("request.json", serde_json::to_vec(&request).unwrap());
        let response = session
            .run("run-patch azure_json.wasm --request request.json -o json")
            .json();
        assert_eq!(
            patched(&request, serde_json::from_value(response).unwrap()),
            recorded
        );
        rng.shuffle(&mut request.items);
        request
            .items
            .iter_mut()
            .for_each(|item| item.uid = rng.u64(..).to_string());
    }
}
