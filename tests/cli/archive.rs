//! The release archive works with nothing but itself.

use std::{fs, os::unix::fs::symlink, path::Path, process::Command};

use capi_testkit::{Scratch, module, succeed};

use crate::session::assert_has;

const HOST: &str = env!("CARGO_BIN_EXE_host");
const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

#[test]
fn the_archives_first_commands_run_and_every_link_in_it_leads_somewhere() {
    let scratch = Scratch::default();
    let cache = Path::new(HOST).with_file_name("test-home/cache");
    scratch.write(
        "modules/azure_json.wasm",
        fs::read(module("azure_json")).unwrap(),
    );
    succeed(
        Command::new(format!("{ROOT}/scripts/release-modules"))
            .env("CAPI_WASM_CACHE_DIR", &cache)
            .arg(HOST)
            .arg(scratch.path().join("modules"))
            .arg(module("node_settings")),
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
    symlink(HOST, folder.join("host")).unwrap();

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
    // These are all that the commands may use, so there is no compiler.
    let tools = scratch.path().join("tools");
    fs::create_dir(&tools).unwrap();
    for tool in ["cat", "cp", "mkdir", "sed"] {
        let path = succeed(Command::new("sh").args(["-c", &format!("command -v {tool}")]));
        symlink(path.trim(), tools.join(tool)).unwrap();
    }
    let mut output = String::new();
    for block in readme.split("```").skip(1).step_by(2) {
        output = succeed(
            Command::new("/bin/sh")
                .args(["-ec", block.strip_prefix("sh").unwrap()])
                .current_dir(&folder)
                .env("PATH", &tools)
                .env("CAPI_WASM_CACHE_DIR", &cache),
        );
    }
    assert!(folder.join("my-patch/main.go").exists());
    assert_has(
        &output,
        &[
            "8 of 8 machines replaced",
            "after: node-settings 0.",
            "/etc/containerd/certs.d/docker.io/hosts.toml",
        ],
    );
}
