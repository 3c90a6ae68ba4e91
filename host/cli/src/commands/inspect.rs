//! `host inspect`: what a module says about itself.

use std::{path::PathBuf, process::ExitCode};

use capi_hooks::{Settings, VariableDefinition};
use capi_modules::{ConfigMaps, MODULE_SETTING, Wanted};
use capi_sandbox::{Description, Effort, Module};
use serde_json::json;

use crate::{
    flags::{KubeFlags, RegistryFlags, SandboxFlags, pair},
    print::module_page,
};

const EXAMPLES: &str = "\
Examples:
  host inspect azure_json.wasm
  host inspect node_settings.wasm -o markdown > variables.md
  host inspect oci://registry.example.com/patches/azure-json:v1.2.0 -o json
  host inspect configmap://team-a/azure-json-0a1b2c3d4e5f --context management";

/// Show a module's description, variables, interface version and digest
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The module: a .wasm file, configmap://NAMESPACE/NAME or oci://REPOSITORY
    module: String,
    /// Give the module this patch setting, if its description depends on one (repeatable)
    #[arg(long = "setting", value_name = "NAME=VALUE", value_parser = pair::<String>)]
    settings: Vec<(String, String)>,
    /// The output format. Markdown documents every field of the variables, and yaml and json have their whole schemas
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
    /// The folder in which to find the .wasm file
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
    Markdown,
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
            Format::Markdown => module_page::write(module.digest(), &description),
            Format::Yaml => capi_yaml::to_string(&facts),
            Format::Json => format!("{facts:#}\n"),
        };
        crate::print::verbatim(text)?;
        Ok(ExitCode::SUCCESS)
    }

    fn load(&self, settings: &Settings) -> anyhow::Result<Module> {
        if !self.module.contains("://") {
            let folder = self.module_dir.clone().unwrap_or_default();
            return self.sandbox.compile_file(&folder.join(&self.module));
        }
        let cluster = if self.module.starts_with("configmap://") {
            Some(self.kube.client()?)
        } else {
            None
        };
        let config_maps = ConfigMaps::once(Vec::new(), cluster);
        // Starting the sandbox before the store does selects quick compilation, which is enough for one call.
        self.sandbox.sandbox_for(Effort::Quick)?;
        let store = self
            .registries
            .workstation_store(&self.sandbox, ".".into(), config_maps)?;
        Ok(store.get_blocking(Wanted::from_settings(settings, None)?)?)
    }
}

fn summary(module: &Module, description: &Description) -> String {
    let kinds = if description.kinds.is_empty() {
        "all".to_owned()
    } else {
        description.kinds.join(", ")
    };
    let mut lines = vec![
        format!("Name:       {}", description.name),
        format!("Version:    {}", description.version),
        format!("Interface:  {}", module.interface_version()),
        format!("Digest:     {}", module.digest()),
        format!("Size:       {} bytes", module.size()),
        format!("Kinds:      {kinds}"),
    ];
    if description.variables.is_empty() {
        lines.push("Variables:  none".to_owned());
    } else {
        lines.push("Variables:".to_owned());
        lines.extend(description.variables.iter().map(variable));
    }
    // The module wrote this text, and must not be able to forge lines or steer the terminal.
    lines
        .iter()
        .map(|line| line.replace(char::is_control, " ") + "\n")
        .collect()
}

fn variable(definition: &VariableDefinition) -> String {
    let schema = &definition.schema.open_api_v3_schema;
    let value_type = schema["type"].as_str().unwrap_or("any");
    let need = if definition.required {
        "required"
    } else {
        "optional"
    };
    let mut line = format!("  {} ({value_type}, {need}", definition.name);
    if let Some(default) = schema.get("default") {
        line += &format!(", default {default}");
    }
    line += ")";
    if let Some(description) = schema["description"].as_str() {
        line += &format!(": {description}");
    }
    line
}
