//! `host inspect`: what a module says about itself.

use std::{path::PathBuf, process::ExitCode};

use capi_hooks::{Settings, VariableDefinition};
use capi_modules::{ConfigMaps, MODULE_SETTING, Wanted};
use capi_sandbox::{Description, Effort, Module};
use serde_json::json;

use crate::flags::{KubeFlags, RegistryFlags, SandboxFlags, pair};

const EXAMPLES: &str = "\
Examples:
  host inspect azure_json.wasm
  host inspect oci://registry.example.com/patches/azure-json:v1.2.0 -o json
  host inspect configmap://team-a/azure-json-0a1b2c3d4e5f --context management";

/// Show a module's description, variables, interface version and digest
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A .wasm file, configmap://NAMESPACE/NAME or oci://REPOSITORY
    module: String,
    /// A setting of the patch, for a module whose description depends on it (repeatable)
    #[arg(long = "setting", value_name = "NAME=VALUE", value_parser = pair::<String>)]
    settings: Vec<(String, String)>,
    /// Format; yaml and json hold the variables' whole schemas
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
    /// Folder to look for the file in
    #[arg(long, value_name = "DIR", help_heading = "Modules")]
    module_dir: Option<PathBuf>,
    #[command(flatten)]
    registries: RegistryFlags,
    #[command(flatten)]
    sandbox: SandboxFlags,
    #[command(flatten)]
    kube: KubeFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Yaml,
    Json,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let mut settings: Settings = self.settings.iter().cloned().collect();
        settings.insert(MODULE_SETTING.to_owned(), self.module.clone());
        let module = self.load(&settings)?;
        let description = module.describe(&settings)?;
        let facts = json!({
            "name": description.name,
            "version": description.version,
            "interfaceVersion": module.interface_version(),
            "digest": module.digest(),
            "size": module.size(),
            "kinds": description.kinds,
            "variables": description.variables,
        });
        let text = match self.output {
            Format::Text => summary(&module, &description),
            Format::Yaml => capi_yaml::to_string(&facts),
            Format::Json => format!("{facts:#}\n"),
        };
        crate::print::verbatim(text)?;
        Ok(ExitCode::SUCCESS)
    }

    fn load(&self, settings: &Settings) -> anyhow::Result<Module> {
        if !self.module.contains("://") {
            return self.sandbox.compile_file(
                &self
                    .module_dir
                    .clone()
                    .unwrap_or_default()
                    .join(&self.module),
            );
        }
        let cluster = self
            .module
            .starts_with("configmap://")
            .then(|| self.kube.client());
        let config_maps = ConfigMaps::once(Vec::new(), cluster.transpose()?);
        self.sandbox.sandbox_for(Effort::Quick)?;
        let store = self
            .registries
            .workstation_store(&self.sandbox, ".".into(), config_maps)?;
        Ok(store.get_blocking(Wanted::from_settings(settings, None)?)?)
    }
}

fn summary(module: &Module, description: &Description) -> String {
    let Description {
        name,
        version,
        variables,
        kinds,
        ..
    } = description;
    let mut lines = vec![
        format!("Name:       {name}"),
        format!("Version:    {version}"),
        format!("Interface:  {}", module.interface_version()),
        format!("Digest:     {}", module.digest()),
        format!("Size:       {} bytes", module.size()),
        format!(
            "Kinds:      {}",
            if kinds.is_empty() {
                "all".to_owned()
            } else {
                kinds.join(", ")
            }
        ),
        if variables.is_empty() {
            "Variables:  none"
        } else {
            "Variables:"
        }
        .to_owned(),
    ];
    lines.extend(variables.iter().map(variable));
    // The module wrote this text, and must not be able to forge lines or steer the terminal.
    lines
        .iter()
        .map(|line| line.replace(char::is_control, " ") + "\n")
        .collect()
}

fn variable(definition: &VariableDefinition) -> String {
    let schema = &definition.schema.open_api_v3_schema;
    let mut traits = vec![schema["type"].as_str().unwrap_or("any").to_owned()];
    traits.push(
        if definition.required {
            "required"
        } else {
            "optional"
        }
        .to_owned(),
    );
    traits.extend(
        schema
            .get("default")
            .map(|default| format!("default {default}")),
    );
    let about = schema["description"]
        .as_str()
        .map(|text| format!(": {text}"))
        .unwrap_or_default();
    format!("  {} ({}){about}", definition.name, traits.join(", "))
}
