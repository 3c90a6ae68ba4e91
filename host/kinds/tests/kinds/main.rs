mod admission;
mod conversion;
mod kubeadm;
mod kubeadm_conversion;
mod releases;

use serde_json::Value;

fn object(version: &str, kind: &str, fields: &str) -> Value {
    let mut object = yaml(fields);
    object["apiVersion"] = format!("cluster.x-k8s.io/{version}").into();
    object["kind"] = kind.into();
    if object["metadata"].is_null() {
        object["metadata"] = yaml("name: demo");
    }
    object
}

fn yaml(text: &str) -> Value {
    capi_yaml::value(text).unwrap()
}
