use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use super::definition;
use crate::Release;

/// One line for each keyword that decides what is accepted.
fn facts(schema: &Value, path: &str, found: &mut BTreeSet<String>) {
    for (keyword, value) in schema.as_object().unwrap() {
        let value = match (keyword.as_str(), value) {
            ("description" | "x-kubernetes-map-type", _) => continue,
            ("x-kubernetes-list-type", kind) if kind == "atomic" => continue,
            ("anyOf", _) if schema["x-kubernetes-int-or-string"] == true => continue,
            ("properties", Value::Object(fields)) => {
                fields
                    .iter()
                    .for_each(|(name, field)| facts(field, &format!("{path}.{name}"), found));
                continue;
            }
            ("items" | "additionalProperties", item) => {
                facts(item, &format!("{path}[{keyword}]"), found);
                continue;
            }
            ("pattern", Value::String(pattern)) => json!(pattern.replace(r"\/", "/")),
            ("required", Value::Array(names)) => {
                json!(names.iter().map(Value::as_str).collect::<BTreeSet<_>>())
            }
            ("x-kubernetes-validations", Value::Array(rules)) => {
                rules.iter().map(|rule| rule["rule"].clone()).collect()
            }
            _ => value.clone(),
        };
        found.insert(format!("{path} {keyword}={value}"));
    }
}

fn spec_facts(root: &Value) -> BTreeSet<String> {
    let mut found = BTreeSet::from([format!("required={}", root["required"])]);
    facts(&root["properties"]["spec"], "spec", &mut found);
    found
}

#[test]
#[ignore = "needs CAPI_CRDS, a folder of Cluster API's CRDs"]
fn shapes_match_the_real_crds() {
    let folder = std::env::var("CAPI_CRDS").expect("CAPI_CRDS names a folder of CRDs");
    for (kind, plural) in [("Cluster", "clusters"), ("ClusterClass", "clusterclasses")] {
        let text = std::fs::read_to_string(
            Path::new(&folder).join(format!("cluster.x-k8s.io_{plural}.yaml")),
        )
        .unwrap();
        let crd = capi_yaml::value(&text).unwrap();
        for version in ["v1beta1", "v1beta2"] {
            let served = crd["spec"]["versions"]
                .as_array()
                .unwrap()
                .iter()
                .find(|served| served["name"] == version);
            let theirs = spec_facts(&served.unwrap()["schema"]["openAPIV3Schema"]);
            let ours = spec_facts(
                &definition(&format!("cluster.x-k8s.io/{version}"), kind, Release::V1_14)
                    .unwrap()
                    .shape
                    .to_openapi(),
            );
            let missing: Vec<_> = theirs.difference(&ours).collect();
            let extra: Vec<_> = ours.difference(&theirs).collect();
            assert!(
                missing.is_empty() && extra.is_empty(),
                "{kind} {version} lacks {missing:#?} and adds {extra:#?}"
            );
        }
    }
}
