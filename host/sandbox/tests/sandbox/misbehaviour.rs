//! Modules that end badly or look outside.

use std::{fs, io::ErrorKind, net::TcpListener};

use capi_hooks::{Failure, Settings};
use capi_sandbox::Cause;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_sleep_moves_the_clock_at_once_and_an_endless_sleeper_ends_by_name() {
    let seen = |hours| answer(guest(), &doing("sleep,observe", hours));
    assert_ne!(seen(2), seen(0));
    assert_eq!(seen(2), seen(2));
    let text = "slept or waited more often than the limit of 10000 times";
    assert_fails(guest(), &doing("sleep", 10_001), Cause::Sleep, text);
}

#[test]
fn a_call_that_is_stopped_shows_its_stack_with_function_names() {
    for action in ["loop", "leak"] {
        let log = guest().generate(&doing(action, 0), None).unwrap_err().log;
        assert!(
            log.starts_with("[the stack, innermost call first]") && log.contains("test_guest::act"),
            "{log}"
        );
    }
}

#[test]
fn a_wait_of_no_time_is_not_a_sleep() {
    guest().generate(&doing("poll", 0), None).unwrap();
}

#[test]
fn deep_recursion_works_and_endless_recursion_names_the_stack() {
    guest().generate(&doing("recurse", 5_000), None).unwrap();
    let error = guest()
        .generate(&doing("recurse", 1 << 30), None)
        .unwrap_err();
    assert!(error.message.contains("stack"), "{error}");

    let module = compile(
        patient(),
        &reactor("(func $again (call $again))", "(call $again)"),
    )
    .unwrap();
    assert_error(
        &module.generate(&doing("", 0), None).unwrap_err(),
        Cause::Stack,
        "overflowed its stack of 1 MiB",
    );
    module.validate(&doing("", 0), None).unwrap();
}

#[test]
fn a_panic_gives_its_message_and_place_even_after_a_flood() {
    for n in ["0", "1000000"] {
        let request = request(json!({"do": "mark,flood,panic", "n": n, "text": "no such\nzone"}));
        let text = "panicked: no such\nzone (at tests/guests/src/lib.rs:";
        let error = assert_fails(guest(), &request, Cause::Panic, text);
        assert!(error.message.ends_with(')'), "{error}");
    }
}

#[test]
fn the_last_words_of_go_and_python_become_the_message() {
    let go =
        "panic: runtime error: index out of range [3]\n\ngoroutine 1 [running]:\nmain.generate()\n";
    let python = "Traceback (most recent call last):\n  File \"/app.py\", line 3, in generate\n    zones[name]\n\
                  KeyError: 'west'\n\nthread '<unnamed>' panicked at runtime/src/lib.rs:1:1:\nunexpected exception\n";
    for (actions, stderr, message) in [
        ("eprint,exit", go, "runtime error: index out of range [3]"),
        ("eprint,abort", python, "KeyError: 'west'"),
    ] {
        let error = guest()
            .generate(
                &request(json!({"do": actions, "n": "2", "text": stderr})),
                None,
            )
            .unwrap_err();
        assert_eq!(
            (error.cause, error.message),
            (Cause::Panic, format!("module {NAME} panicked: {message}"))
        );
    }
}

#[test]
fn the_log_comes_with_an_error_but_stays_out_of_its_message() {
    let request = request(json!({"do": "print,eprint,abort", "text": "secret;"}));
    let failure = Failure::from(assert_fails(
        guest(),
        &request,
        Cause::Trap,
        "crashed: wasm `unreachable`",
    ));
    assert_eq!(failure.log, "secret;secret;");
    assert!(!failure.message.contains("secret"), "{failure}");
}

#[test]
fn exiting_is_an_error_whatever_the_status() {
    assert_fails(
        guest(),
        &doing("mark,exit", 0),
        Cause::Exit,
        "exited with a success status",
    );
    assert_fails(
        guest(),
        &doing("mark,exit", 3),
        Cause::Exit,
        "exited with a failure status",
    );
}

#[test]
fn describe_is_limited_like_any_call_and_fails_generate() {
    let settings = Settings::from([("describe".into(), "leak".into())]);
    assert_error(
        &guest().describe(&settings).unwrap_err(),
        Cause::Memory,
        "exceeded the memory limit",
    );
    let request = request(json!({"describe": "reject", "text": "no region"}));
    assert_fails(
        guest(),
        &request,
        Cause::Rejected,
        "could not describe itself: no region",
    );
}

#[test]
fn a_loop_while_starting_is_limited_too() {
    let file = reactor(
        r#"(func (export "_initialize") (loop $again (br $again)))"#,
        "",
    );
    let module = compile(
        capi_sandbox::Limits {
            fuel: 1_000_000,
            ..patient()
        },
        &file,
    )
    .unwrap();
    assert_error(
        &module.describe(&Settings::new()).unwrap_err(),
        Cause::Fuel,
        "exceeded the fuel limit",
    );
}

fn assert_reaches_nothing(target: &str) {
    let nothing = json!({"environment": 0, "arguments": 0, "stdin": "", "read": Value::Null, "written": false, "connected": false});
    assert_eq!(
        answer(guest(), &request(json!({"do": "reach", "text": target}))),
        nothing
    );
}

#[test]
fn a_module_sees_no_files_environment_or_arguments() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "private").unwrap();
    assert_reaches_nothing(file.path().to_str().unwrap());
    assert_eq!(fs::read_to_string(&file).unwrap(), "private");
}

#[test]
fn a_module_cannot_connect_to_a_listener() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    assert_reaches_nothing(&listener.local_addr().unwrap().to_string());
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn random_bytes_come_at_most_a_mebibyte_at_once() {
    let run = |bytes: u32| {
        let import = r#"(import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))"#;
        let body = format!(
            "(drop (call $random (i32.shl (memory.grow (i32.const 17)) (i32.const 16)) (i32.const {bytes})))"
        );
        compile(patient(), &reactor(import, &body))
            .unwrap()
            .generate(&doing("", 0), None)
    };
    run(1 << 20).unwrap();
    assert_error(
        &run((1 << 20) + 1).unwrap_err(),
        Cause::Trap,
        "asked for more than 1 MiB of random bytes",
    );
}

#[tokio::test]
async fn printing_and_sleeping_do_not_disturb_a_callers_tokio_runtime() {
    assert_eq!(
        guest()
            .generate(&doing("flood,sleep", 3), None)
            .unwrap()
            .log,
        "xxx"
    );
}
