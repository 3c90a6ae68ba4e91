//! Prints what azure-json costs in each language. `make bench-languages` builds the modules and runs this.
#![expect(clippy::print_stdout, reason = "a benchmark's result is its table")]

use std::{fs, path::PathBuf, time::Instant};

use capi_hooks::TopologyRequest;
use capi_sandbox::{Module, Options, Sandbox, Usage};

const CALLS: usize = 21;

fn main() -> anyhow::Result<()> {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
    let built = |language| PathBuf::from(format!("{root}/target/languages/azure_json_{language}.wasm"));
    let rust = capi_testkit::module("azure_json");
    let sandbox = Sandbox::new(Options {
        answer_cache_bytes: 0,
        compiler: env!("CARGO_BIN_EXE_host").into(),
        ..Options::default()
    })?;

    println!("| Language | Size | Compile | Call, 10 deployments | Call, 100 | Fuel, 100 | Memory, 100 |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for (language, path) in
        [("Rust", rust), ("Go", built("go")), ("JavaScript", built("js")), ("Python", built("python"))]
    {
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
    Ok(())
}

/// Each call has a fresh instance, and its time includes making it.
fn median_call(module: &Module, deployments: usize) -> anyhow::Result<Usage> {
    let request: TopologyRequest =
        serde_json::from_str(&capi_testkit::fleet_request("azure_json.wasm", deployments).to_string())?;
    let mut calls = Vec::new();
    for _ in 0..CALLS {
        let started = Instant::now();
        let outcome = module.generate(&request, None)?;
        calls.push(Usage { time: started.elapsed(), ..outcome.usage });
        anyhow::ensure!(outcome.value.len() == deployments + 1, "a template was not patched");
    }
    calls.sort_by_key(|usage| usage.time);
    Ok(calls.swap_remove(CALLS / 2))
}
