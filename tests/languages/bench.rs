//! Prints what azure-json costs in each language. `make bench-languages` builds the modules and runs this.
//!
//! `BASELINE` is another build of `host`, to compare the edit loop with.
#![expect(clippy::print_stdout, reason = "a benchmark's result is its table")]

#[expect(dead_code, reason = "shared with the tests")]
mod project;

use std::{
    env, fs,
    path::PathBuf,
    process::Command,
    time::{Duration, Instant},
};

use capi_hooks::TopologyRequest;
use capi_sandbox::{Limits, Module, Options, Sandbox, Usage};
use capi_testkit::{Scratch, succeed};
use project::{HOST, Project};

const CALLS: usize = 21;

fn main() -> anyhow::Result<()> {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
    let built = |language| {
        PathBuf::from(format!(
            "{root}/target/languages/azure_json_{language}.wasm"
        ))
    };
    let rust = capi_testkit::module("azure_json");
    let sandbox = Sandbox::new(Options {
        limits: Limits {
            module_bytes: 128 << 20,
            compile_bytes: 8 << 30,
            compile_time: Duration::from_secs(900),
            memory_bytes: 512 << 20,
            fuel: u64::MAX,
            deadline: Duration::from_secs(60),
            ..Limits::default()
        },
        answer_cache_bytes: 0,
        compiler: env!("CARGO_BIN_EXE_host").into(),
        ..Options::default()
    })?;

    println!(
        "| Language | Size | Compile | Call, 10 deployments | Call, 100 | Fuel, 100 | Memory, 100 |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for (language, path) in [
        ("Rust", rust),
        ("Go", built("go")),
        (
            "Go, an existing handler",
            format!("{root}/target/peer.wasm").into(),
        ),
        (
            "Go, Cluster API's test extension",
            format!("{root}/target/peer-test-extension.wasm").into(),
        ),
        ("JavaScript", built("js")),
        ("Python", built("python")),
    ] {
        let bytes = fs::read(path)?;
        let started = Instant::now();
        let module = sandbox.compile(language, &bytes)?;
        let compile = started.elapsed();
        let (small, large) = (median_call(&module, 10)?, median_call(&module, 100)?);
        println!(
            "| {language} | {:.1} MB | {compile:.1?} | {:.1?} | {:.1?} | {} million | {} MiB |",
            bytes.len() as f64 / 1e6,
            small.time,
            large.time,
            large.fuel / 1_000_000,
            large.memory_bytes.div_ceil(1 << 20),
        );
    }
    edit_loop();
    Ok(())
}

/// The CPU time of `host test` on a new project, and after each of two edits to its version. The second moves Go's data.
fn edit_loop() {
    println!(
        "\n| `host test` | First | A digit changed | A string made longer | Baseline, that edit |"
    );
    println!("|---|--:|--:|--:|--:|");
    for (language, file) in [
        ("go", "main.go"),
        ("go --typed", "main.go"),
        ("js", "module.js"),
        ("python", "module.py"),
    ] {
        let (project, cache) = (Project::new(language), Scratch::default());
        let source = fs::read_to_string(project.folder().join(file)).unwrap();
        let seconds = |binary: &str| {
            let mut timed = Command::new("bash");
            timed.args([
                "-c",
                "TIMEFORMAT='%U %S'; time \"$0\" test --cache-dir \"$1\" &>/dev/null",
                binary,
            ]);
            let output = timed
                .arg(cache.path())
                .current_dir(project.folder())
                .output()
                .unwrap();
            let times = String::from_utf8(output.stderr).unwrap();
            let seconds: f64 = times
                .split_whitespace()
                .map(|part| part.parse::<f64>().unwrap())
                .sum();
            format!(
                "{seconds:.1} s{}",
                if output.status.success() {
                    ""
                } else {
                    ", and fails"
                }
            )
        };
        let ours = ["0.1.0", "0.1.1", "0.1.1-rc.1"].map(|version| {
            fs::write(
                project.folder().join(file),
                source.replace("0.1.0", version),
            )
            .unwrap();
            succeed(&mut project.command("make"));
            seconds(HOST)
        });
        println!(
            "| {language} | {} | {} |",
            ours.join(" | "),
            env::var("BASELINE").map_or("-".into(), |it| seconds(&it))
        );
    }
}

/// Each call has a fresh instance, and its time includes making it.
fn median_call(module: &Module, deployments: usize) -> anyhow::Result<Usage> {
    // The test extension refuses kinds that it does not know.
    let request = capi_testkit::fleet_request("azure_json.wasm", deployments)
        .to_string()
        .replace("DemoM", "DevM");
    let request: TopologyRequest = serde_json::from_str(&request)?;
    let mut calls = Vec::new();
    for _ in 0..CALLS {
        let started = Instant::now();
        let outcome = module.generate(&request, None)?;
        calls.push(Usage {
            time: started.elapsed(),
            ..outcome.usage
        });
        anyhow::ensure!(
            outcome.value.len() > deployments,
            "a template was not patched"
        );
    }
    calls.sort_by_key(|usage| usage.time);
    Ok(calls.swap_remove(CALLS / 2))
}
