//! Makes specs of kubeadm's kinds from a seed. They follow the shipped structure, so they reach every field.

use std::fs;

use capi_kinds::{
    Release,
    kubeadm::{structure_violations, webhook_violations},
};
use serde_json::{Map, Value, json};

use crate::management::{items, project, release, text};

pub(super) const COREDNS_TAGS: [&str; 6] = [
    "v1.11.1",
    "v1.11.2",
    "1.11.3",
    "v1.11.3_vendor.1",
    "v1.12",
    "v1.12.1-rc.1",
];

pub(super) struct Samples {
    random: fastrand::Rng,
    kind: &'static str,
    api_version: String,
    /// The schema of the kind's `spec`.
    schema: Value,
}

impl Samples {
    pub(super) fn new(kind: &'static str, version: &str, seed: u64) -> Self {
        let minor = release().parse::<Release>().unwrap().without_patch();
        let file = project(&format!("host/kinds/kubeadm/{minor}-{version}.json"));
        let specs: Value = fs::read_to_string(file).unwrap().parse().unwrap();
        let (group, config) = match kind {
            "KubeadmConfigTemplate" => ("bootstrap", "/template/spec"),
            "KubeadmControlPlane" => ("controlplane", "/kubeadmConfigSpec"),
            _ => ("controlplane", "/template/spec/kubeadmConfigSpec"),
        };
        let mut schema = specs[kind].clone();
        let config = config.replace('/', "/properties/");
        *schema.pointer_mut(&config).unwrap() = specs["KubeadmConfig"].clone();
        Self {
            random: fastrand::Rng::with_seed(seed),
            kind,
            api_version: format!("{group}.cluster.x-k8s.io/{version}"),
            schema,
        }
    }

    /// An object without metadata, in which our own checks find nothing wrong.
    pub(super) fn object(&mut self) -> Value {
        let schema = self.schema.clone();
        loop {
            let spec = self.value("spec", &schema);
            if let Some(object) = self.if_sound(spec) {
                return object;
            }
        }
    }

    /// The control plane with one part of its spec added, replaced or removed. `None` if no edit gives a sound one, as
    /// happens when it comes from v1beta1 with something that v1beta2 refuses.
    pub(super) fn edited(&mut self, control_plane: &Value) -> Option<Value> {
        let schema = self.schema.clone();
        for _ in 0..20 {
            let mut spec = control_plane["spec"].clone();
            // Most of the rules are about this section.
            let start: &[&str] = match self.random.u32(..6) {
                0 => &[],
                1 | 2 => &["kubeadmConfigSpec"],
                _ => &["kubeadmConfigSpec", "clusterConfiguration"],
            };
            let mut parent = &mut spec;
            let mut parent_schema = &schema;
            for name in start {
                parent = &mut parent[name];
                parent_schema = &parent_schema["properties"][name];
            }
            self.edit(parent, parent_schema);
            if let Some(object) = self.if_sound(spec)
                && object["spec"] != control_plane["spec"]
            {
                return Some(object);
            }
        }
        None
    }

    fn edit(&mut self, parent: &mut Value, schema: &Value) {
        let properties = schema["properties"].as_object().unwrap();
        let (name, schema) = self.random.choice(properties).unwrap();
        if !parent.is_object() {
            *parent = json!({});
        }
        if schema.get("properties").is_some() && self.random.bool() {
            self.edit(&mut parent[name], schema);
        } else if parent.get(name).is_some() && self.random.bool() {
            parent.as_object_mut().unwrap().remove(name);
        } else {
            parent[name] = self.value(name, schema);
        }
    }

    fn if_sound(&self, mut spec: Value) -> Option<Value> {
        if self.kind == "KubeadmControlPlane" {
            json_patch::merge(&mut spec, &self.what_the_topology_sets());
        }
        let object = json!({"apiVersion": self.api_version, "kind": self.kind, "spec": spec});
        let violations = structure_violations(&object, release().parse().unwrap()).unwrap();
        (violations.is_empty() && webhook_violations(&object).is_empty()).then_some(object)
    }

    /// With the strategy too, which the control plane's webhook would otherwise default.
    fn what_the_topology_sets(&self) -> Value {
        let strategy = json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1}});
        let mut spec = json!({"version": "v1.33.1", "replicas": 3});
        spec["machineTemplate"]["metadata"]["labels"] = json!({"cluster": "shop"});
        let mut reference = json!({"kind": "DevMachineTemplate", "name": "a"});
        if self.api_version.ends_with("v1beta1") {
            reference["apiVersion"] = "infrastructure.cluster.x-k8s.io/v1beta2".into();
            spec["machineTemplate"]["infrastructureRef"] = reference;
            spec["rolloutStrategy"] = strategy;
        } else {
            reference["apiGroup"] = "infrastructure.cluster.x-k8s.io".into();
            spec["machineTemplate"]["spec"]["infrastructureRef"] = reference;
            spec["rollout"]["strategy"] = strategy;
        }
        spec
    }

    fn value(&mut self, name: &str, schema: &Value) -> Value {
        if let Some(value) = self.random.choice(items(&schema["enum"])) {
            return value.clone();
        }
        match text(&schema["type"]) {
            "object" => self.fields(schema).into(),
            "array" => {
                let least = schema["minItems"].as_u64().unwrap_or(0);
                (0..self.random.u64(least..=2))
                    .map(|_| self.value(name, &schema["items"]))
                    .collect()
            }
            "boolean" => self.random.bool().into(),
            "integer" => {
                let least = schema["minimum"].as_i64().unwrap_or(0);
                (least + self.random.i64(0..2) * 40).into()
            }
            "string" => self.text(name, schema).into(),
            _ if name == "divisor" => "1".into(),
            _ => self.random.u32(..2).into(),
        }
    }

    fn fields(&mut self, schema: &Value) -> Map<String, Value> {
        let mut fields = Map::new();
        let Some(properties) = schema["properties"].as_object() else {
            for _ in 0..self.random.usize(..3) {
                let value = self.value("entry", &schema["additionalProperties"]);
                fields.insert(self.word(), value);
            }
            return fields;
        };
        let percent = self.random.choice([10, 30, 60]).unwrap();
        let least = schema["minProperties"].as_u64().unwrap_or(0);
        loop {
            for (name, field) in properties {
                let is_wanted = items(&schema["required"]).contains(&json!(name))
                    || ["spec", "kubeadmConfigSpec", "name"].contains(&name.as_str());
                if is_wanted || self.random.u32(..100) < percent {
                    fields.insert(name.clone(), self.value(name, field));
                }
            }
            if fields.len() as u64 >= least {
                return fields;
            }
        }
    }

    fn text(&mut self, name: &str, schema: &Value) -> String {
        let is_duration = name.to_lowercase().contains("timeout")
            || ["ttl", "retryPeriod", "minHealthyPeriod"].contains(&name);
        let choices: &[&str] = match name {
            _ if is_duration => &["0s", "90s", "20m", "1h0m0.5s"],
            _ if schema["format"] == "date-time" => &["2031-02-03T04:05:06Z"],
            _ if schema["format"] == "byte" => &["YWJj"],
            "token" => &["abcdef.0123456789abcdef"],
            "imageTag" => &COREDNS_TAGS,
            "template" => &["a-{{ .random }}"],
            "partitionType" => &["Linux"],
            "hostPath" => &["/a", "/b"],
            "effect" => &["NoSchedule"],
            "entry" | "value" if schema["minLength"] != 1 => &["", "text"],
            _ => return self.word(),
        };
        self.random.choice(choices).unwrap().to_string()
    }

    fn word(&mut self) -> String {
        (0..5).map(|_| self.random.lowercase()).collect()
    }
}
