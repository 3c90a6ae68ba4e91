//! The workspace's Rust modules, built on demand so that plain `cargo test` needs no earlier step.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
};

/// The path of a built module, named as its file is, less `.wasm`: `module("azure_json")`.
pub fn module(name: &str) -> PathBuf {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    let path = BUILT.get_or_init(build_guests).join(format!("{name}.wasm"));
    assert!(
        path.is_file(),
        "no package in guest-examples/ or tests/guests builds {}",
        path.display()
    );
    path
}

/// Builds every guest and returns the folder that holds them.
fn build_guests() -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .expect("the testkit is two folders deep");
    let root = fs::canonicalize(root).expect("the workspace exists");
    let metadata = cargo(&root, &["metadata", "--no-deps", "--format-version", "1"]);
    let metadata: serde_json::Value =
        serde_json::from_slice(&metadata).expect("cargo metadata prints JSON");
    let text = |value: &serde_json::Value| {
        value
            .as_str()
            .expect("a string in cargo's metadata")
            .to_owned()
    };

    let mut packages = Vec::new();
    for package in metadata["packages"].as_array().expect("a list of packages") {
        let manifest = PathBuf::from(text(&package["manifest_path"]));
        if ["guest-examples", "tests/guests"]
            .iter()
            .any(|folder| manifest.starts_with(root.join(folder)))
        {
            packages.push(format!("--package={}", text(&package["name"])));
        }
    }
    assert!(!packages.is_empty(), "the workspace has no guests");

    let mut arguments = vec!["build", "--profile", "guest", "--target", "wasm32-wasip2"];
    arguments.extend(packages.iter().map(String::as_str));
    cargo(&root, &arguments);
    Path::new(&text(&metadata["target_directory"])).join("wasm32-wasip2/guest")
}

fn cargo(root: &Path, arguments: &[&str]) -> Vec<u8> {
    let output = Command::new(env!("CARGO"))
        .args(arguments)
        .current_dir(root)
        .output()
        .expect("cargo runs");
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success(),
        "cargo {} failed:\n{errors}",
        arguments.join(" ")
    );
    output.stdout
}

/// A small core module that takes memory and time to compile, by the square of `size`. At 4,000 it takes gigabytes.
pub fn costly_to_compile(size: usize) -> Vec<u8> {
    let each = |line: fn(usize) -> String| (0..size).map(line).collect::<String>();
    let set = each(|n| format!("(local.set {} (i32.load (i32.const {n})))", n + 8));
    let branches = each(|n| format!("(loop (br_if 0 (i32.load (i32.const {n}))))"));
    let used = each(|n| format!("(i32.store (i32.const {n}) (local.get {}))", n + 8));
    let (locals, request) = (
        "(local i32)".repeat(size),
        "(param i32 i32 i32 i32 i32 i32 i32 i32) (result i32)",
    );
    let text = format!(
        r#"(module (memory (export "memory") 1)
            (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) unreachable)
            (func (export "describe") (param i32 i32) (result i32) unreachable)
            (func (export "validate") {request} unreachable)
            (func (export "generate") {request} {locals} {set} {branches} {used} i32.const 0))"#
    );
    wat::parse_str(text).expect("valid WAT")
}
