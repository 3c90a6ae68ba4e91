//! Runs something again whenever its files change.

use std::{
    path::PathBuf,
    thread::sleep,
    time::{Duration, SystemTime},
};

use crate::{
    input::expand,
    print::{DIM, paint},
};

/// Looking at a few files this often costs nothing, and works alike for editors that rename and on network drives.
const INTERVAL: Duration = Duration::from_millis(150);

pub(crate) fn forever(paths: &[PathBuf], run: impl Fn() -> anyhow::Result<()>) -> ! {
    let mut seen = snapshot(paths);
    loop {
        if let Err(error) = run()
            && crate::report(&error) == std::process::ExitCode::SUCCESS
        {
            std::process::exit(0);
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
