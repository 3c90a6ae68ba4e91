//! One team's broken module must not hurt another's. `make bench-serve` measures the latency.

use std::{fs, process::Command, sync::mpsc, thread};

use capi_testkit::{Scratch, Serve, eventually, module};
use serde_json::json;

use crate::support::*;

#[test]
fn a_healthy_module_and_discovery_answer_while_another_loops_and_a_third_is_corrupt() {
    let scratch = Scratch::default();
    for name in ["azure_json", "test_guest"] {
        scratch.write(&format!("{name}.wasm"), fs::read(module(name)).unwrap());
    }
    scratch.write(
        "corrupt.wasm",
        &fs::read(module("azure_json")).unwrap()[..5000],
    );
    let limits = [
        "--deadline=1h",
        "--max-fuel=1000000000000000",
        "--max-calls=2",
        "--max-calls-per-module=1",
    ];
    let server = Serve::start(
        host(&["serve", "--max-queue=3", "--module-dir"])
            .arg(scratch.path())
            .args(limits),
    );
    assert_patched(&server.call(GENERATE, &azure_json()));
    assert_eq!(
        server.call(GENERATE, &misbehave("mark", ""))["status"],
        "Success"
    );

    // One of five loops runs and three wait, so the first to be answered is the one that found the queue full.
    let (answer, answers) = mpsc::channel();
    for _ in 0..5 {
        let call = server
            .client
            .post(server.hook_url(&format!("{GENERATE}?timeout=30s")))
            .json(&misbehave("loop", ""));
        let answer = answer.clone();
        thread::spawn(move || {
            call.send()
                .and_then(|response| response.json())
                .map(|response| answer.send(response))
        });
    }
    assert_failure(
        &answers.recv().unwrap(),
        &["module test_guest.wasm", "more calls waiting"],
    );

    let corrupt = request(json!({"module": "corrupt.wasm"}));
    for _ in 0..10 {
        assert_failure(&server.call(GENERATE, &corrupt), &["module corrupt.wasm"]);
        assert_eq!(server.call("discovery", &json!({}))["status"], "Success");
        assert_patched(&server.call(GENERATE, &azure_json()));
    }
    assert!(
        answers.try_recv().is_err(),
        "the loops were still there throughout"
    );
    assert_eq!(
        server.process.log().matches("module not loaded").count(),
        1,
        "the corrupt module is compiled once"
    );
}

#[test]
fn fifty_callers_at_once_all_get_their_patches_from_one_load() {
    let server = serve(&[]);
    thread::scope(|scope| {
        for _ in 0..50 {
            scope.spawn(|| {
                (0..3).for_each(|_| assert_patched(&server.call(GENERATE, &azure_json())))
            });
        }
    });
    assert_eq!(server.process.log().matches("module loaded").count(), 1);
}

/// Sends a signal to the server's compiler, once it has started one.
fn signal_compiler(server: &Serve, signal: &str) {
    let parent = server.process.id().to_string();
    eventually("a compiler runs", || {
        // Until it has become the compiler, the child is a copy of the server that the server waits for.
        let mut pkill = Command::new("pkill");
        pkill.args([signal, "-P", &parent, "-f", "^host compile-module"]);
        pkill.status().unwrap().success().then_some(())
    });
}

#[test]
fn a_module_whose_compiler_was_killed_is_soon_compiled_again() {
    let server = serve(&["--no-cache"]);
    thread::scope(|scope| {
        scope.spawn(|| signal_compiler(&server, "-KILL"));
        assert_failure(&server.call(GENERATE, &azure_json()), &["ended early"]);
    });
    eventually("it is compiled again", || {
        let answer = server.call(GENERATE, &azure_json());
        (answer["status"] == "Success").then_some(())
    });
}

#[test]
fn a_small_module_is_loaded_while_many_large_ones_of_the_same_owner_wait() {
    let scratch = Scratch::default();
    let small = fs::read(module("azure_json")).unwrap();
    scratch.write("azure_json.wasm", &small);
    let server = Serve::start(host(&["serve", "--module-dir"]).arg(scratch.path()));
    thread::scope(|scope| {
        scope.spawn(|| signal_compiler(&server, "-STOP"));
        for n in 0..8 {
            // A custom section of 2 MiB, with an empty name. Its content keeps it out of the cache on disk.
            let mut padding = vec![0; 2 << 20];
            fastrand::fill(&mut padding[1..9]);
            let name = format!("{n}.wasm");
            scratch.write(
                &name,
                [&small[..], &[0, 0x80, 0x80, 0x80, 1], &padding].concat(),
            );
            let call = request(json!({"module": name}));
            let server = &server;
            scope.spawn(move || server.call(&format!("{GENERATE}?timeout=2s"), &call));
        }
    });
    assert_patched(&server.call(GENERATE, &azure_json()));
    signal_compiler(&server, "-KILL");
}
