//! `make bench-hold`: what `host rollouts` costs beside a settled fleet, and a call to it beside one to `host serve`.
//!
//! The API server is real. Stock's part is played, because two cores could not carry its managers and a thousand
//! Clusters. `CLUSTERS=N` sets the size of the fleet.
#![expect(clippy::print_stdout, reason = "the figures are the result")]

mod played_stock;

use std::{
    env, thread,
    time::{Duration, Instant},
};

use capi_testkit::{ApiServer, Audit, Serve, eventually, module};
use capi_topology::{json::text, keys};
use serde_json::{Value, json};

use self::played_stock::{
    HOLD, NAMESPACE, host, install_class, install_cluster, request, start_rollouts,
};

const GENERATE: &str = "generatepatches/generate";
const CALLS: usize = 2000;
const IDLE: Duration = Duration::from_secs(60);

fn wait_for_annotation(api: &ApiServer, key: &str, phrase: &str) {
    let has_it = |cluster: &Value| text(&cluster["metadata"]["annotations"][key]).contains(phrase);
    eventually(&format!("every Cluster has {key}"), || {
        thread::sleep(Duration::from_secs(1));
        api.list(keys::API_VERSION, "Cluster", NAMESPACE)
            .iter()
            .all(has_it)
            .then_some(())
    });
}

/// Runs `work` for each number below `count`, on four threads.
fn in_parallel<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let numbers = Vec::from_iter(0..count);
    thread::scope(|scope| {
        let start =
            |chunk: &'_ [usize]| chunk.iter().map(|number| work(*number)).collect::<Vec<_>>();
        let threads = numbers
            .chunks(count.div_ceil(4))
            .map(|chunk| scope.spawn(move || start(chunk)));
        let threads: Vec<_> = threads.collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap())
            .collect()
    })
}

#[track_caller]
fn timed_call(server: &Serve, hook: &str, body: &str) -> Duration {
    let request = server
        .client
        .post(server.hook_url(hook))
        .body(body.to_owned());
    let started = Instant::now();
    let answer = request.send().unwrap().text().unwrap();
    let took = started.elapsed();
    assert!(answer.contains(r#""status":"Success""#), "{answer}");
    took
}

fn median_ms(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}

fn main() {
    let size: usize = env::var("CLUSTERS").map_or(1000, |text| text.parse().unwrap());
    let api = &ApiServer::start(Audit::On);
    let class = install_class(api);
    let fleet = in_parallel(size, |index| install_cluster(api, &class, index));

    let (rollouts, settings) = start_rollouts(api);
    wait_for_annotation(api, keys::ROLLOUT_WAKE, "classRevision");
    let first_calls = in_parallel(size, |index| {
        timed_call(
            &rollouts,
            HOLD,
            &request(api, &class, &fleet[index], &settings).to_string(),
        )
    });
    wait_for_annotation(api, keys::ROLLOUT, r#""stage":"done""#);
    thread::sleep(Duration::from_secs(5));

    let module = module("azure_json");
    let serve = Serve::start(
        host()
            .args(["serve", "--module-dir"])
            .arg(module.parent().unwrap()),
    );
    let for_module = json!({"module": "azure_json.wasm"});
    serve.discover(&for_module);
    let to_serve = request(api, &class, &fleet[0], &for_module).to_string();
    let to_hold = request(api, &class, &fleet[0], &settings).to_string();

    let events_before = api.audit().len();
    let mut held = Vec::new();
    let mut served = Vec::new();
    for _ in 0..CALLS {
        held.push(timed_call(&rollouts, HOLD, &to_hold));
        served.push(timed_call(&serve, GENERATE, &to_serve));
    }
    thread::sleep(IDLE);
    let is_other =
        |event: &&Value| event["verb"] != "watch" && event["objectRef"]["resource"] != "leases";
    let others = api.audit()[events_before..].iter().filter(is_other).count();

    println!("| Figure | {size} Clusters |\n|---|--:|");
    println!(
        "| Resident memory of the leader, MiB | {} |",
        rollouts.process.resident_bytes() >> 20
    );
    println!(
        "| Requests other than watches and the lease, in {CALLS} calls and {IDLE:?} of rest | {others} |"
    );
    println!(
        "| A call for a settled Cluster, median ms | {:.3} |",
        median_ms(held)
    );
    println!(
        "| The same request repeated to `host serve`, median ms | {:.3} |",
        median_ms(served)
    );
    println!(
        "| A Cluster's first call, four at a time, median ms | {:.0} |",
        median_ms(first_calls)
    );
}
