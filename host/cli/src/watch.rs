//! Runs something again whenever its files change.

use std::{
    path::PathBuf,
    process::ExitCode,
    thread::sleep,
    time::{Duration, SystemTime},
};

use crate::{
    input::expand,
    print::{self, DIM, paint},
};

/// Looking at a few files this often costs nothing, and works alike for editors that rename and on network drives.
const INTERVAL: Duration = Duration::from_millis(150);

/// Ends only when nobody reads the results any more, with the exit code of the last run.
pub(crate) fn forever(paths: &[PathBuf], run: impl Fn() -> anyhow::Result<()>) -> ExitCode {
    let mut seen = snapshot(paths);
    loop {
        let code = match run() {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => crate::report(&error),
        };
        if print::reader_has_gone() {
            return code;
        }
        anstream::eprintln!("{}", paint(DIM, "\nwatching for changes; Ctrl-C stops\n"));
        let last_run = seen.clone();
        // A build may still be writing, so wait until two looks agree.
        loop {
            sleep(INTERVAL);
            let now = snapshot(paths);
            if std::mem::replace(&mut seen, now) == seen && seen != last_run {
                break;
            }
        }
    }
}

fn snapshot(paths: &[PathBuf]) -> Vec<(PathBuf, Option<(SystemTime, u64)>)> {
    let stamp = |path: &PathBuf| {
        path.metadata()
            .and_then(|metadata| Ok((metadata.modified()?, metadata.len())))
            .ok()
    };
    expand(paths, true)
        .unwrap_or_default()
        .0
        .into_iter()
        .map(|found| (found.path.clone(), stamp(&found.path)))
        .collect()
}
