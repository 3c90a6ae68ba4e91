//! Copies of requests, to replay with `run-patch --request`.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use axum::body::Bytes;
use capi_hooks::{Settings, TOKEN_SETTING};
use capi_management::on_thread;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::caller::Caller;
use crate::hook::Hook;

/// Two names of this length and the rest of a file name stay within the 255 bytes that file systems allow.
const MAX_NAME_CHARACTERS: usize = 100;
/// Enough of a digest to tell the patches of one class apart.
const PATCH_DIGITS: usize = 8;

/// Keeps the latest request for each Cluster, patch and hook, so the folder does not grow with time.
pub(super) struct Recorder {
    folder: PathBuf,
}

impl Recorder {
    pub(super) fn create(folder: PathBuf) -> io::Result<Self> {
        if let Err(error) = check_writable(&folder) {
            let message = format!("cannot record in {}: {error}", folder.display());
            return Err(io::Error::other(message));
        }
        Ok(Self { folder })
    }

    /// A failure to record does not fail the call.
    pub(super) async fn record(
        &self,
        hook: Hook,
        caller: &Caller,
        settings: &Settings,
        body: Bytes,
    ) {
        // This request holds nothing but the settings, which the class shows already.
        if hook == Hook::DiscoverVariables {
            return;
        }
        let name = file_name(hook, caller, settings);
        let folder = self.folder.clone();
        let written = match on_thread(move || write(&folder, &name, &body)).await {
            Ok(written) => written,
            Err(error) => Err(error.into()),
        };
        if let Err(error) = written {
            tracing::warn!(%error, "cannot record a request");
        }
    }
}

fn check_writable(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    NamedTempFile::new_in(folder)?;
    Ok(())
}

fn file_name(hook: Hook, caller: &Caller, settings: &Settings) -> String {
    let namespace = safe_in_file_name(&caller.namespace);
    let cluster = safe_in_file_name(&caller.name);
    // A request does not name its patch, so the digest of its settings stands for it.
    let digest = capi_sandbox::digest(serde_json::json!(settings).to_string().as_bytes());
    let patch = &digest[digest.len() - PATCH_DIGITS..];
    format!("{namespace}_{cluster}_{patch}.{}.json", hook.our_handler())
}

fn safe_in_file_name(name: &str) -> String {
    let shortened: String = name.chars().take(MAX_NAME_CHARACTERS).collect();
    shortened.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-")
}

fn write(folder: &Path, name: &str, body: &[u8]) -> io::Result<()> {
    let mut request: Value = serde_json::from_slice(body)?;
    let had_token =
        capi_topology::json::remove(&mut request, &["settings", TOKEN_SETTING]).is_some();
    // Only the owner may read a temporary file. It is renamed once it is whole, so nobody sees half a request.
    let mut file = NamedTempFile::new_in(folder)?;
    if had_token {
        file.write_all(request.to_string().as_bytes())?;
    } else {
        file.write_all(body)?;
    }
    file.persist(folder.join(name))?;
    Ok(())
}
