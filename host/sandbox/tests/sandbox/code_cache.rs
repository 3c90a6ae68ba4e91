//! Compiled code on disk.

use std::{
    fs::{self, File, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use capi_sandbox::{Effort, Options, Sandbox, digest};

use crate::support::*;

/// Runs a module in a new sandbox, as a new process would, and returns the path of its entry.
fn run(cache: &Path, file: &[u8]) -> PathBuf {
    let sandbox = Sandbox::new(Options {
        cache_dir: Some(cache.to_owned()),
        ..options(patient())
    })
    .unwrap();
    sandbox
        .compile(NAME, file)
        .unwrap()
        .generate(&doing("", 0), None)
        .unwrap();
    let mut entries = fs::read_dir(cache.join("compiled"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    entries
        .find(|path| {
            path.to_string_lossy()
                .contains(&digest(file)["sha256:".len()..])
        })
        .unwrap()
}

/// Compiling again renames a new file over the old one.
fn inode(path: &Path) -> u64 {
    fs::metadata(path).unwrap().ino()
}

#[test]
fn a_second_process_reuses_the_entry_which_only_its_user_can_read() {
    let (cache, file) = (tempfile::tempdir().unwrap(), reactor("", ""));
    let entry = run(cache.path(), &file);
    let first = inode(&entry);
    assert_eq!(inode(&run(cache.path(), &file)), first);
    assert_eq!(fs::metadata(&entry).unwrap().mode() & 0o777, 0o600);
    assert_eq!(
        fs::metadata(entry.parent().unwrap()).unwrap().mode() & 0o777,
        0o700
    );
}

#[test]
fn a_damaged_misplaced_or_exposed_entry_is_replaced_not_run() {
    let (cache, file) = (tempfile::tempdir().unwrap(), reactor("", ""));
    let of_another_module = fs::read(run(cache.path(), &reactor("", "nop"))).unwrap();
    let entry = run(cache.path(), &file);
    let whole = fs::read(&entry).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;

    for (content, mode) in [
        (&[][..], 0o600),
        (&whole[..100], 0o600),
        (&flipped, 0o600),
        (&of_another_module, 0o600),
        (&whole, 0o666),
    ] {
        fs::write(&entry, content).unwrap();
        fs::set_permissions(&entry, Permissions::from_mode(mode)).unwrap();
        let bad = inode(&entry);
        assert_ne!(inode(&run(cache.path(), &file)), bad);
        assert_eq!(fs::read(&entry).unwrap(), whole);
    }
}

#[test]
fn a_cache_that_cannot_be_written_only_costs_time() {
    let not_a_folder = tempfile::NamedTempFile::new().unwrap();
    let removed = tempfile::tempdir().unwrap();
    let sandboxes = [not_a_folder.path(), removed.path()].map(|path| {
        Sandbox::new(Options {
            cache_dir: Some(path.to_owned()),
            ..options(patient())
        })
        .unwrap()
    });
    removed.close().unwrap();
    for sandbox in sandboxes {
        sandbox
            .compile(NAME, &reactor("", ""))
            .unwrap()
            .validate(&doing("", 0), None)
            .unwrap();
    }
}

#[test]
fn a_full_cache_drops_what_was_used_longest_ago_and_no_file_of_anothers() {
    let (cache, file) = (tempfile::tempdir().unwrap(), reactor("", ""));
    let used_again = run(cache.path(), &file);
    File::open(&used_again)
        .unwrap()
        .set_modified(SystemTime::UNIX_EPOCH)
        .unwrap();
    let [foreign, older, newer] =
        [("notes", 1), ("sha256-older", 2), ("sha256-newer", 3)].map(|(name, second)| {
            let path = used_again.with_file_name(name);
            let sparse = File::create(&path).unwrap();
            sparse.set_len(300 << 20).unwrap();
            sparse
                .set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(second))
                .unwrap();
            path
        });
    run(cache.path(), &file);
    run(cache.path(), &reactor("", "nop"));
    assert_eq!(
        [foreign, older, newer, used_again].map(|path| path.exists()),
        [true, false, true, true]
    );
}

#[test]
fn an_edited_module_runs_as_if_compiled_afresh_whatever_functions_were_kept() {
    let cache = tempfile::tempdir().unwrap();
    let fuel = |file: &[u8], cache_dir: Option<&Path>| {
        let options = Options {
            cache_dir: cache_dir.map(Path::to_owned),
            effort: Effort::Quick,
            ..options(patient())
        };
        Sandbox::new(options)
            .unwrap()
            .compile(NAME, file)
            .unwrap()
            .generate(&doing("", 0), None)
            .unwrap()
            .usage
            .fuel
    };
    let functions_after = |file: Vec<u8>| {
        assert_eq!(fuel(&file, Some(cache.path())), fuel(&file, None));
        let mut entries = fs::read_dir(cache.path().join("compiled"))
            .unwrap()
            .map(|entry| entry.unwrap().path());
        entries
            .find(|path| path.to_string_lossy().contains("-functions"))
            .unwrap()
    };

    functions_after(reactor("", ""));
    let entry = functions_after(reactor("", "(drop (i32.const 1))"));
    fs::write(&entry, "damaged").unwrap();
    assert!(
        fs::metadata(functions_after(reactor("", "nop")))
            .unwrap()
            .len()
            > 1000
    );
}

#[test]
fn an_entry_serves_no_other_effort_and_no_other_limits_of_the_compiler() {
    let cache = tempfile::tempdir().unwrap();
    let file = reactor("", "");
    run(cache.path(), &file);
    // Without a compiler, only the cache can give code.
    let is_cached = |change: fn(&mut Options)| {
        let mut options = Options {
            cache_dir: Some(cache.path().to_owned()),
            compiler: cache.path().join("absent"),
            ..options(patient())
        };
        change(&mut options);
        Sandbox::new(options).unwrap().compile(NAME, &file).is_ok()
    };
    assert!(is_cached(|_| ()));
    assert!(!is_cached(|options| options.effort = Effort::Quick));
    assert!(!is_cached(|options| options.limits.compile_bytes /= 2));
    assert!(!is_cached(|options| options.limits.compile_time /= 2));
}
