//! Holds the reading of manifests against Flux's and clusterctl's own Go packages.
//!
//! The tests compare with what `reference/` once printed. `make test-gitops` builds that program, which takes minutes, and
//! sets `GITOPS_REFERENCE`. They then check the recordings against it, or rewrite them with `UPDATE=1`, and also try
//! thousands of generated templates.

use std::{
    collections::BTreeMap,
    env, fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use capi_manifests::{FluxEntry, Rules, Side, Variables};
use capi_testkit::{Scratch, path_with};
use capi_topology::{
    Key, Release,
    json::{items, text},
};
use serde_json::{Value, json};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../tests/gitops")
        .join(name)
}

fn read_json(name: &str) -> Value {
    serde_json::from_slice(&fs::read(fixture(name)).unwrap()).unwrap()
}

/// What the reference program prints, or `None` if it has not been built.
fn reference(arguments: &[&str], stdin: &str) -> Option<Value> {
    let mut command = Command::new(env::var_os("GITOPS_REFERENCE")?);
    command
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(stdin.as_bytes())
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    Some(serde_json::from_slice(&output.stdout).unwrap())
}

/// A recording, which must agree with the reference program's `answer` if there is one.
fn recording(name: &str, answer: Option<Value>) -> Value {
    if let Some(answer) = answer {
        if env::var_os("UPDATE").is_some() {
            fs::write(fixture(name), format!("{answer:#}\n")).unwrap();
        }
        assert_eq!(read_json(name), answer, "UPDATE=1 rewrites {name}");
    }
    read_json(name)
}

#[test]
fn following_a_repository_gives_the_objects_that_flux_builds() {
    #[expect(
        unsafe_code,
        reason = "the crate under test looks for kustomize on PATH"
    )]
    // SAFETY: only Rust's standard library reads the environment in this process, and it locks.
    unsafe {
        env::set_var("PATH", path_with("kustomize"));
    }
    // Flux's package writes into the folders that it builds.
    let scratch = Scratch::default();
    let copy = scratch.path().join("repository");
    let mut cp = Command::new("cp");
    assert!(
        cp.arg("-R")
            .arg(fixture("repository"))
            .arg(&copy)
            .status()
            .unwrap()
            .success()
    );

    let side = Side {
        flux: vec![FluxEntry::at(&copy.join("entry"))],
        ..Side::default()
    };
    let rules = Rules {
        release: Release::V1_14,
        is_lenient: false,
        namespace: "default",
        warns_of_duplicates: true,
    };
    let reading = capi_manifests::read(&side, rules).unwrap();
    let problems: Vec<&str> = reading
        .problems
        .iter()
        .map(|it| it.diagnostic.message.as_str())
        .collect();
    assert_eq!(
        problems,
        [
            "Kustomization flux-system/always has no value for these variables, so they become empty: UNSET",
            "Kustomization flux-system/unset has no value for these variables, so they become empty: UNSET",
        ]
    );

    let answer = reference(&["flux", copy.to_str().unwrap(), "entry"], "");
    let recorded = recording("flux.recorded.json", answer);
    let mut theirs: BTreeMap<Key, &Value> = items(&recorded)
        .iter()
        .map(|it| (Key::of(it), it))
        .collect();
    for (key, ours) in reading.input.objects.iter() {
        assert_eq!(Some(&**ours), theirs.remove(key), "{key}");
    }
    assert!(theirs.is_empty(), "we lack {:?}", theirs.keys());
}

#[track_caller]
fn assert_fills_alike(cases: &Value, theirs: &Value) {
    let mut variables = Variables::default();
    for (name, value) in cases["variables"].as_object().unwrap() {
        variables.set(name, text(value));
    }
    let templates = items(&cases["templates"]);
    assert_eq!(templates.len(), items(theirs).len());
    let mut differences = Vec::new();
    for (template, theirs) in templates.iter().zip(items(theirs)) {
        let ours = json!(variables.fill(text(template)).ok());
        if ours != *theirs {
            differences.push(format!(
                "{template} gives {ours}, and in clusterctl {theirs}"
            ));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn templates_are_filled_in_or_refused_as_by_clusterctl() {
    let mut cases = read_json("templates.json");
    let answer = reference(&["clusterctl"], &cases.to_string());
    assert_fills_alike(&cases, &recording("templates.recorded.json", answer));

    cases["templates"] = generated_templates().into();
    if let Some(theirs) = reference(&["clusterctl"], &cases.to_string()) {
        assert_fills_alike(&cases, &theirs);
    }
}

/// None has a negative length, on which clusterctl panics.
fn generated_templates() -> Vec<String> {
    let starts = [
        "${A", "${B", "${EMPTY", "${UNSET", "${URL", "${#A", "$", "x",
    ];
    let tokens = [
        "${A}", "${UNSET}", "${B", "}", "$", "$$", ":", ":=", ":-x", "=", "/", "//", "#", "%", "^",
        ",", "*", "?", ".", "1", "3", "v", "a", " ", "\\", "[0-9]",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut templates = Vec::new();
    for _ in 0..50_000 {
        let mut template = random.choice(starts).unwrap().to_owned();
        for _ in 0..random.usize(..6) {
            template += random.choice(tokens).unwrap();
        }
        templates.push(template + "}");
    }
    templates
}
