//! A team's manifests, and edits to them in the notation of `edits.yaml`.

use capi_testkit::yaml_objects;
use serde_json::{Value, json};

use crate::management::text;

const SHORTHANDS: [(&str, &str); 3] = [
    ("$WEB", "/spec/topology/workers/machineDeployments/0"),
    ("$KUBEADM", "/spec/template/spec/kubeadmConfigSpec"),
    ("$SPEC", "/spec/template/spec"),
];

/// Each object under its name in `shop.yaml`, in the order in which they are applied.
#[derive(Clone)]
pub(crate) struct Files(Vec<(String, Value)>);

impl Files {
    pub(crate) fn shop(namespace: &str) -> Self {
        let named = yaml_objects(include_str!("shop.yaml"))
            .into_iter()
            .map(|mut object| {
                object["metadata"]["namespace"] = namespace.into();
                (text(&object["metadata"]["name"]).to_owned(), object)
            });
        Self(named.collect())
    }

    pub(crate) fn objects(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().map(|(_, object)| object)
    }

    pub(crate) fn edited(&self, edit: &Value) -> Self {
        let mut files = self.clone();
        for (name, fields) in edit.as_object().into_iter().flatten() {
            let object = files.object(name);
            for (pointer, value) in fields.as_object().expect("values by pointer") {
                let pointer = SHORTHANDS
                    .iter()
                    .fold(pointer.clone(), |text, (short, long)| {
                        text.replace(short, long)
                    });
                let now = || json!(format!("{:.0}", jiff::Timestamp::now()));
                let value = if value == "$NOW" {
                    now()
                } else {
                    value.clone()
                };
                let path: Vec<_> = pointer
                    .split('/')
                    .skip(1)
                    .map(|key| key.replace("~1", "/"))
                    .collect();
                set(object, &path, value);
            }
            if object["kind"] != "KubeadmConfigTemplate"
                && fields.get("/metadata/name").is_none()
                && text(&object["kind"]).ends_with("Template")
            {
                files.rename(name);
            }
        }
        files
    }

    fn object(&mut self, name: &str) -> &mut Value {
        let found = self.0.iter_mut().find(|(known, _)| known == name);
        &mut found
            .unwrap_or_else(|| panic!("shop.yaml has no object named {name}"))
            .1
    }

    fn rename(&mut self, template: &str) {
        let name = &mut self.object(template)["metadata"]["name"];
        let old = std::mem::replace(name, json!(format!("{}-x", text(name))));
        let (old, new) = (format!("\"name\":{old}"), format!("\"name\":{name}"));
        let class = self.object("class");
        *class = serde_json::from_str(&class.to_string().replace(&old, &new)).unwrap();
    }
}

fn set(target: &mut Value, path: &[String], value: Value) {
    let Some((key, rest)) = path.split_first() else {
        return *target = value;
    };
    let is_removal = rest.is_empty() && value.is_null();
    match (target, key.parse::<usize>()) {
        (Value::Array(items), Ok(index)) if is_removal => drop(items.remove(index)),
        (Value::Array(items), Ok(index)) => {
            items.resize(items.len().max(index + 1), Value::Null);
            set(&mut items[index], rest, value);
        }
        (Value::Object(fields), _) if is_removal => drop(fields.remove(key)),
        (target, _) => set(&mut target[key], rest, value),
    }
}
