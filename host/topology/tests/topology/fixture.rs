//! `fixture.yaml`, ways to edit it, and ways to run it.

use std::sync::{Arc, Mutex};

use capi_hooks::{
    Answer, Call, Extensions, Failure, Fuel, LifecycleHook, LifecycleRequest, LifecycleResponse,
    Patch, PatchType, Provenance, Settings, TopologyRequest, VariableDefinition,
};
use capi_topology::{
    Blueprint, Circumstances, Class, Cluster, Controller, Current, Desired, Diagnostics,
    FieldComparer, Forecast, Group, Missing, ObjectSet, Options, Part, Plan, Planner, Release,
    Slot, Topology, WorkerKind, class_of, json,
};
use serde_json::{Value, json};

pub(crate) fn yaml(text: &str) -> Value {
    capi_yaml::value(text).unwrap()
}

pub(crate) fn deployment(name: &str) -> Group {
    Group::Worker(WorkerKind::Deployment, name.into())
}

pub(crate) fn pool() -> Group {
    Group::Worker(WorkerKind::Pool, "batch".into())
}

/// The selector for a template of the fixture, by that template's name.
fn selector(template: &str) -> Value {
    let (group, kind, resources) = match template {
        "cloud" => (
            "infra.example.com",
            "CloudClusterTemplate",
            "{infrastructureCluster: true}",
        ),
        "plane" => (
            "controlplane.cluster.x-k8s.io",
            "KubeadmControlPlaneTemplate",
            "{controlPlane: true}",
        ),
        "machines" => (
            "infra.example.com",
            "CloudMachineTemplate",
            "{controlPlane: true, machineDeploymentClass: {names: ['*']}}",
        ),
        "boot" => (
            "bootstrap.cluster.x-k8s.io",
            "KubeadmConfigTemplate",
            "{machineDeploymentClass: {names: ['*']}, machinePoolClass: {names: [spot]}}",
        ),
        other => panic!("no selector for {other}"),
    };
    json!({"apiVersion": format!("{group}/v1beta2"), "kind": kind, "matchResources": yaml(resources)})
}

type Generate = dyn Fn(&TopologyRequest) -> Result<Vec<Patch>, Failure> + Send + Sync;

/// Stands for another Runtime Extension, and keeps the requests that it gets.
#[derive(Default)]
pub(crate) struct Extension {
    pub(crate) fuel: Fuel,
    pub(crate) variables: Vec<VariableDefinition>,
    pub(crate) generate: Option<Box<Generate>>,
    pub(crate) objection: Option<&'static str>,
    /// The answer to GenerateUpgradePlan, for the versions of the control plane and the oldest worker.
    pub(crate) upgrade_plan: Option<fn(&str, &str) -> Value>,
    pub(crate) requests: Mutex<Vec<TopologyRequest>>,
}

impl Extension {
    /// Answers with this patch for the infrastructure cluster.
    pub(crate) fn answering(
        patch_type: PatchType,
        patch: impl Fn() -> Value + Send + Sync + 'static,
    ) -> Self {
        let generate = move |request: &TopologyRequest| {
            Ok(vec![Patch {
                uid: request.items[0].uid.clone(),
                patch_type,
                patch: patch().to_string().into(),
            }])
        };
        Self {
            generate: Some(Box::new(generate)),
            ..Self::default()
        }
    }
}

impl Extensions for Extension {
    fn discover_variables(
        &self,
        _: &Call<'_>,
        _: &Settings,
    ) -> Result<(Vec<VariableDefinition>, Fuel), Failure> {
        Ok((self.variables.clone(), 0))
    }

    fn generate_patches(
        &self,
        call: &Call<'_>,
        request: &TopologyRequest,
    ) -> Result<Answer, Failure> {
        self.requests.lock().unwrap().push(request.clone());
        let patches = self
            .generate
            .as_ref()
            .map_or(Ok(Vec::new()), |generate| generate(request))?;
        Ok(Answer {
            patches,
            provenance: Provenance::Extension {
                handler: call.handler.into(),
            },
            fuel: self.fuel,
        })
    }

    fn validate_topology(&self, _: &Call<'_>, request: &TopologyRequest) -> Result<Fuel, Failure> {
        self.requests.lock().unwrap().push(request.clone());
        self.objection
            .map_or(Ok(0), |objection| Err(Failure::new(objection)))
    }

    fn call_lifecycle(
        &self,
        _: LifecycleHook,
        _: &str,
        request: &LifecycleRequest,
    ) -> Result<LifecycleResponse, Failure> {
        let [plane, workers] = ["ControlPlane", "Workers"]
            .map(|of| &request.versions[&*format!("from{of}KubernetesVersion")]);
        Ok(
            serde_json::from_value(self.upgrade_plan.ok_or(Failure::new("it is down"))?(
                plane, workers,
            ))
            .unwrap(),
        )
    }
}

#[derive(Clone)]
pub(crate) struct Fixture {
    pub(crate) objects: Vec<Value>,
    pub(crate) options: Options,
    pub(crate) extension: Arc<Extension>,
}

impl Fixture {
    pub(crate) fn new() -> Self {
        let objects = capi_yaml::documents(include_str!("fixture.yaml"))
            .unwrap()
            .into_iter()
            .map(|document| document.value);
        Self {
            objects: objects.collect(),
            options: Options::new(Release::V1_13),
            extension: Arc::default(),
        }
    }

    pub(crate) fn object(&mut self, name: &str) -> &mut Value {
        self.objects
            .iter_mut()
            .find(|object| object["metadata"]["name"] == name)
            .unwrap_or_else(|| panic!("no object {name}"))
    }

    /// Merges YAML into the object of that name, at a pointer that exists. `null` removes.
    pub(crate) fn with(mut self, name: &str, pointer: &str, merge: &str) -> Self {
        json_patch::merge(
            self.object(name)
                .pointer_mut(pointer)
                .unwrap_or_else(|| panic!("{name} has no {pointer}")),
            &yaml(merge),
        );
        self
    }

    pub(crate) fn with_topology(self, merge: &str) -> Self {
        self.with("shop", "/spec/topology", merge)
    }

    /// Edits the Cluster's first deployment.
    pub(crate) fn with_web(self, merge: &str) -> Self {
        self.with("shop", "/spec/topology/workers/machineDeployments/0", merge)
    }

    pub(crate) fn with_object(mut self, object: Value) -> Self {
        self.objects.push(object);
        self
    }

    fn append(mut self, name: &str, path: &[&str], entry: Value) -> Self {
        let object = self.object(name);
        let mut list = path
            .iter()
            .fold(&*object, |value, key| &value[key])
            .as_array()
            .cloned()
            .unwrap_or_default();
        list.push(entry);
        json::set(object, path, list);
        self
    }

    /// Adds an inline patch, named `p0`, `p1` and so on.
    pub(crate) fn with_patch(mut self, template: &str, operations: &str) -> Self {
        let name = format!(
            "p{}",
            self.object("class")["spec"]["patches"]
                .as_array()
                .map_or(0, Vec::len)
        );
        let patch = json!({"name": name, "definitions": [{"selector": selector(template), "jsonPatches": yaml(operations)}]});
        self.append("class", &["spec", "patches"], patch)
    }

    /// Adds a patch that sets `x` in a template's spec from a Go template.
    pub(crate) fn with_template_patch(self, template: &str, source: &str) -> Self {
        self.with_patch(
            template,
            &json!([{"op": "add", "path": "/spec/template/spec/x", "valueFrom": {"template": source}}]).to_string(),
        )
    }

    pub(crate) fn with_extension(mut self, extension: Extension) -> Self {
        self.extension = Arc::new(extension);
        let external = "{generatePatchesExtension: g.other, validateTopologyExtension: v.other, discoverVariablesExtension: d.other}";
        self.append(
            "class",
            &["spec", "patches"],
            json!({"name": "outside", "external": yaml(external)}),
        )
    }

    pub(crate) fn with_variable(self, name: &str, schema: &str) -> Self {
        self.append(
            "class",
            &["spec", "variables"],
            json!({"name": name, "required": false, "schema": {"openAPIV3Schema": yaml(schema)}}),
        )
    }

    pub(crate) fn with_value(self, name: &str, value: &str) -> Self {
        self.append(
            "shop",
            &["spec", "topology", "variables"],
            json!({"name": name, "value": yaml(value)}),
        )
    }

    /// The same, once its topology exists and has settled.
    pub(crate) fn settled(mut self) -> Self {
        let desired = self.render();
        self.objects.retain(|object| object["kind"] != "Cluster");
        for (slot, object) in &desired.objects {
            self.objects.push(Value::clone(object));
            if *slot == Group::ControlPlane.main() {
                self.objects.last_mut().unwrap()["status"] =
                    json!({"version": object["spec"]["version"]});
            }
        }
        self
    }

    /// The name of the object in a slot.
    pub(crate) fn name(&self, slot: &Slot) -> String {
        self.render().objects[slot]["metadata"]["name"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// Edits the existing object in a slot.
    pub(crate) fn with_current(self, slot: &Slot, merge: &str) -> Self {
        let name = self.name(slot);
        self.with(&name, "", merge)
    }

    pub(crate) fn run<T>(
        &self,
        work: impl FnOnce(Topology<'_>, &Current, &ObjectSet) -> Result<T, Diagnostics>,
    ) -> Result<T, Diagnostics> {
        let mut objects = ObjectSet::default();
        self.objects
            .iter()
            .for_each(|object| objects.insert(Arc::new(object.clone())));
        let cluster = Value::clone(objects.clusters().next().unwrap().1);
        let class = Class::compile(
            objects.find(&class_of(&cluster)).unwrap(),
            &*self.extension,
            &self.options,
        )?;
        let blueprint = Blueprint::assemble(Arc::new(class), &objects)?;
        let cluster = Cluster::admit(cluster, None, blueprint.class())?;
        let current = Current::read(&blueprint, &cluster, &objects, Missing::Fail)?;
        work(
            Topology {
                blueprint: &blueprint,
                cluster: &cluster,
                extensions: &*self.extension,
            },
            &current,
            &objects,
        )
    }

    pub(crate) fn try_render(&self) -> Result<Desired, Diagnostics> {
        self.run(|topology, current, _| topology.desired(current))
    }

    #[track_caller]
    pub(crate) fn render(&self) -> Desired {
        self.try_render()
            .unwrap_or_else(|errors| panic!("{errors}"))
    }

    /// The `spec` of the object in a slot, or of the template inside it.
    #[track_caller]
    pub(crate) fn spec(&self, group: Group, part: Part) -> Value {
        let (slot, desired) = (group.slot(part), self.render());
        let spec = &desired.objects[&slot]["spec"];
        if slot.rotates() {
            &spec["template"]["spec"]
        } else {
            spec
        }
        .clone()
    }

    #[track_caller]
    pub(crate) fn infrastructure(&self) -> Value {
        self.spec(Group::Infrastructure, Part::Main)
    }

    #[track_caller]
    pub(crate) fn assert_refused(&self, phrases: &[&str]) {
        let errors = self.try_render().expect_err("it rendered").to_string();
        assert!(
            phrases.iter().all(|phrase| errors.contains(phrase)),
            "wanted {phrases:?} in: {errors}"
        );
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        let of_class = self
            .run(|topology, _, _| Ok(topology.blueprint.warnings().clone()))
            .unwrap();
        of_class
            .into_iter()
            .chain(self.render().warnings)
            .map(|warning| warning.message)
            .collect()
    }

    pub(crate) fn try_plan(&self) -> Result<Plan, Diagnostics> {
        self.run(|topology, current, objects| {
            Planner::new(
                topology,
                Controller::Host,
                objects,
                &FieldComparer::default(),
            )
            .plan(current, None)
        })
    }

    #[track_caller]
    pub(crate) fn plan(&self) -> Plan {
        self.try_plan().unwrap_or_else(|errors| panic!("{errors}"))
    }

    /// What happens when this settled fixture is edited.
    #[track_caller]
    pub(crate) fn forecast(
        &self,
        controller: Controller,
        edit: impl FnOnce(Self) -> Self,
    ) -> Forecast {
        self.forecast_in(Circumstances::default(), controller, edit)
    }

    #[track_caller]
    pub(crate) fn forecast_in(
        &self,
        circumstances: Circumstances<'_>,
        controller: Controller,
        edit: impl FnOnce(Self) -> Self,
    ) -> Forecast {
        let before = self.render();
        let circumstances = Circumstances {
            previous: Some(&before),
            ..circumstances
        };
        let forecast = edit(self.clone()).run(|topology, current, objects| {
            Planner::new(topology, controller, objects, &FieldComparer::new(&before))
                .forecast(current, &circumstances)
        });
        forecast.unwrap_or_else(|errors| panic!("{errors}"))
    }
}
