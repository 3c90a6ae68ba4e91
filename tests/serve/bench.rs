//! `make bench-serve`: latency, memory and fairness of `host serve`, over HTTPS and HTTP/2 as Cluster API calls it.
//!
//! `PEER=URL` adds another extension that makes the azure-json patch; `CALLS=N` shortens the memory run.
#![expect(clippy::print_stdout, reason = "the figures are the result")]

use std::{
    cell::Cell,
    env, fs,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use capi_hooks::{API_VERSION, GeneratePatchesResponse, PatchType, Status, TopologyRequest};
use capi_testkit::{Scratch, Serve, module, reqwest};
use futures::future::{join, join_all};
use serde_json::{Value, json};

/// Deployments in the request, timed calls, and how many times lower than the peer's our median should be.
const SIZES: [(usize, usize, u32); 3] = [(2, 2000, 3), (10, 1000, 5), (100, 200, 5)];
/// The two extensions take turns, so that a change in the machine's load hits both.
const ROUNDS: usize = 10;
const MODULES: usize = 10;
const CALLERS: usize = 50;
const MIB: f64 = (1 << 20) as f64;

struct Extension {
    client: reqwest::Client,
    base: String,
    handler: String,
}

impl Extension {
    async fn discover(url: &str) -> Self {
        capi_management::tls::provider();
        // Only made-up requests are sent, and a peer usually has a throwaway certificate.
        let client = reqwest::Client::builder().danger_accept_invalid_certs(true).no_proxy().build().unwrap();
        let mut extension =
            Self { client, base: format!("{}/{API_VERSION}", url.trim_end_matches('/')), handler: String::new() };
        let found: Value = serde_json::from_slice(&extension.post("discovery", b"{}").await.1).unwrap();
        let mut handlers = found["handlers"].as_array().into_iter().flatten();
        let handler = handlers.find(|handler| handler["requestHook"]["hook"] == "GeneratePatches");
        extension.handler =
            format!("generatepatches/{}", handler.expect("a GeneratePatches handler")["name"].as_str().unwrap());
        extension
    }

    async fn post(&self, path: &str, body: &'static [u8]) -> (Duration, Vec<u8>) {
        let request = self.client.post(format!("{}/{path}?timeout=10s", self.base)).body(body);
        let started = Instant::now();
        let answer = request.send().await.and_then(reqwest::Response::error_for_status).unwrap().bytes().await.unwrap();
        (started.elapsed(), answer.into())
    }

    async fn generate(&self, body: &'static [u8]) -> (Duration, GeneratePatchesResponse) {
        let (took, answer) = self.post(&self.handler, body).await;
        (took, serde_json::from_slice(&answer).unwrap())
    }

    /// The time of a call that must succeed.
    async fn time(&self, body: &'static [u8]) -> Duration {
        let (took, answer) = self.generate(body).await;
        assert!(answer.status == Status::Success && !answer.items.is_empty(), "no patches: {}", answer.message);
        took
    }

    /// The `spec` of each template once this extension's patches are applied.
    async fn patched(&self, body: &'static [u8]) -> Vec<Value> {
        let (request, (_, answer)) =
            (serde_json::from_slice::<TopologyRequest>(body).unwrap(), self.generate(body).await);
        let patched = request.items.iter().map(|item| {
            let mut object: Value = serde_json::from_str(item.object.get()).unwrap();
            for patch in answer.items.iter().filter(|patch| patch.uid == item.uid) {
                let text = &patch.patch;
                match patch.patch_type {
                    PatchType::Json => {
                        json_patch::patch(&mut object, &serde_json::from_slice::<Vec<_>>(text).unwrap()).unwrap()
                    }
                    PatchType::Merge => json_patch::merge(&mut object, &serde_json::from_slice(text).unwrap()),
                }
            }
            object["spec"].take()
        });
        patched.collect()
    }
}

fn main() {
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/conformance");
    let wire = env::var_os("CAPI_CONFORMANCE").map_or_else(beside, PathBuf::from).join("wire");
    let read = |(deployments, ..): (usize, usize, u32)| {
        fs::read(wire.join(format!("generate-patches-{deployments}-deployments.request.json")))
    };
    let Ok(requests) = SIZES.into_iter().map(read).collect::<Result<Vec<_>, _>>() else {
        println!("The serve benchmark was not run. It needs requests recorded from Cluster API, as");
        return println!("{}/generate-patches-{{2,10,100}}-deployments.request.json", wire.display());
    };
    let requests: Vec<&'static [u8]> = requests.into_iter().map(|request| &*request.leak()).collect();

    let folder = modules();
    let mut command = capi_testkit::host(env!("CARGO_BIN_EXE_host"));
    let server = Serve::start(command.args(["serve", "--no-cache", "--module-dir"]).arg(folder.path()));
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let ours = Extension::discover(&server.url()).await;
        let peer = match env::var("PEER").ok().filter(|url| !url.is_empty()) {
            Some(url) => Some(Extension::discover(&url).await),
            None => None,
        };
        latency(&ours, peer.as_ref(), &requests).await;
        memory(&ours, &server, requests[0]).await;
        concurrency(&ours, peer.as_ref(), requests[1]).await;
        fairness(&ours, requests[1]).await;
    });
}

fn modules() -> Scratch {
    let (folder, healthy) = (Scratch::default(), fs::read(module("azure_json")).unwrap());
    // A custom section gives each copy a digest, and so compiled code, of its own.
    for copy in 1..MODULES {
        folder.write(&format!("{copy}.wasm"), [&healthy[..], &[0, 3, 1, b'n', copy as u8]].concat());
    }
    folder.write("corrupt.wasm", &healthy[..healthy.len() / 2]);
    folder.write("azure_json.wasm", healthy);
    folder.write("test_guest.wasm", fs::read(module("test_guest")).unwrap());
    folder
}

fn with_settings(request: &[u8], settings: Value) -> &'static [u8] {
    let mut request: Value = serde_json::from_slice(request).unwrap();
    request["settings"] = settings;
    request.to_string().leak().as_bytes()
}

/// Milliseconds at a percentile.
fn percentile(times: &mut [Duration], percent: usize) -> f64 {
    times.sort();
    times[(times.len() - 1) * percent / 100].as_secs_f64() * 1e3
}

fn summary(times: &mut [Duration]) -> String {
    let [median, high, longest] = [50, 99, 100].map(|percent| percentile(times, percent));
    format!("median {median:7.2} ms   p99 {high:7.2} ms   max {longest:7.2} ms")
}

async fn latency(ours: &Extension, peer: Option<&Extension>, requests: &[&'static [u8]]) {
    println!("\nLatency of GeneratePatches: one caller, a fresh instance for each call");
    for ((deployments, calls, target), request) in SIZES.into_iter().zip(requests) {
        let expected = ours.patched(request).await;
        if let Some(peer) = peer {
            assert!(peer.patched(request).await == expected, "the peer does not make the same patch");
        }
        let mut times = [Vec::new(), Vec::new()];
        // Round 0 warms up.
        for round in 0..=ROUNDS {
            for (extension, times) in [Some(ours), peer].into_iter().flatten().zip(&mut times) {
                for _ in 0..calls / ROUNDS {
                    times.extend(Some(extension.time(request).await).filter(|_| round > 0));
                }
            }
        }
        let [ours, peers] = &mut times;
        println!("  {deployments:3} deployments   host  {}", summary(ours));
        if peer.is_some() {
            let ratio = percentile(peers, 50) / percentile(ours, 50);
            println!("{:20}peer  {}   {ratio:.1}x ours (target {target}x)", "", summary(peers));
        }
    }
}

async fn memory(ours: &Extension, server: &Serve, request: &'static [u8]) {
    let calls =
        env::var("CALLS").ok().filter(|calls| !calls.is_empty()).map_or(100_000, |calls| calls.parse().unwrap());
    println!("\nResident memory with {MODULES} Rust modules, one caller each (target: flat, under 100 MiB)");
    let copies = (1..MODULES).map(|copy| with_settings(request, json!({"module": format!("{copy}.wasm")})));
    let requests: Vec<_> = copies.chain([request]).collect();
    let show = |when: String| println!("  {when:20}{:5.1} MiB", server.process.resident_bytes() as f64 / MIB);
    for request in &requests {
        ours.time(request).await;
    }
    show("just compiled".to_owned());
    let each = calls / 5 / MODULES;
    for step in 1..=5 {
        join_all(requests.iter().map(|request| repeat(ours, request, each))).await;
        show(format!("{:6} calls", step * each * MODULES));
    }
}

async fn repeat(extension: &Extension, request: &'static [u8], calls: usize) -> Vec<Duration> {
    let mut times = Vec::with_capacity(calls);
    for _ in 0..calls {
        times.push(extension.time(request).await);
    }
    times
}

async fn concurrency(ours: &Extension, peer: Option<&Extension>, request: &'static [u8]) {
    println!("\n{CALLERS} concurrent callers, 10 deployments; any error ends the run");
    for (name, extension) in [("host", ours)].into_iter().chain(peer.map(|peer| ("peer", peer))) {
        let started = Instant::now();
        let mut times = join_all((0..CALLERS).map(|_| repeat(extension, request, 40))).await.concat();
        let rate = times.len() as f64 / started.elapsed().as_secs_f64();
        println!("  {name}  {}   {rate:.0} calls/s", summary(&mut times));
    }
}

async fn fairness(ours: &Extension, request: &'static [u8]) {
    println!("\nFor 10 s beside 8 callers of a looping module and 2 of a corrupt one (target: max under 200 ms)");
    let looping = with_settings(request, json!({"module": "test_guest.wasm", "do": "loop"}));
    let corrupt = with_settings(request, json!({"module": "corrupt.wasm"}));
    let done = Cell::new(false);
    let harass = async |request| {
        while !done.get() {
            assert_eq!(ours.generate(request).await.1.status, Status::Failure);
        }
    };
    let measure = async {
        let (started, mut healthy, mut discovery) = (Instant::now(), Vec::new(), Vec::new());
        while started.elapsed() < Duration::from_secs(10) {
            healthy.push(ours.time(request).await);
            discovery.push(ours.post("discovery", b"{}").await.0);
        }
        done.set(true);
        println!("  healthy module  {}   {} calls", summary(&mut healthy), healthy.len());
        println!("  discovery       {}", summary(&mut discovery));
    };
    join(join_all([looping; 8].into_iter().chain([corrupt; 2]).map(harass)), measure).await;
}
