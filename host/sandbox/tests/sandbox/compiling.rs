//! The compiler's child process, and its two efforts.

use std::{thread, time::Duration};

use capi_sandbox::{Cause, Effort, Limits, Options, Sandbox};
use capi_testkit::costly_to_compile;

use crate::support::*;

#[test]
fn a_small_module_that_is_costly_to_compile_ends_at_either_limit() {
    let file = costly_to_compile(4000);
    let error = compile(
        Limits {
            compile_bytes: 100 << 20,
            ..patient()
        },
        &file,
    )
    .unwrap_err();
    assert_error(
        &error,
        Cause::Compile,
        "exceeded the compiler's memory limit of 100 MiB (--max-compile-memory)",
    );
    let error = compile(
        Limits {
            compile_time: Duration::from_millis(200),
            ..patient()
        },
        &file,
    )
    .unwrap_err();
    assert_error(
        &error,
        Cause::Compile,
        "exceeded the compiler's CPU time limit of 200ms (--max-compile-time)",
    );
}

#[test]
fn data_at_both_ends_of_a_large_memory_makes_no_large_image() {
    let file = reactor(
        r#"(memory $far 2000) (data (memory $far) (i32.const 0) "a") (data (memory $far) (i32.const 131000000) "z")"#,
        "",
    );
    let module = compile(
        Limits {
            compile_bytes: 100 << 20,
            ..patient()
        },
        &file,
    )
    .unwrap();
    assert!(module.code_size() < 1 << 20, "{}", module.code_size());
}

#[test]
fn a_small_module_does_not_wait_for_a_long_compilation() {
    let limits = Limits {
        compile_bytes: 2 << 30,
        compile_time: Duration::from_secs(12),
        ..patient()
    };
    let sandbox = Sandbox::new(Options {
        cache_dir: None,
        ..options(limits)
    })
    .unwrap();
    let costly = costly_to_compile(6000);
    thread::scope(|scope| {
        let long = scope.spawn(|| sandbox.compile("costly", &costly).unwrap_err().cause);
        thread::sleep(Duration::from_millis(300));
        sandbox.compile(NAME, &reactor("", "")).unwrap();
        assert!(!long.is_finished());
        assert_eq!(long.join().unwrap(), Cause::Compile);
    });
}

#[test]
fn recursion_that_fits_the_stack_also_fits_when_compiled_quickly() {
    let steps = "(i32.store (i32.const 256) (i32.add (i32.load (i32.const 260)) (local.get 0)))"
        .repeat(300);
    let deeper = "(if (local.get 0) (then (call $deep (i32.sub (local.get 0) (i32.const 1)))))";
    let file = reactor(
        &format!("(func $deep (param i32) {steps} {deeper})"),
        "(call $deep (i32.const 2000))",
    );
    for effort in [Effort::Quick, Effort::Full] {
        let module = Sandbox::new(Options {
            effort,
            cache_dir: None,
            ..options(patient())
        })
        .unwrap()
        .compile(NAME, &file)
        .unwrap();
        module.generate(&doing("", 0), None).unwrap();
    }
}

/// Takes random bytes and fuel as it starts, and then does `also`. Its calls print those bytes and further ones.
fn runtime(also: &str) -> Vec<u8> {
    let items = format!(
        r#"
        (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "fd_fdstat_get" (func $look (param i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "fd_close" (func $close (param i32) (result i32)))
        (data (i32.const 128) "\88\00\00\00\10\00\00\00")
        (func $print (param i32) (drop (call $write (local.get 0) (i32.const 128) (i32.const 1) (i32.const 160))))
        (func (export "_initialize") (local $left i32)
            (drop (call $random (i32.const 136) (i32.const 8)))
            (local.set $left (i32.const 100000))
            (loop (br_if 0 (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
            {also})"#
    );
    let body = "(drop (call $random (i32.const 144) (i32.const 8)))
        (call $print (i32.const 1)) (call $print (i32.const 2))";
    reactor(&items, body)
}

#[test]
fn a_runtime_that_was_started_ahead_gives_the_same_answer_for_the_same_fuel() {
    for (case, file, has_snapshot) in [
        ("it opens nothing", runtime(""), true),
        (
            "it looks at stdout, as Go does",
            runtime("(drop (call $look (i32.const 1) (i32.const 256)))"),
            true,
        ),
        (
            "its code names a data segment",
            runtime("(memory.init 2 (i32.const 0) (i32.const 0) (i32.const 0))"),
            true,
        ),
        (
            "its memory is larger than an answer may be",
            runtime("(drop (memory.grow (i32.const 100)))"),
            true,
        ),
        (
            "it closes stdin",
            runtime("(drop (call $close (i32.const 0)))"),
            false,
        ),
        ("it prints", runtime("(call $print (i32.const 1))"), false),
        ("a component", guest_bytes(), false),
    ] {
        let [quick, full] = [Effort::Quick, Effort::Full].map(|effort| {
            let sandbox = Sandbox::new(Options {
                effort,
                cache_dir: None,
                ..options(patient())
            })
            .unwrap();
            let module = sandbox.compile(NAME, &file).unwrap();
            assert_eq!(
                module.has_snapshot(),
                has_snapshot && effort == Effort::Full,
                "{case}"
            );
            let outcome = module
                .generate(&doing("count,flood", 100_000), None)
                .unwrap();
            (outcome.log, outcome.usage.fuel, outcome.usage.memory_bytes)
        });
        assert!(!quick.0.is_empty() && quick.1 > 100_000, "{case}");
        assert_eq!(quick, full, "{case}");
    }
}
