//! Temporary folders that are removed even if a signal ends the program.

use std::{
    collections::BTreeSet,
    fs, io, mem,
    path::{Path, PathBuf},
    ptr,
    sync::LazyLock,
    thread,
};

use anyhow::{Context, bail};
use parking_lot::{Mutex, RwLock};
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM},
    iterator::Signals,
    low_level::emulate_default_handler,
};
use tempfile::TempDir;

static FOLDERS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
/// Whoever writes to a folder shares this lock. A signal takes it for good, so nothing is written after the removal.
static WRITING: RwLock<()> = RwLock::new(());
static REMOVER: LazyLock<io::Result<()>> = LazyLock::new(remove_on_signal);

pub(crate) struct Scratch {
    path: PathBuf,
}

impl Scratch {
    pub(crate) fn new() -> anyhow::Result<Self> {
        if let Err(error) = &*REMOVER {
            bail!("cannot handle signals: {error}");
        }
        let _writing = WRITING.read();
        let folder =
            TempDir::with_prefix("capi-wasm-").context("cannot make a temporary folder")?;
        let path = fs::canonicalize(folder.keep())?;
        FOLDERS.lock().insert(path.clone());
        Ok(Self { path })
    }

    /// It is canonical.
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Runs what writes to the folder.
    pub(crate) fn fill<T>(&self, write: impl FnOnce() -> T) -> T {
        let _writing = WRITING.read();
        write()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _writing = WRITING.read();
        remove(&self.path);
        FOLDERS.lock().remove(&self.path);
    }
}

/// A folder that cannot be removed is no reason to withhold a result.
fn remove(folder: &Path) {
    let _ = fs::remove_dir_all(folder);
}

fn remove_on_signal() -> io::Result<()> {
    let fatal = [SIGHUP, SIGINT, SIGTERM].into_iter();
    let mut signals = Signals::new(fatal.filter(|signal| !is_ignored(*signal)))?;
    thread::Builder::new().spawn(move || {
        if let Some(signal) = signals.forever().next() {
            let _for_good = WRITING.write();
            for folder in FOLDERS.lock().iter() {
                remove(folder);
            }
            // The parent must see that the signal ended the program, or a shell's loop would go on.
            let _ = emulate_default_handler(signal);
        }
    })?;
    Ok(())
}

/// A signal that `nohup` or a shell has turned off must stay off.
#[expect(unsafe_code, reason = "no safe call tells how a signal is handled")]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and without a new action the call only writes to `current`.
    unsafe {
        let mut current: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &raw mut current);
        current.sa_sigaction == libc::SIG_IGN
    }
}
