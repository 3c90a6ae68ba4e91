//! Copies of requests, to replay with `run-patch --request`.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
};

use axum::body::Bytes;
use capi_hooks::Settings;
use capi_management::on_thread;
use tempfile::NamedTempFile;

use super::caller::Caller;
use crate::hook::Hook;

/// Keeps the latest request for each Cluster, patch and hook, so the folder does not grow with time.
pub(super) struct Recorder {
    folder: PathBuf,
}

impl Recorder {
    pub(super) fn create(folder: PathBuf) -> io::Result<Self> {
        fs::create_dir_all(&folder)
            .and_then(|()| NamedTempFile::new_in(&folder))
            .map_err(|error| {
                io::Error::other(format!("cannot record in {}: {error}", folder.display()))
            })?;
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
        // It holds nothing but the settings, which the class shows.
        if hook == Hook::DiscoverVariables {
            return;
        }
        let plain = |name: &str| -> String {
            name.chars()
                .take(100)
                .map(|c| {
                    if c.is_ascii_alphanumeric() || c == '.' {
                        c
                    } else {
                        '-'
                    }
                })
                .collect()
        };
        // Requests do not name their patch; its settings tell it from the others.
        let patch = capi_sandbox::digest(serde_json::json!(settings).to_string().as_bytes());
        let patch = &patch[patch.len() - 8..];
        let name = format!(
            "{}_{}_{patch}.{}.json",
            plain(&caller.namespace),
            plain(&caller.name),
            hook.our_handler()
        );
        let folder = self.folder.clone();
        let write = move || {
            // Only the owner may read a temporary file, and renaming it shows nobody half a request.
            let mut file = NamedTempFile::new_in(&folder)?;
            file.write_all(&body)?;
            file.persist(folder.join(name))
                .map(drop)
                .map_err(io::Error::from)
        };
        if let Err(error) = on_thread(write).await.map_err(io::Error::from).flatten() {
            tracing::warn!(%error, "cannot record a request");
        }
    }
}
