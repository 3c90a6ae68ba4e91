//! Which files are modules.

use capi_sandbox::{Cause, Options, Sandbox, digest};
use rayon::prelude::*;

use crate::support::*;

#[test]
fn a_digest_is_sha256_in_hex() {
    assert_eq!(
        digest(b"abc"),
        "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    );
}

#[test]
fn a_module_knows_its_file_under_any_name() {
    let (file, renamed) = (guest_bytes(), guest().named("other"));
    assert_eq!((guest().reference(), renamed.reference()), (NAME, "other"));
    assert_eq!(
        (renamed.digest(), renamed.size()),
        (digest(&file).as_str(), file.len() as u64)
    );
    assert!(renamed.code_size() > renamed.size());
    let package = format!("package capi-wasm:patch@{};", renamed.interface_version());
    assert!(include_str!("../../../../wit/1.0.0/patch.wit").starts_with(&package));
}

#[test]
fn a_preview_1_reactor_is_initialised_can_print_and_keeps_its_digest() {
    let items = r#"
        (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
        (data (i32.const 128) "\88\00\00\00\03\00\00\00no\n")
        (func (export "_initialize") (i32.store16 (i32.const 136) (i32.const 0x6b6f)))
        (func (export "capi-wasm:patch@1.0.0"))
        (func (export "cabi_post_generate") (param i32))"#;
    let file = reactor(
        items,
        "(drop (call $write (i32.const 1) (i32.const 128) (i32.const 1) (i32.const 160)))",
    );
    let module = compile(patient(), &file).unwrap();
    assert_eq!(module.generate(&doing("", 0), None).unwrap().log, "ok\n");
    assert_eq!(module.digest(), digest(&file));
}

#[test]
fn only_a_core_module_that_names_its_version_gets_a_program_name() {
    let count = r#"(import "wasi_snapshot_preview1" "args_sizes_get" (func $sizes (param i32 i32) (result i32)))"#;
    let trap_if_any = "(drop (call $sizes (i32.const 128) (i32.const 132))) (if (i32.load (i32.const 128)) (then unreachable))";
    let has_arguments = |version: &str| {
        let module = compile(
            patient(),
            &reactor(&format!("{count} {version}"), trap_if_any),
        )
        .unwrap();
        module.generate(&doing("", 0), None).is_err()
    };
    assert_eq!(
        [
            has_arguments(""),
            has_arguments(r#"(func (export "capi-wasm:patch@1.0.0"))"#)
        ],
        [false, true]
    );
}

#[test]
fn a_file_that_is_not_a_module_of_our_world_says_why() {
    let wat = |text: &str| wat::parse_str(text).unwrap();
    let wrong_types = r#"(component
        (core module $m (func (export "f")))
        (core instance $i (instantiate $m))
        (func $f (canon lift (core func $i "f")))
        (export "describe" (func $f)) (export "generate" (func $f)) (export "validate" (func $f)))"#;
    let wrong_world = "does not implement the world capi-wasm:patch/module@1.0.0";
    let whole = guest_bytes();
    for (file, text, detail) in [
        (Vec::new(), "is not a WebAssembly component", "header"),
        (
            b"(component)".to_vec(),
            "is not a WebAssembly component",
            "header",
        ),
        (
            whole[..whole.len() / 2].to_vec(),
            "could not be compiled",
            "failed to parse",
        ),
        (
            reactor("", "")[..30].to_vec(),
            "is not valid WebAssembly",
            "end-of-file",
        ),
        (
            wat("(module)"),
            wrong_world,
            "core module, not a component, and does not export `describe`",
        ),
        (
            reactor(r#"(func (export "_start"))"#, ""),
            wrong_world,
            "-buildmode=c-shared",
        ),
        (
            reactor(r#"(import "env" "helper" (func))"#, ""),
            wrong_world,
            "env::helper",
        ),
        (
            wat(r#"(module (func (export "capi-wasm:patch@2.0.0")))"#),
            "was built for version 2.0.0 of the guest interface",
            "1.0.0",
        ),
        (wat("(component)"), wrong_world, "`describe`"),
        (wat(wrong_types), wrong_world, "`describe`"),
        (
            wat(r#"(component (import "capi-wasm:patch/types@2.0.0" (instance)))"#),
            "was built for version 2.0.0 of the guest interface",
            "1.0.0",
        ),
        (
            wat(
                r#"(component (import "wasi:http/outgoing-handler@0.2.0" (instance (export "handle" (func)))))"#,
            ),
            "needs an import that the sandbox does not provide",
            "wasi:http/outgoing-handler",
        ),
    ] {
        let error = compile(patient(), &file).unwrap_err();
        assert_error(&error, Cause::InvalidModule, text);
        assert!(error.message.contains(detail), "{error}");
    }
}

#[test]
fn every_rayon_worker_may_compile_at_once() {
    let sandbox = Sandbox::new(Options {
        cache_dir: None,
        ..options(patient())
    })
    .unwrap();
    let file = reactor("", "");
    (0..16).into_par_iter().for_each(|_| {
        assert_eq!(
            sandbox.compile(NAME, &file).unwrap().digest(),
            digest(&file)
        )
    });
}
