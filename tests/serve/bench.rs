//! `make bench-serve`: latency, memory and fairness of `host serve`, over HTTPS and HTTP/2 as Cluster API calls it.
//!
//! `PEER` is the program built from `peer/`, with its client beside it, `BASELINE` another build of `host`, and `CALLS=N` shortens the memory run.
#![expect(clippy::print_stdout, reason = "the figures are the result")]

use std::{
    cell::Cell,
    env, fs,
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, Instant},
};

use capi_hooks::{API_VERSION, GeneratePatchesResponse, PatchType, Status, TopologyRequest};
use capi_testkit::{Process, Scratch, Serve, bench_request, free_port, module, reqwest};
use futures::future::{join, join_all};
use serde_json::{Value, json};

/// Deployments in the request, and timed calls.
const SIZES: [(usize, usize); 3] = [(2, 2000), (10, 1000), (100, 200)];
/// The extensions take turns, so that a change in the machine's load hits all.
const ROUNDS: usize = 10;
/// With how many times fewer calls each gets.
const LANGUAGES: [(&str, usize); 3] = [("go", 1), ("js", 10), ("python", 10)];
const MODULES: usize = 10;
const CALLERS: usize = 50;
const MIB: f64 = (1 << 20) as f64;

/// The text before and after the Cluster's uid.
struct Request {
    around_uid: (String, String),
    is_repeated: bool,
}

impl Request {
    fn first_time(deployments: usize, settings: Value) -> Self {
        let mut request = bench_request(deployments);
        request["settings"] = settings;
        let builtin = request["variables"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .find(|it| it["name"] == "builtin");
        builtin.unwrap()["value"]["cluster"]["uid"] = "$UID".into();
        let around_uid = request
            .to_string()
            .split_once("$UID")
            .map(|(a, b)| (a.into(), b.into()))
            .unwrap();
        Self {
            around_uid,
            is_repeated: false,
        }
    }

    fn azure_json(deployments: usize) -> Self {
        Self::first_time(deployments, json!({"module": "azure_json.wasm"}))
    }

    /// A new uid makes it a question that no cache has seen.
    fn body(&self) -> String {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let uid = if self.is_repeated {
            0
        } else {
            NEXT.fetch_add(1, Ordering::Relaxed)
        };
        format!("{}{uid}{}", self.around_uid.0, self.around_uid.1)
    }
}

struct Extension {
    client: reqwest::Client,
    base: String,
    handler: String,
}

impl Extension {
    async fn discover(url: &str) -> Self {
        capi_management::tls::provider();
        // Only made-up requests are sent, and a peer usually has a throwaway certificate.
        let client = reqwest::Client::builder()
            .danger_accept_invalid_certs(true)
            .no_proxy()
            .build()
            .unwrap();
        let mut extension = Self {
            client,
            base: format!("{}/{API_VERSION}", url.trim_end_matches('/')),
            handler: String::new(),
        };
        let found: Value =
            serde_json::from_slice(&extension.post("discovery", "{}".into()).await.1).unwrap();
        let mut handlers = found["handlers"].as_array().into_iter().flatten();
        let handler = handlers.find(|handler| handler["requestHook"]["hook"] == "GeneratePatches");
        extension.handler = format!(
            "generatepatches/{}",
            handler.expect("a GeneratePatches handler")["name"]
                .as_str()
                .unwrap()
        );
        extension
    }

    async fn post(&self, path: &str, body: String) -> (Duration, Vec<u8>) {
        let request = self
            .client
            .post(format!("{}/{path}?timeout=10s", self.base))
            .body(body);
        let started = Instant::now();
        let answer = request
            .send()
            .await
            .and_then(reqwest::Response::error_for_status)
            .unwrap()
            .bytes()
            .await
            .unwrap();
        (started.elapsed(), answer.into())
    }

    async fn generate(&self, request: &Request) -> (Duration, GeneratePatchesResponse) {
        let (took, answer) = self.post(&self.handler, request.body()).await;
        (took, serde_json::from_slice(&answer).unwrap())
    }

    /// The time of a call that must succeed.
    async fn time(&self, request: &Request) -> Duration {
        let (took, answer) = self.generate(request).await;
        assert!(
            answer.status == Status::Success && !answer.items.is_empty(),
            "no patches: {}",
            answer.message
        );
        took
    }

    /// The `spec` of each template once this extension's patches are applied.
    async fn patched(&self, request: &Request) -> Vec<Value> {
        let (_, answer) = self.generate(request).await;
        let request: TopologyRequest = serde_json::from_str(&request.body()).unwrap();
        let patched = request.items.iter().map(|item| {
            let mut object: Value = serde_json::from_str(item.object.get()).unwrap();
            for patch in answer.items.iter().filter(|patch| patch.uid == item.uid) {
                let text = &patch.patch;
                match patch.patch_type {
                    PatchType::Json => json_patch::patch(
                        &mut object,
                        &serde_json::from_slice::<Vec<_>>(text).unwrap(),
                    )
                    .unwrap(),
                    PatchType::Merge => {
                        json_patch::merge(&mut object, &serde_json::from_slice(text).unwrap())
                    }
                }
            }
            object["spec"].take()
        });
        patched.collect()
    }
}

/// Go's HTTP client, which is what Cluster API calls with.
struct GoClient(Child);

impl GoClient {
    fn start() -> Self {
        let mut command = Command::new(env::var("PEER").unwrap() + "-client");
        Self(
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
        )
    }

    fn time(&mut self, extension: &Extension, request: &Request, calls: usize) -> Vec<Duration> {
        let url = format!("{}/{}?timeout=10s", extension.base, extension.handler);
        let bodies: Vec<_> = (0..calls).map(|_| request.body()).collect();
        let job = format!("{}\n", json!({"URL": url, "Bodies": bodies}));
        self.0
            .stdin
            .as_mut()
            .unwrap()
            .write_all(job.as_bytes())
            .unwrap();
        let line = BufReader::new(self.0.stdout.as_mut().unwrap())
            .lines()
            .next()
            .expect("the calls succeed")
            .unwrap();
        serde_json::from_str::<Vec<u64>>(&line)
            .unwrap()
            .into_iter()
            .map(Duration::from_nanos)
            .collect()
    }
}

fn main() {
    let folder = modules();
    let serve = |binary: &str| {
        Serve::start(
            capi_testkit::host(binary)
                .args(["serve", "--no-cache", "--module-dir"])
                .arg(folder.path()),
        )
    };
    let (server, baseline) = (
        serve(env!("CARGO_BIN_EXE_host")),
        env::var("BASELINE").ok().map(|it| serve(&it)),
    );
    let port = free_port();
    let mut command = Command::new(env::var("PEER").expect("`make bench-serve` sets PEER"));
    let mut peer = Process::start(
        command
            .arg(format!("--port={port}"))
            .arg("--cert-dir")
            .arg(server.cert_dir()),
    );
    peer.wait_until("it listens", |_| {
        TcpStream::connect(("127.0.0.1", port)).ok()
    });

    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap()
        .block_on(async {
            let urls = [
                ("host", server.url()),
                ("peer", format!("https://127.0.0.1:{port}")),
            ];
            let mut extensions = Vec::new();
            for (name, url) in urls
                .into_iter()
                .chain(baseline.as_ref().map(|it| ("baseline", it.url())))
            {
                extensions.push((name, Extension::discover(&url).await));
            }
            // Large modules get a server of their own, so that they are not in the figures for memory.
            let other = serve(env!("CARGO_BIN_EXE_host"));
            latency(&extensions, &Extension::discover(&other.url()).await).await;
            drop(other);
            concurrency(&extensions).await;
            memory(&extensions[0].1, &server).await;
            println!(
                "  {:20}{:5.1} MiB",
                "peer",
                peer.resident_bytes() as f64 / MIB
            );
            fairness(&extensions[0].1).await;
        });
}

fn modules() -> Scratch {
    let (folder, healthy) = (Scratch::default(), fs::read(module("azure_json")).unwrap());
    // A custom section gives each copy a digest, and so compiled code, of its own.
    for copy in 1..MODULES {
        folder.write(
            &format!("{copy}.wasm"),
            [&healthy[..], &[0, 3, 1, b'n', copy as u8]].concat(),
        );
    }
    for (language, _) in LANGUAGES {
        let built = format!(
            "{}/../../target/languages/azure_json_{language}.wasm",
            env!("CARGO_MANIFEST_DIR")
        );
        folder.write(&format!("{language}.wasm"), fs::read(built).unwrap());
    }
    folder.write("corrupt.wasm", &healthy[..healthy.len() / 2]);
    folder.write("azure_json.wasm", healthy);
    folder.write("test_guest.wasm", fs::read(module("test_guest")).unwrap());
    folder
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

async fn latency(extensions: &[(&str, Extension)], for_languages: &Extension) {
    println!(
        "\nLatency of GeneratePatches, with one caller; calls are first-time unless it says repeated"
    );
    let mut client = GoClient::start();
    for (deployments, calls) in SIZES {
        let (ours, rust) = (&extensions[0].1, || Request::azure_json(deployments));
        let mut series: Vec<_> = extensions
            .iter()
            .map(|(name, it)| (name.to_string(), it, rust(), calls))
            .collect();
        series.push((
            "host, repeated".into(),
            ours,
            Request {
                is_repeated: true,
                ..rust()
            },
            calls,
        ));
        series.extend(LANGUAGES.map(|(language, fewer)| {
            let request =
                Request::first_time(deployments, json!({"module": format!("{language}.wasm")}));
            (
                format!("host, {language}"),
                for_languages,
                request,
                calls / fewer,
            )
        }));
        for (name, extension, request, _) in &series {
            while extension
                .generate(request)
                .await
                .1
                .message
                .contains("still being fetched or compiled")
            {}
            assert!(
                extension.patched(request).await == ours.patched(&rust()).await,
                "{name} makes another patch"
            );
        }
        let mut times = vec![Vec::new(); series.len()];
        // Round 0 warms up.
        for round in 0..=ROUNDS {
            for ((_, extension, request, calls), times) in series.iter().zip(&mut times) {
                times.extend(
                    client
                        .time(extension, request, calls / ROUNDS)
                        .into_iter()
                        .filter(|_| round > 0),
                );
            }
        }
        let peer = percentile(&mut times[1], 50);
        for ((name, ..), times) in series.iter().zip(&mut times) {
            let ratio = peer / percentile(times, 50);
            println!(
                "  {deployments:3} deployments   {name:16}{}   peer takes {ratio:.2} times that",
                summary(times)
            );
        }
    }
}

async fn memory(ours: &Extension, server: &Serve) {
    let calls = env::var("CALLS")
        .ok()
        .filter(|calls| !calls.is_empty())
        .map_or(100_000, |calls| calls.parse().unwrap());
    println!("\nResident memory with {MODULES} Rust modules, one caller each");
    let copies =
        (1..MODULES).map(|copy| Request::first_time(2, json!({"module": format!("{copy}.wasm")})));
    let requests: Vec<_> = copies.chain([Request::azure_json(2)]).collect();
    let show = |when: String| {
        println!(
            "  {when:20}{:5.1} MiB",
            server.process.resident_bytes() as f64 / MIB
        )
    };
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

async fn repeat(extension: &Extension, request: &Request, calls: usize) -> Vec<Duration> {
    let mut times = Vec::with_capacity(calls);
    for _ in 0..calls {
        times.push(extension.time(request).await);
    }
    times
}

async fn concurrency(extensions: &[(&str, Extension)]) {
    let request = &Request::azure_json(10);
    println!("\n{CALLERS} concurrent callers, 10 deployments; any error ends the run");
    for (name, extension) in extensions {
        let started = Instant::now();
        let mut times = join_all((0..CALLERS).map(|_| repeat(extension, request, 40)))
            .await
            .concat();
        let rate = times.len() as f64 / started.elapsed().as_secs_f64();
        println!("  {name:10}{}   {rate:.0} calls/s", summary(&mut times));
    }
}

async fn fairness(ours: &Extension) {
    let request = &Request::azure_json(10);
    println!("\nFor 10 s beside 8 callers of a looping module and 2 of a corrupt one");
    let looping = &Request::first_time(10, json!({"module": "test_guest.wasm", "do": "loop"}));
    let corrupt = &Request::first_time(10, json!({"module": "corrupt.wasm"}));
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
            discovery.push(ours.post("discovery", "{}".into()).await.0);
        }
        done.set(true);
        println!(
            "  healthy module  {}   {} calls",
            summary(&mut healthy),
            healthy.len()
        );
        println!("  discovery       {}", summary(&mut discovery));
    };
    join(
        join_all([looping; 8].into_iter().chain([corrupt; 2]).map(harass)),
        measure,
    )
    .await;
}
