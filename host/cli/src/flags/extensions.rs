//! Which extension is ours, and how to reach the others.

use std::{fs, path::PathBuf};

use anyhow::Context;
use capi_extension::{RemoteOptions, Remotes, Url};

use super::pair;

const EXTENSIONS: &str = "Extensions";

#[derive(clap::Args)]
pub(crate) struct ExtensionNameFlag {
    /// The name of the ExtensionConfig that runs modules. A class calls it as generate.NAME
    #[arg(long, value_name = "NAME", default_value = "wasm", help_heading = EXTENSIONS)]
    pub(crate) extension_name: String,
}

#[derive(clap::Args)]
pub(crate) struct RemoteFlags {
    /// Call the Runtime Extension NAME at this https:// address (repeatable)
    #[arg(long = "extension", value_name = "NAME=URL", value_parser = extension, help_heading = EXTENSIONS)]
    extensions: Vec<(String, Url)>,
    /// A PEM file of certificates to trust for --extension [default: its ExtensionConfig's, or the system's]
    #[arg(long, value_name = "FILE", requires = "extensions", help_heading = EXTENSIONS)]
    extension_ca: Option<PathBuf>,
    /// A PEM client certificate, for extensions that ask for one
    #[arg(long, value_name = "FILE", requires = "extension_client_key", help_heading = EXTENSIONS)]
    extension_client_cert: Option<PathBuf>,
    /// The PEM private key of --extension-client-cert
    #[arg(long, value_name = "FILE", requires = "extension_client_cert", help_heading = EXTENSIONS)]
    extension_client_key: Option<PathBuf>,
}

impl RemoteFlags {
    /// With a cluster, extensions are found through their ExtensionConfigs.
    pub(crate) fn remotes(&self, cluster: Option<kube::Client>) -> anyhow::Result<Remotes> {
        let read = |path: &PathBuf| {
            fs::read(path).with_context(|| format!("cannot read {}", path.display()))
        };
        let options = RemoteOptions {
            urls: self.extensions.iter().cloned().collect(),
            ca: self.extension_ca.as_ref().map(read).transpose()?,
            identity: self
                .extension_client_cert
                .clone()
                .zip(self.extension_client_key.clone()),
            cluster,
        };
        Ok(Remotes::new(options))
    }
}

fn extension(text: &str) -> Result<(String, Url), String> {
    let (name, url) = pair::<Url>(text)?;
    if name.contains('.') {
        return Err("name the extension alone: the part after the handler's dot".to_owned());
    }
    if url.scheme() != "https" {
        return Err("the address must start with https://".to_owned());
    }
    Ok((name, url))
}
