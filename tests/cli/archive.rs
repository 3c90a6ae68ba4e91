//! The release archive works with nothing but itself.

use std::{fs, os::unix::fs::symlink, process::Command};

use capi_testkit::{Scratch, module};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

#[test]
fn the_archives_first_commands_run_and_every_link_in_it_leads_somewhere() {
    let scratch = Scratch::default();
    scratch.write(
        "modules/azure_json.wasm",
        fs::read(module("azure_json")).unwrap(),
    );
    // Stand-ins that are quick to pack.
    for name in ["host", "clusterctl-wasm"] {
        scratch.write(name, "");
    }
    let succeeds =
        |command: &mut Command| assert!(command.output().unwrap().status.success(), "{command:?}");
    succeeds(
        Command::new(format!("{ROOT}/scripts/archive"))
            .arg(scratch.path())
            .arg("release"),
    );
    succeeds(
        Command::new("tar")
            .args(["-xf", "release.tar.gz"])
            .current_dir(scratch.path()),
    );
    let folder = scratch.path().join("release");
    fs::remove_file(folder.join("host")).unwrap();
    symlink(env!("CARGO_BIN_EXE_host"), folder.join("host")).unwrap();

    let pages = fs::read_dir(folder.join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    for page in pages.chain([folder.join("README.md")]) {
        let text: String = fs::read_to_string(&page)
            .unwrap()
            .split('`')
            .step_by(2)
            .collect();
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next())
        {
            assert!(
                link.starts_with("https:") || page.with_file_name(link).exists(),
                "{}: {link}",
                page.display()
            );
        }
    }
    let readme = fs::read_to_string(folder.join("README.md")).unwrap();
    let commands = readme
        .split("```")
        .nth(1)
        .unwrap()
        .strip_prefix("sh")
        .unwrap();
    succeeds(
        Command::new("sh")
            .args(["-ec", commands])
            .current_dir(&folder)
            .env("CAPI_WASM_CACHE_DIR", scratch.path()),
    );
    assert!(folder.join("my-patch/main.go").exists());
}
