//! `host pack`: a module as a ConfigMap.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::anyhow;
use capi_modules::config_map;
use serde_json::Value;

use crate::{
    flags::{ExtensionNameFlag, OriginFlags, SandboxFlags},
    pin::PinFlag,
};

/// Leaves room for the digest within the 63 characters that every tool accepts in a name.
const LONGEST_NAME: usize = 50;
const EXAMPLES: &str = "\
The ConfigMap goes to stdout, and the patch for the ClusterClass to stderr. If MODULE.sigstore.json \
exists, the ConfigMap includes that signature.

Examples:
  host pack azure_json.wasm -n team-a | kubectl apply --server-side -f -
  host pack azure_json.wasm -n team-a --move --update class.yaml > module.yaml";

/// Print a module as an immutable ConfigMap, and the pinned patch that uses it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The .wasm file to pack
    module: PathBuf,
    /// The namespace of the ConfigMap. Use the ClusterClass's namespace, or one that the server shares with all classes
    #[arg(short, long, default_value = "default", value_parser = |text: &str| label(text, 63))]
    namespace: String,
    /// The name of the patch, which also starts the ConfigMap's name [default: made from the file's name]
    #[arg(long, value_parser = |text: &str| label(text, LONGEST_NAME))]
    name: Option<String>,
    /// Label the ConfigMap so that `clusterctl move` takes it along
    #[arg(long = "move")]
    moves: bool,
    /// The output format of the ConfigMap
    #[arg(short, long, value_enum, default_value = "yaml")]
    output: Format,
    #[command(flatten)]
    origin: OriginFlags,
    #[command(flatten)]
    pin: PinFlag,
    #[command(flatten)]
    extension: ExtensionNameFlag,
    #[command(flatten)]
    sandbox: SandboxFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Yaml,
    Json,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let bytes = self.sandbox.read_file(&self.module)?;
        let name = self
            .name
            .clone()
            .unwrap_or_else(|| name_after(&self.module));
        let bundle = capi_modules::bundle_beside(&self.module).map_err(anyhow::Error::msg)?;
        let mut packed = config_map::pack(
            &bytes,
            bundle.as_deref(),
            &name,
            &self.namespace,
            self.moves,
        )
        .map_err(|error| {
            anyhow!(
                "{} is too large for a ConfigMap: {error}. Use `host push` and a registry",
                self.module.display()
            )
        })?;
        packed.metadata.annotations = self.origin.origin().annotations();
        let module = self.sandbox.compile_as_served(&self.module, &bytes)?;
        let reference = format!(
            "configmap://{}/{}",
            self.namespace,
            packed.metadata.name.as_deref().unwrap_or_default()
        );
        let packed = serde_json::to_value(packed)?;
        let text = match self.output {
            Format::Yaml => capi_yaml::to_string(&packed),
            Format::Json => format!("{packed:#}\n"),
        };
        if self.pin.is_given() {
            self.pin.update(
                &self.module,
                self.name.as_deref(),
                &reference,
                module.digest(),
            )?;
        } else {
            let stanza = stanza(&name, &self.extension, &reference, module.digest());
            anstream::eprint!("# Add this to the ClusterClass's spec.patches:\n{stanza}");
        }
        crate::print::verbatim(text)?;
        Ok(ExitCode::SUCCESS)
    }
}

/// An entry for a ClusterClass's `spec.patches`.
pub(super) fn stanza(
    name: &str,
    extension: &ExtensionNameFlag,
    reference: &str,
    digest: &str,
) -> String {
    let scalar = |text: &str| {
        capi_yaml::to_string(&Value::from(text))
            .trim_end()
            .to_owned()
    };
    let handler = |handler: &str| scalar(&format!("{handler}.{}", extension.extension_name));
    let lines = [
        format!("- name: {}", scalar(name)),
        "  external:".to_owned(),
        format!("    generatePatchesExtension: {}", handler("generate")),
        format!("    validateTopologyExtension: {}", handler("validate")),
        format!("    discoverVariablesExtension: {}", handler("discover")),
        "    settings:".to_owned(),
        format!("      module: {}", scalar(reference)),
        format!(
            "      sha256: {}",
            scalar(digest.trim_start_matches("sha256:"))
        ),
    ];
    lines.join("\n") + "\n"
}

/// A Kubernetes name like the file's: `azure_json.wasm` gives `azure-json`.
pub(super) fn name_after(file: &Path) -> String {
    let stem = file
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .to_ascii_lowercase();
    let words: Vec<_> = stem
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let mut name = if words.is_empty() {
        "module".to_owned()
    } else {
        words.join("-")
    };
    name.truncate(LONGEST_NAME);
    name.trim_end_matches('-').to_owned()
}

fn label(text: &str, longest: usize) -> Result<String, String> {
    let is_plain = text
        .chars()
        .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    if is_plain && (1..=longest).contains(&text.len()) && text.trim_matches('-') == text {
        return Ok(text.to_owned());
    }
    Err(format!(
        "write up to {longest} lower-case letters and digits, with hyphens between them"
    ))
}
