//! `make bench-call`: one GeneratePatches call to azure-json, beside the time that serde_json takes to parse it.
#![expect(clippy::print_stdout, reason = "a benchmark's result is its output")]

use std::{
    error::Error,
    fs,
    hint::black_box,
    time::{Duration, Instant},
};

use capi_hooks::TopologyRequest;
use capi_sandbox::{Options, Sandbox};

fn main() -> Result<(), Box<dyn Error>> {
    let (file, cache) = (
        fs::read(capi_testkit::module("azure_json"))?,
        tempfile::tempdir()?,
    );
    let options = Options {
        cache_dir: Some(cache.path().to_owned()),
        compiler: env!("CARGO_BIN_EXE_compile-module").into(),
        ..Options::default()
    };
    let load = |options: &Options| Sandbox::new(options.clone())?.compile("azure_json.wasm", &file);
    let started = Instant::now();
    let (remembering, cold) = (load(&options)?, started.elapsed());
    println!(
        "start and compile {cold:.2?}; start with a warm compile cache {:.2?}",
        median(|| load(&options))?
    );

    let forgetful = load(&Options {
        answer_cache_bytes: 0,
        ..options
    })?;
    let text = capi_testkit::bench_request(10).to_string();
    let request: TopologyRequest = serde_json::from_str(&text)?;
    println!(
        "first-time call, 10 deployments {:.2?}",
        median(|| forgetful.generate(&request, None))?
    );
    println!(
        "repeated call {:.2?}",
        median(|| remembering.generate(&request, None))?
    );
    println!(
        "baseline, parsing the request {:.2?}",
        median(|| serde_json::from_str::<serde_json::Value>(&text))?
    );
    Ok(())
}

/// Of as many runs as fit in a second, and at least five.
fn median<T, E>(run: impl Fn() -> Result<T, E>) -> Result<Duration, E> {
    let (mut times, began) = (Vec::new(), Instant::now());
    while times.len() < 5 || began.elapsed() < Duration::from_secs(1) {
        let started = Instant::now();
        black_box(run()?);
        times.push(started.elapsed());
    }
    times.sort();
    Ok(times[times.len() / 2])
}
