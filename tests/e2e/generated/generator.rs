//! Makes a class, its templates and a Cluster from a seed: most valid, the rest nearly so.

use std::sync::LazyLock;

use capi_testkit::{provider_crds, yaml_objects};
use serde_json::{Value, json};

use crate::management::{CLUSTER_API, items, text};

const PROVIDER: &str = "generated.example.com/v1beta2";
const KUBEADM_VERSIONS: [&str; 2] = ["v1beta1", "v1beta2"];
pub(crate) const KUBEADM_PLANE: &str = "KubeadmControlPlane";
/// A case makes some thirty choices, so about a third of all cases have an odd one.
const ODD_PER_THOUSAND: u32 = 18;

static CHOICES: LazyLock<Value> =
    LazyLock::new(|| yaml_objects(include_str!("choices.yaml")).remove(0));

/// Schemaless, so that whatever a patch writes reaches the object.
pub(crate) fn crds() -> Vec<Value> {
    ["Cloud", "Plane", "Metal", "Herd"]
        .into_iter()
        .flat_map(|kind| provider_crds(PROVIDER, kind, "v1beta2"))
        .collect()
}

/// In the order in which they are applied; the class and the Cluster are last.
pub(crate) fn generate(seed: u64, namespace: &str) -> Vec<Value> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut generator = Generator {
        plane: random.choice(["Plane", "Plane", KUBEADM_PLANE]).unwrap(),
        kubeadm_version: random.choice(KUBEADM_VERSIONS).unwrap(),
        random,
        variables: Vec::new(),
    };
    for _ in 0..generator.random.usize(1..=3) {
        let shape = generator.shape(2);
        generator.variables.push(shape);
    }
    let mut objects = ["Cloud", generator.plane, "Metal", "Herd", "KubeadmConfig"]
        .map(|kind| generator.template(kind))
        .to_vec();
    objects.extend([generator.class(), generator.cluster()]);
    objects
        .iter_mut()
        .for_each(|object| object["metadata"]["namespace"] = namespace.into());
    objects
}

#[derive(Clone)]
enum Shape {
    Scalar(&'static Value),
    List(Box<Shape>),
    Map(Box<Shape>),
    /// The fields `a`, which is required, and `b`.
    Record(Box<[Shape; 2]>),
}

struct Generator {
    random: fastrand::Rng,
    /// Named `v0`, `v1` and so on.
    variables: Vec<Shape>,
    /// The control plane's kind.
    plane: &'static str,
    /// The version by which the class refers to kubeadm's templates.
    kubeadm_version: &'static str,
}

impl Generator {
    fn chance(&mut self, percent: u32) -> bool {
        self.random.u32(..100) < percent
    }

    fn is_odd(&mut self) -> bool {
        self.random.u32(..1000) < ODD_PER_THOUSAND
    }

    fn choose(&mut self, choices: &Value) -> Value {
        let list = if self.is_odd() { "odd" } else { "good" };
        let choice = self
            .random
            .choice(items(&choices[list]))
            .unwrap()
            .to_string();
        let variable = format!("v{}", self.random.usize(..self.variables.len()));
        choice
            .replace("$SPEC", "/spec/template/spec")
            .replace("$VAR", &variable)
            .parse()
            .unwrap()
    }

    fn vary(&mut self, mut part: Value, tables: &[&Value]) -> Value {
        for choices in tables {
            for _ in 0..self.random.usize(..=2) {
                json_patch::merge(&mut part, &self.choose(choices));
            }
        }
        part
    }

    fn api_version(kind: &str, kubeadm_version: &str) -> String {
        match kind {
            "KubeadmConfig" => format!("bootstrap.cluster.x-k8s.io/{kubeadm_version}"),
            KUBEADM_PLANE => format!("controlplane.cluster.x-k8s.io/{kubeadm_version}"),
            _ => PROVIDER.to_owned(),
        }
    }

    fn reference(&self, kind: &str) -> Value {
        let api_version = Self::api_version(kind, self.kubeadm_version);
        json!({"templateRef": {"apiVersion": api_version, "kind": format!("{kind}Template"), "name": kind.to_lowercase()}})
    }

    fn template(&mut self, kind: &str) -> Value {
        // Halfway through a move, a template is written in one version and the class refers to the other.
        let mut version = self.kubeadm_version;
        if self.chance(30) {
            version = self.random.choice(KUBEADM_VERSIONS).unwrap();
        }
        let configs = &CHOICES["kubeadm"][version]["configs"];
        let config = self.vary(json!({"preKubeadmCommands": ["sync"]}), &[configs, configs]);
        let inner = match kind {
            "KubeadmConfig" => json!({"spec": config}),
            // The pause keeps its own controller from making Machines, and from writing its status.
            KUBEADM_PLANE => json!({
                "metadata": {"annotations": {"cluster.x-k8s.io/paused": ""}},
                "spec": {"kubeadmConfigSpec": config},
            }),
            _ => json!({"spec": CHOICES["spec"]}),
        };
        json!({
            "apiVersion": Self::api_version(kind, version), "kind": format!("{kind}Template"),
            "metadata": {"name": kind.to_lowercase()}, "spec": {"template": inner},
        })
    }

    fn shape(&mut self, depth: u32) -> Shape {
        match if depth == 0 { 9 } else { self.random.u32(..10) } {
            0 => Shape::List(Box::new(self.shape(depth - 1))),
            1 => Shape::Map(Box::new(self.shape(depth - 1))),
            2 | 3 => Shape::Record(Box::new([self.shape(depth - 1), self.shape(depth - 1)])),
            _ => Shape::Scalar(self.random.choice(items(&CHOICES["scalars"])).unwrap()),
        }
    }

    fn schema(&mut self, shape: &Shape) -> Value {
        let mut schema = match shape {
            Shape::Scalar(scalar) => scalar["schema"].clone(),
            Shape::List(entry) => {
                json!({"type": "array", "maxItems": 2, "items": self.schema(entry)})
            }
            Shape::Map(entry) => {
                json!({"type": "object", "maxProperties": 9, "additionalProperties": self.schema(entry)})
            }
            Shape::Record(fields) => {
                let [a, b] = fields.each_ref().map(|field| self.schema(field));
                json!({"type": "object", "required": ["a"], "properties": {"a": a, "b": b}})
            }
        };
        if self.chance(35) {
            schema["default"] = self.value(shape);
        }
        schema
    }

    fn value(&mut self, shape: &Shape) -> Value {
        let count = if self.is_odd() {
            3
        } else {
            self.random.usize(..=2)
        };
        match shape {
            Shape::Scalar(scalar) => self.choose(scalar),
            Shape::List(entry) => (0..count).map(|_| self.value(entry)).collect(),
            Shape::Map(entry) => (0..count)
                .map(|key| (format!("key-{key}"), self.value(entry)))
                .collect(),
            Shape::Record(fields) => {
                let present = ["a", "b", "unknown"]
                    .into_iter()
                    .zip(fields.iter().cycle())
                    .take(count.max(1));
                present
                    .map(|(name, field)| (name, self.value(field)))
                    .collect()
            }
        }
    }

    fn values(&mut self, percent: u32) -> Vec<Value> {
        let mut values = Vec::new();
        for (index, shape) in self.variables.clone().iter().enumerate() {
            if self.chance(percent) {
                values.push(json!({"name": format!("v{index}"), "value": self.value(shape)}));
            }
        }
        values
    }

    fn class(&mut self) -> Value {
        let (parts, machines) = (&CHOICES["classParts"], &CHOICES["classMachines"]);
        let mut plane = self.reference(self.plane);
        if self.chance(80) || self.plane == KUBEADM_PLANE {
            plane = self.vary(plane, &[machines]);
            plane["machineInfrastructure"] = self.reference("Metal");
        }
        let [deployment, pool] = ["Metal", "Herd"].map(|kind| {
            json!({"class": "general", "bootstrap": self.reference("KubeadmConfig"), "infrastructure": self.reference(kind)})
        });
        let shapes = self.variables.clone();
        let variable = |(index, shape)| json!({"name": format!("v{index}"), "required": self.chance(30), "schema": {"openAPIV3Schema": self.schema(shape)}});
        let variables: Value = shapes.iter().enumerate().map(variable).collect();
        let patches: Value = (0..self.random.usize(1..=3))
            .map(|index| self.patch(index))
            .collect();
        json!({
            "apiVersion": CLUSTER_API, "kind": "ClusterClass", "metadata": {"name": "class"},
            "spec": {
                "infrastructure": self.reference("Cloud"),
                "controlPlane": self.vary(plane, &[parts]),
                "workers": {"machineDeployments": [self.vary(deployment, &[parts, machines])], "machinePools": [pool]},
                "variables": variables,
                "patches": patches,
            },
        })
    }

    fn patch(&mut self, index: usize) -> Value {
        let workers = json!({"names": [self.random.choice(["general", "*", "gen*"])]});
        let (kind, resources) = match self.random.u32(..5) {
            0 => ("Cloud", json!({"infrastructureCluster": true})),
            1 => (self.plane, json!({"controlPlane": true})),
            2 => ("Metal", json!({"machineDeploymentClass": workers})),
            3 => ("Herd", json!({"machinePoolClass": workers})),
            _ => (
                "KubeadmConfig",
                json!({"machineDeploymentClass": workers, "machinePoolClass": workers}),
            ),
        };
        let choices = if kind.starts_with("Kubeadm") {
            &CHOICES["kubeadm"][self.kubeadm_version]["operations"]
        } else {
            &CHOICES["operations"]
        };
        let operation = |_| {
            let mut operation = self.choose(choices);
            if kind == KUBEADM_PLANE {
                let path = text(&operation["path"]);
                operation["path"] = path
                    .replace("/template/spec", "/template/spec/kubeadmConfigSpec")
                    .into();
            }
            let fields = operation.as_object_mut().unwrap();
            if fields.len() == 2 && fields["op"] != "remove" {
                fields.extend(
                    self.choose(&CHOICES["sources"])
                        .as_object()
                        .unwrap()
                        .clone(),
                );
            }
            operation
        };
        let operations: Value = (0..=index.min(1) + 1).map(operation).collect();
        let template = &self.reference(kind)["templateRef"];
        let selector = json!({"apiVersion": template["apiVersion"], "kind": template["kind"], "matchResources": resources});
        let mut patch = json!({"name": format!("p{index}"), "definitions": [{"selector": selector, "jsonPatches": operations}]});
        if self.chance(30) {
            patch["enabledIf"] = self.choose(&CHOICES["conditions"]);
        }
        patch
    }

    fn cluster(&mut self) -> Value {
        let (version, mut topology) = match self.chance(25) {
            true => ("v1beta1", json!({"class": "class"})),
            false => ("v1beta2", json!({"classRef": {"name": "class"}})),
        };
        let choices = &CHOICES[version];
        topology["version"] = "v1.33.1".into();
        let set = |target: &mut Value, path: &[&str], value: Value| {
            if value != json!([]) && value != json!({}) {
                *path.iter().fold(target, |target, key| &mut target[*key]) = value;
            }
        };
        set(&mut topology, &["variables"], self.values(90).into());
        set(
            &mut topology,
            &["controlPlane"],
            self.vary(json!({}), &[&choices["part"]]),
        );
        let deployments = [&choices["part"], &choices["deployment"]];
        for (list, most, tables) in [
            ("machineDeployments", 2, &deployments[..]),
            ("machinePools", 1, &[]),
        ] {
            let count = self.random.usize(..=most);
            let worker = |index| {
                let mut worker = json!({"class": "general", "name": format!("w{index}")});
                set(
                    &mut worker,
                    &["variables", "overrides"],
                    self.values(25).into(),
                );
                self.vary(worker, tables)
            };
            set(
                &mut topology,
                &["workers", list],
                (0..count).map(worker).collect(),
            );
        }
        json!({
            "apiVersion": format!("cluster.x-k8s.io/{version}"), "kind": "Cluster", "metadata": {"name": "shop"},
            "spec": self.vary(json!({"topology": topology}), &[&choices["spec"]]),
        })
    }
}
