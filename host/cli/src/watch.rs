//! Runs something again whenever its files change.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    thread::sleep,
    time::{Duration, SystemTime},
};

use crate::print::{self, DIM, paint};

/// Looking at a few files this often costs nothing, and works alike for editors that rename and on network drives.
const INTERVAL: Duration = Duration::from_millis(150);

/// Ends only when nobody reads the results any more, with the exit code of the last run.
pub(crate) fn forever(paths: &[PathBuf], run: impl Fn() -> anyhow::Result<()>) -> ExitCode {
    let mut seen = snapshot(paths);
    loop {
        let code = match run() {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => print::report_error(&error),
        };
        if print::reader_has_gone() {
            return code;
        }
        anstream::eprintln!("{}", paint(DIM, "\nwatching for changes; Ctrl-C stops\n"));
        let last_run = seen.clone();
        // A build may still be writing, so wait until two snapshots in a row agree.
        loop {
            sleep(INTERVAL);
            let now = snapshot(paths);
            let has_settled = now == seen;
            seen = now;
            if has_settled && seen != last_run {
                break;
            }
        }
    }
}

/// Each file, with its modification time and size if they can be read.
fn snapshot(paths: &[PathBuf]) -> Vec<(PathBuf, Option<(SystemTime, u64)>)> {
    let mut snapshot = Vec::new();
    for file in capi_manifests::files_at(paths) {
        let stamp = time_and_size(&file);
        snapshot.push((file, stamp));
    }
    snapshot
}

fn time_and_size(path: &Path) -> Option<(SystemTime, u64)> {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}
