//! Finds the programs that tests run, and installs those that are missing.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
    sync::{Mutex, PoisonError},
};

/// A command for a program that `scripts/test-tool` knows. The script is the one place that knows where to look.
pub fn tool(name: &str) -> Command {
    static INSTALLING: Mutex<()> = Mutex::new(());
    let _one_at_a_time = INSTALLING.lock().unwrap_or_else(PoisonError::into_inner);
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scripts/test-tool");
    let output = Command::new(script)
        .arg(name)
        .output()
        .expect("scripts/test-tool runs");
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Command::new(PathBuf::from(
        String::from_utf8_lossy(&output.stdout).trim_end(),
    ))
}

/// This process's `PATH` with such a program's folder in front, for a program under test that looks for it there.
pub fn path_with(name: &str) -> OsString {
    let program = PathBuf::from(tool(name).get_program());
    let mut folders = Vec::from_iter(program.parent().map(Path::to_owned));
    folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    env::join_paths(folders).expect("no folder has a colon")
}
