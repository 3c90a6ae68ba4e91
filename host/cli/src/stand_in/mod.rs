//! Tries one module inside a class's pipeline, and keeps what it was asked and what it answered.

mod lending;

use std::{collections::BTreeSet, path::Path, sync::Arc};

use anyhow::{Context, anyhow};
use capi_extension::Router;
use capi_hooks::{
    Answer, Call, Extensions, Failure, Fuel, Item, LifecycleHook, LifecycleRequest,
    LifecycleResponse, Patch, Settings, TopologyRequest, VariableDefinition,
};
use capi_modules::MODULE_SETTING;
use capi_sandbox::{Module, Outcome, Role};
use capi_topology::{Diagnostic, Operation, Options, apply_patch, json::text};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{flags::ClusterFlags, input::Input, print::Reporter, renderer::Renderer, sharing};

pub(crate) struct StandIn<'a> {
    pub(crate) module: &'a Module,
    pub(crate) file: &'a Path,
    /// The patch to stand in for, where the module's file name does not tell.
    pub(crate) patch: Option<&'a str>,
    pub(crate) settings: &'a [(String, String)],
    pub(crate) only: &'a ClusterFlags,
}

/// One call of `generate`.
pub(crate) struct Run {
    pub(crate) request: TopologyRequest,
    pub(crate) outcome: Outcome<Vec<Patch>>,
}

/// What a run did to one template.
pub(crate) struct Edited {
    pub(crate) uid: String,
    pub(crate) role: String,
    pub(crate) operations: Vec<Operation>,
    pub(crate) before: Value,
    pub(crate) after: Value,
}

impl StandIn<'_> {
    /// Renders the input with the module in place. Runs come in the order of their Clusters.
    ///
    /// If the module asks for a variable of its class, it is lent that variable and the input is rendered again.
    pub(crate) fn run(
        &self,
        input: &mut Input,
        router: Router,
        options: Options,
        reporter: &mut Reporter,
    ) -> anyhow::Result<Vec<Run>> {
        let classes: Vec<Arc<Value>> = input.classes().map(|(_, class)| class.clone()).collect();
        let mut wanted = BTreeSet::new();
        let entries_before = reporter.entry_count();
        loop {
            let (patches, warnings) =
                self.prepare(input, &classes, &wanted, router.extension_name());
            let recorder =
                self.record(input, router.clone(), patches, options.clone(), reporter)?;
            let known = wanted.len();
            for name in recorder.undeclared.into_inner() {
                if classes
                    .iter()
                    .any(|class| sharing::copy(class, &name).is_ok())
                {
                    wanted.insert(name);
                }
            }
            if wanted.len() == known {
                reporter.add(warnings, &[&input.sources]);
                let mut runs = recorder.runs.into_inner();
                runs.sort_by_cached_key(Run::cluster);
                return Ok(runs);
            }
            // What went wrong may be only for want of those variables.
            reporter.truncate(entries_before);
        }
    }

    /// Puts the module into each of the `classes`, and those into the input. Returns the names of the patches that it
    /// stands in for, and a warning for each that is lent some of the `wanted` variables.
    fn prepare(
        &self,
        input: &mut Input,
        classes: &[Arc<Value>],
        wanted: &BTreeSet<String>,
        extension: &str,
    ) -> (Vec<String>, Vec<Diagnostic>) {
        let mut patches = Vec::new();
        let mut warnings = Vec::new();
        for written in classes {
            let mut class = Value::clone(written);
            for position in self.install(&mut class, extension) {
                patches.push(text(&class["spec"]["patches"][position]["name"]).to_owned());
                if let Some(loan) = lending::lend(&mut class, position, wanted, extension) {
                    warnings.push(loan.warning(written, input, extension));
                }
            }
            input.objects.insert(Arc::new(class));
        }
        (patches, warnings)
    }

    fn record(
        &self,
        input: &Input,
        mut router: Router,
        patches: Vec<String>,
        options: Options,
        reporter: &mut Reporter,
    ) -> anyhow::Result<Recorder<'_>> {
        for patch in &patches {
            router.swap(patch, self.module.clone());
        }
        let recorder = Recorder {
            router,
            module: self.module,
            patches,
            runs: Mutex::default(),
            undeclared: Mutex::default(),
        };
        let renderer = Renderer {
            input,
            extensions: &recorder,
            options,
            swapped: self.patch.into_iter().collect(),
            only: self.only,
        };
        // Only the recorded calls are wanted, and not the rendered objects.
        renderer.render(reporter, |_rendered| ())?;
        Ok(recorder)
    }

    /// Returns the positions of the patches that the module stands in for, after adding one if the class has none.
    fn install(&self, class: &mut Value, extension: &str) -> Vec<usize> {
        let Some(Value::Object(spec)) = class.get_mut("spec") else {
            return Vec::new();
        };
        let Value::Array(patches) = spec.entry("patches").or_insert(json!([])) else {
            return Vec::new();
        };
        if self.patch.is_none() && !patches.iter().any(|patch| self.stands_in_for(patch)) {
            let file_name = self.file.file_name().unwrap_or_default().to_string_lossy();
            patches.push(json!({"name": file_name, "external": {
                "generatePatchesExtension": format!("generate.{extension}"),
                "validateTopologyExtension": format!("validate.{extension}"),
                "discoverVariablesExtension": format!("discover.{extension}"),
                "settings": {MODULE_SETTING: file_name},
            }}));
        }
        let mut positions = Vec::new();
        for (position, patch) in patches.iter_mut().enumerate() {
            if !self.stands_in_for(patch) {
                continue;
            }
            for (key, value) in self.settings {
                capi_topology::json::set(patch, &["external", "settings", key], value.as_str());
            }
            positions.push(position);
        }
        positions
    }

    fn stands_in_for(&self, patch: &Value) -> bool {
        stands_in_for(self.file, self.patch, patch)
    }
}

/// Unless the patch is named, `azure_json.wasm` stands in for `azure_json.wasm`, `oci://…/azure-json@…` and
/// `configmap://…/azure-json-HASH`.
pub(crate) fn stands_in_for(file: &Path, name: Option<&str>, patch: &Value) -> bool {
    if let Some(name) = name {
        return patch["name"] == name && patch["external"].is_object();
    }
    let Some(reference) = patch["external"]["settings"][MODULE_SETTING].as_str() else {
        return false;
    };
    let own_name = comparable(&file.file_name().unwrap_or_default().to_string_lossy());
    let without_digest = reference.split('@').next().unwrap_or_default();
    let last_segment = without_digest.rsplit('/').next().unwrap_or_default();
    let without_tag = last_segment.split(':').next().unwrap_or_default();
    if reference.starts_with("configmap://")
        && let Some((without_hash, _)) = without_tag.rsplit_once('-')
        && comparable(without_hash) == own_name
    {
        return true;
    }
    comparable(without_tag) == own_name
}

fn comparable(module_name: &str) -> String {
    module_name
        .trim_end_matches(".wasm")
        .replace('_', "-")
        .to_lowercase()
}

impl Run {
    /// `NAMESPACE/NAME`.
    pub(crate) fn cluster(&self) -> String {
        let cluster = &builtins(&self.request.variables)["cluster"];
        format!("{}/{}", text(&cluster["namespace"]), text(&cluster["name"]))
    }

    /// Applies the answer to the templates of the request.
    pub(crate) fn edits(&self) -> anyhow::Result<Vec<Edited>> {
        let mut edits: Vec<Edited> = Vec::new();
        for patch in &self.outcome.value {
            let index = match edits.iter().position(|edited| edited.uid == patch.uid) {
                Some(index) => index,
                None => {
                    edits.push(self.unedited(&patch.uid)?);
                    edits.len() - 1
                }
            };
            let edited = &mut edits[index];
            let operations = apply_patch(&mut edited.after, patch).map_err(|error| {
                anyhow!("the patch for the {} does not apply: {error}", edited.role)
            })?;
            edited.operations.extend(operations);
        }
        Ok(edits)
    }

    /// A template of the request, before any operation is applied to it.
    fn unedited(&self, uid: &str) -> anyhow::Result<Edited> {
        let item = self.request.items.iter().find(|item| item.uid == uid);
        let item = item.context("a patch names no template")?;
        let before: Value = serde_json::from_str(item.object.get())?;
        Ok(Edited {
            uid: item.uid.clone(),
            role: role(item),
            operations: Vec::new(),
            after: before.clone(),
            before,
        })
    }
}

fn builtins(variables: &[capi_hooks::Variable]) -> Value {
    let builtin = variables.iter().find(|variable| variable.name == "builtin");
    builtin
        .and_then(|builtin| serde_json::from_str(builtin.value.get()).ok())
        .unwrap_or_default()
}

/// Golden cases store these words, so they never change.
fn role(item: &Item) -> String {
    let name = |key: &str| text(&builtins(&item.variables)[key]["topologyName"]).to_owned();
    match capi_sandbox::role(item) {
        Some(Role::InfrastructureCluster) => "infrastructure cluster".into(),
        Some(Role::ControlPlane) => "control plane".into(),
        Some(Role::ControlPlaneMachine) => "control plane machine".into(),
        Some(Role::DeploymentBootstrap) => {
            format!("deployment {} bootstrap", name("machineDeployment"))
        }
        Some(Role::DeploymentInfrastructure) => {
            format!("deployment {} machine", name("machineDeployment"))
        }
        Some(Role::PoolBootstrap) => format!("pool {} bootstrap", name("machinePool")),
        Some(Role::PoolInfrastructure) => format!("pool {} machine", name("machinePool")),
        None => item.holder_reference.field_path.clone(),
    }
}

/// Passes every call on to the router, except that it runs and records the module's own `generate` calls.
struct Recorder<'a> {
    router: Router,
    module: &'a Module,
    patches: Vec<String>,
    runs: Mutex<Vec<Run>>,
    /// The variables that the module asked for and does not declare.
    undeclared: Mutex<BTreeSet<String>>,
}

impl Extensions for Recorder<'_> {
    fn discover_variables(
        &self,
        call: &Call<'_>,
        settings: &Settings,
    ) -> Result<(Vec<VariableDefinition>, Fuel), Failure> {
        self.router.discover_variables(call, settings)
    }

    fn generate_patches(
        &self,
        call: &Call<'_>,
        request: &TopologyRequest,
    ) -> Result<Answer, Failure> {
        if !self.patches.iter().any(|patch| patch == call.patch) {
            return self.router.generate_patches(call, request);
        }
        let result = self.module.generate(request, None);
        let log = match &result {
            Ok(outcome) => &outcome.log,
            Err(error) => &error.log,
        };
        let undeclared = sharing::undeclared_in(log).map(str::to_owned);
        self.undeclared.lock().extend(undeclared);
        let outcome = result?;
        let answer = self.module.answer(outcome.clone());
        self.runs.lock().push(Run {
            request: request.clone(),
            outcome,
        });
        Ok(answer)
    }

    fn validate_topology(
        &self,
        call: &Call<'_>,
        request: &TopologyRequest,
    ) -> Result<Fuel, Failure> {
        self.router.validate_topology(call, request)
    }

    fn call_lifecycle(
        &self,
        hook: LifecycleHook,
        handler: &str,
        request: &LifecycleRequest,
    ) -> Result<LifecycleResponse, Failure> {
        self.router.call_lifecycle(hook, handler, request)
    }
}
