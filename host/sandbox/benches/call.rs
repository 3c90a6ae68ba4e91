//! `cargo bench --workspace --bench call -- MODULE.wasm... REQUEST.json...`
//!
//! For each module: its size, and the time to compile it and to load it from the cache. For each request: a
//! GeneratePatches call with a fresh instance, beside the time that serde_json takes just to parse the request.
#![expect(clippy::print_stdout, reason = "a benchmark's result is its output")]

use std::{
    env,
    error::Error,
    fs,
    hint::black_box,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use capi_hooks::TopologyRequest;
use capi_sandbox::{Module, Options, Sandbox};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    // Cargo adds `--bench` and runs us in the crate's folder; paths are from the workspace's.
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let paths = env::args().skip(1).filter(|argument| argument != "--bench").map(|path| root.join(path));
    let (modules, requests): (Vec<PathBuf>, Vec<PathBuf>) =
        paths.partition(|path| path.extension().is_some_and(|extension| extension == "wasm"));
    if modules.is_empty() || requests.is_empty() {
        return Err("usage: cargo bench --workspace --bench call -- MODULE.wasm... REQUEST.json...".into());
    }
    for path in &modules {
        let module = load(path)?;
        requests.iter().try_for_each(|request| call(&module, request))?;
    }
    Ok(())
}

fn load(path: &Path) -> Result<Module> {
    let (name, file, cache) = (file_name(path), read(path)?, tempfile::tempdir()?);
    let options = Options { cache_dir: Some(cache.path().to_owned()), answer_cache_bytes: 0, ..Options::default() };
    let start = || Sandbox::new(options.clone())?.compile(&name, &file);
    let started = Instant::now();
    let module = start()?;
    let (cold, warm) = (started.elapsed(), median(start)?);
    let megabytes = file.len() as f64 / 1e6;
    println!("{name}: {megabytes:.2} MB; start and compile {cold:.2?}; start with a warm cache {warm:.2?}");
    Ok(module)
}

fn call(module: &Module, path: &Path) -> Result<()> {
    let text = read(path)?;
    let request: TopologyRequest = serde_json::from_slice(&text)?;
    let outcome = module.generate(&request, None)?;
    let call = median(|| module.generate(&request, None))?;
    let baseline = median(|| serde_json::from_slice::<serde_json::Value>(&text))?;
    println!(
        "  {}: call {call:.2?} (baseline, parsing the request: {baseline:.2?}); {} patches, {:.1} million fuel, {:.1} MiB",
        file_name(path),
        outcome.value.len(),
        outcome.usage.fuel as f64 / 1e6,
        outcome.usage.memory_bytes as f64 / f64::from(1 << 20),
    );
    Ok(())
}

/// Of as many runs as fit in a second, and at least five.
fn median<T, E: Error + 'static>(run: impl Fn() -> std::result::Result<T, E>) -> Result<Duration> {
    let (mut times, began) = (Vec::new(), Instant::now());
    while times.len() < 5 || began.elapsed() < Duration::from_secs(1) {
        let started = Instant::now();
        black_box(run()?);
        times.push(started.elapsed());
    }
    times.sort();
    Ok(times[times.len() / 2])
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|error| format!("{}: {error}", path.display()).into())
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
