//! `host push`: a module to an OCI registry.

use std::{path::PathBuf, process::ExitCode};

use anyhow::anyhow;

use super::pack::{name_after, stanza};
use crate::{
    flags::{ExtensionNameFlag, OriginFlags, RegistryFlags, SandboxFlags},
    pin::PinFlag,
};

const EXAMPLES: &str = "\
Credentials come from Docker's config.json, in $DOCKER_CONFIG or ~/.docker, as `docker login` saves them.

Examples:
  host push azure_json.wasm oci://registry.example.com/patches/azure-json:v1.2.0
  host push azure_json.wasm localhost:5000/azure-json > patch.yaml";

/// Upload a module to an OCI registry, and print the pinned patch that uses it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The .wasm file to upload
    module: PathBuf,
    /// Where to upload it, as oci://REGISTRY/REPOSITORY[:TAG]. Without a tag, "latest" is used
    repository: String,
    /// The name of the patch [default: made from the file's name]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    origin: OriginFlags,
    #[command(flatten)]
    pin: PinFlag,
    #[command(flatten)]
    extension: ExtensionNameFlag,
    #[command(flatten)]
    registries: RegistryFlags,
    #[command(flatten)]
    sandbox: SandboxFlags,
}

impl Args {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let bytes = self.sandbox.read_file(&self.module)?;
        let module = self.sandbox.compile_as_served(&self.module, &bytes)?;
        let registries = self.registries.registries()?;
        let origin = self.origin.origin();
        let pushed = capi_management::wait(registries.push(&self.repository, bytes, &origin));
        let reference =
            pushed.map_err(|why| anyhow!("cannot push to {}: {why}", self.repository))?;
        if self.pin.is_given() {
            self.pin.update(
                &self.module,
                self.name.as_deref(),
                &reference,
                module.digest(),
            )?;
            return Ok(ExitCode::SUCCESS);
        }
        let name = self
            .name
            .clone()
            .unwrap_or_else(|| name_after(&self.module));
        anstream::eprintln!("# Pushed. Add this to the ClusterClass's spec.patches:");
        crate::print::verbatim(stanza(&name, &self.extension, &reference, module.digest()))?;
        Ok(ExitCode::SUCCESS)
    }
}
