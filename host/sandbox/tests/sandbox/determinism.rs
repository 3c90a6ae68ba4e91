//! The same input gives the same bytes.

use serde_json::json;

use crate::support::*;

#[test]
fn the_clock_randomness_and_hash_order_are_the_same_in_every_call_and_sandbox() {
    let request = doing("observe", 0);
    let first = guest().generate(&request, None).unwrap();
    for module in [guest(), &limited(patient()), guest()] {
        let again = module.generate(&request, None).unwrap();
        assert_eq!(again.value, first.value);
        assert_eq!(
            (again.usage.fuel, again.usage.memory_bytes),
            (first.usage.fuel, first.usage.memory_bytes)
        );
    }
}

#[test]
fn a_call_starts_afresh_at_the_documented_time_with_canonical_nans() {
    for _ in 0..2 {
        let seen = answer(guest(), &doing("observe", 0));
        assert_eq!(seen["calls"], 1);
        assert_eq!(
            (&seen["seconds"], &seen["elapsed"]),
            (&json!(946_684_800), &json!(0))
        );
        assert_eq!(seen["nan"], "0x7ff8000000000000");
    }
}

/// Changing either value could change a module's output, and so roll machines when the host is upgraded.
#[test]
fn randomness_is_splitmix64_from_zero_and_the_monotonic_clock_reads_one() {
    let imports = r#"
        (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "clock_time_get" (func $clock (param i32 i64 i32) (result i32)))"#;
    let body = "
        (drop (call $random (i32.const 128) (i32.const 16)))
        (drop (call $clock (i32.const 1) (i64.const 0) (i32.const 144)))
        (if (i64.ne (i64.load (i32.const 128)) (i64.const 0xe220a8397b1dcdaf)) (then unreachable))
        (if (i64.ne (i64.load (i32.const 136)) (i64.const 0x6e789e6aa1b965f4)) (then unreachable))
        (if (i64.ne (i64.load (i32.const 144)) (i64.const 1)) (then unreachable))";
    compile(patient(), &reactor(imports, body))
        .unwrap()
        .generate(&doing("", 0), None)
        .unwrap();
}
