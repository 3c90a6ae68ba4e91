//! Each limit, kept and exceeded.

use std::{thread, time::Duration};

use capi_sandbox::{Cause, Limits, Options};
use serde_json::json;

use crate::support::*;

#[test]
fn a_file_at_the_size_limit_loads_and_one_byte_more_does_not() {
    let file = reactor("", "");
    let size = file.len() as u64;
    assert_eq!(
        compile(
            Limits {
                module_bytes: size,
                ..patient()
            },
            &file
        )
        .unwrap()
        .size(),
        size
    );
    let error = compile(
        Limits {
            module_bytes: size - 1,
            ..patient()
        },
        &file,
    )
    .unwrap_err();
    let text = format!(
        "exceeded the module size limit of {} bytes (--max-module-size)",
        size - 1
    );
    assert_error(&error, Cause::ModuleSize, &text);
}

#[test]
fn the_memory_that_a_call_reports_is_exactly_enough() {
    let request = doing("allocate", 8 << 20);
    let used = guest().generate(&request, None).unwrap().usage.memory_bytes;
    assert!((8 << 20..10 << 20).contains(&used), "{used}");
    limited(Limits {
        memory_bytes: used,
        ..patient()
    })
    .generate(&request, None)
    .unwrap();
    let module = limited(Limits {
        memory_bytes: used - 1,
        ..patient()
    });
    assert_fails(
        &module,
        &request,
        Cause::Memory,
        "exceeded the memory limit",
    );
}

#[test]
fn a_leak_ends_at_the_default_memory_limit() {
    assert_fails(
        guest(),
        &doing("leak", 0),
        Cause::Memory,
        "exceeded the memory limit of 128 MiB (--max-memory)",
    );
}

#[test]
fn memories_count_together() {
    let file = reactor("", "");
    let two_memories = reactor("(memory 4)", "");
    let limits = Limits {
        memory_bytes: 7 << 16,
        ..patient()
    };
    compile(limits.clone(), &file)
        .unwrap()
        .describe(&Default::default())
        .unwrap();
    let error = compile(limits, &two_memories)
        .unwrap()
        .describe(&Default::default())
        .unwrap_err();
    assert_error(
        &error,
        Cause::Memory,
        "exceeded the memory limit of 448 KiB (--max-memory)",
    );
}

#[test]
fn a_request_that_cannot_fit_in_memory_is_refused_before_the_call() {
    let items: Vec<_> = (0..5)
        .map(|n| {
            item(
                &n.to_string(),
                "MachinePool",
                "spec.template.spec.infrastructureRef",
                "T",
                json!([]),
            )
        })
        .collect();
    let variables = json!([{"name": "large", "value": "x".repeat(1 << 20)}]);
    let request = parse(&json!({"variables": variables, "items": items}));
    assert_fails(
        &limited(Limits {
            memory_bytes: 4 << 20,
            ..patient()
        }),
        &request,
        Cause::Memory,
        "exceeded",
    );
}

#[test]
fn a_call_passes_with_the_fuel_that_it_reports_and_fails_with_less() {
    let request = doing("count", 100_000);
    let used = guest().generate(&request, None).unwrap().usage.fuel;
    assert!(used > 100_000, "{used}");
    assert_eq!(
        limited(Limits {
            fuel: used + 1,
            ..patient()
        })
        .generate(&request, None)
        .unwrap()
        .usage
        .fuel,
        used
    );
    let fuel = used * 9 / 10;
    let text = format!("exceeded the fuel limit of {fuel} (--max-fuel)");
    assert_fails(
        &limited(Limits { fuel, ..patient() }),
        &request,
        Cause::Fuel,
        &text,
    );
}

#[test]
fn a_loop_ends_at_the_default_fuel_limit() {
    assert_fails(
        guest(),
        &doing("loop", 0),
        Cause::Fuel,
        "exceeded the fuel limit of 2000000000 (--max-fuel)",
    );
}

#[test]
fn a_loop_with_fuel_to_spare_ends_at_the_deadline_even_if_the_caller_would_wait() {
    let module = limited(Limits {
        fuel: u64::MAX,
        deadline: Duration::from_millis(500),
        ..patient()
    });
    let error = assert_fails(
        &module,
        &doing("loop", 0),
        Cause::Deadline,
        "exceeded the deadline of 500ms (--deadline)",
    );
    assert_eq!(
        module
            .generate(&doing("loop", 0), Some(Duration::MAX))
            .unwrap_err(),
        error
    );
}

#[test]
fn a_shorter_timeout_of_the_caller_ends_a_loop() {
    let module = limited(Limits {
        fuel: u64::MAX,
        ..patient()
    });
    let error = module
        .validate(&doing("loop", 0), Some(Duration::from_millis(20)))
        .unwrap_err();
    assert_error(&error, Cause::Deadline, "exceeded the caller's timeout");
}

#[test]
fn a_loop_that_keeps_the_host_busy_for_little_fuel_ends_at_the_deadline() {
    let import = r#"(import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))"#;
    // All of it takes less than one portion of fuel.
    let body =
        "(local $left i32) (local.set $left (i32.const 500)) (drop (memory.grow (i32.const 1)))
        (loop (drop (call $random (i32.const 0x40000) (i32.const 0x10000)))
            (br_if 0 (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))";
    let module = compile(patient(), &reactor(import, body)).unwrap();
    module.describe(&doing("", 0).settings).unwrap();
    let error = module
        .generate(&doing("", 0), Some(Duration::from_millis(1)))
        .unwrap_err();
    assert_error(&error, Cause::Deadline, "exceeded the caller's timeout");
    assert!(module.generate(&doing("", 0), None).unwrap().usage.fuel < 250_000);
}

#[test]
fn a_call_that_spans_many_portions_of_fuel_passes_within_its_deadline() {
    guest()
        .generate(&doing("count", 100_000_000), None)
        .unwrap();
}

#[test]
fn an_answer_at_the_output_limit_passes_and_a_larger_one_does_not() {
    let text = "exceeded the output limit of 4 MiB (--max-output)";
    assert_eq!(
        guest()
            .generate(&doing("answer-bytes", 4 << 20), None)
            .unwrap()
            .value[0]
            .patch
            .len(),
        4 << 20
    );
    for too_much in [
        doing("answer-bytes", (4 << 20) + 1),
        doing("answer-bytes", 30 << 20),
        doing("answer-patches", 200_000),
    ] {
        assert_fails(guest(), &too_much, Cause::Output, text);
    }
}

#[test]
fn a_log_at_the_limit_is_whole_and_a_flood_is_cut_without_failing() {
    let kept = "x".repeat(64 << 10);
    assert_eq!(
        guest()
            .generate(&doing("flood", 64 << 10), None)
            .unwrap()
            .log,
        kept
    );
    let outcome = guest()
        .generate(&doing("flood,mark", 20 << 20), None)
        .unwrap();
    assert_eq!(
        outcome.log,
        format!("{kept}\n[log truncated at 64 KiB (--max-log)]\n")
    );
    assert_eq!(outcome.value.len(), 1);
}

#[test]
fn a_small_output_limit_does_not_fail_writes_to_the_log() {
    let module = limited(Limits {
        output_bytes: 100,
        log_bytes: 1 << 20,
        ..patient()
    });
    assert_eq!(
        module
            .generate(&doing("flood", 1 << 20), None)
            .unwrap()
            .log
            .len(),
        1 << 20
    );
}

#[test]
fn tables_may_start_at_or_grow_to_the_limit_but_no_further() {
    let text = "exceeded the table limit of 100000 elements (--max-table-elements)";
    let run = |items: &str, body: &str| {
        compile(patient(), &reactor(items, body))?.generate(&doing("", 0), None)
    };
    let grow = |by: u32| format!("(drop (table.grow (ref.null func) (i32.const {by})))");
    run("(table 100000 funcref)", "").unwrap();
    run("(table 1 funcref)", &grow(99_999)).unwrap();
    assert_error(
        &run("(table 100001 funcref)", "").unwrap_err(),
        Cause::Table,
        text,
    );
    assert_error(
        &run("(table 1 funcref)", &grow(100_000)).unwrap_err(),
        Cause::Table,
        text,
    );
    assert_error(
        &run("(table 60000 funcref) (table 60000 funcref)", "").unwrap_err(),
        Cause::Table,
        text,
    );
}

#[test]
fn growth_that_a_modules_own_maximum_refuses_is_not_counted() {
    let body = "(drop (table.grow (ref.null func) (i32.const 60000)))".repeat(2);
    compile(patient(), &reactor("(table 1 2 funcref)", &body))
        .unwrap()
        .generate(&doing("", 0), None)
        .unwrap();
}

#[test]
fn more_callers_than_slots_wait_and_all_get_answers() {
    let module = guest_with(Options {
        concurrent_calls: 2,
        ..options(patient())
    });
    thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| {
                for _ in 0..10 {
                    assert_eq!(
                        module
                            .generate(&doing("count,mark", 100_000), None)
                            .unwrap()
                            .value
                            .len(),
                        1
                    );
                    assert_eq!(
                        module.generate(&doing("abort", 0), None).unwrap_err().cause,
                        Cause::Trap
                    );
                }
            });
        }
    });
}

#[test]
fn a_caller_that_tidies_later_keeps_its_slot_until_then_and_never_waits_for_itself() {
    let module = guest_with(Options {
        concurrent_calls: 1,
        answer_cache_bytes: 0,
        ..options(patient())
    });
    let (holder, request) = (module.tidying_when_dropped(), doing("mark", 0));
    let answer = holder.generate(&request, None).unwrap().value;
    thread::scope(|scope| {
        let other = scope.spawn(|| module.generate(&request, None).unwrap().value);
        thread::sleep(Duration::from_millis(300));
        assert!(!other.is_finished());
        drop(holder);
        assert_eq!(other.join().unwrap(), answer);
    });
}

#[test]
fn the_largest_limits_still_make_a_working_sandbox() {
    let most = u64::MAX;
    let limits = Limits {
        module_bytes: most,
        compile_bytes: most,
        compile_time: Duration::MAX,
        memory_bytes: most,
        fuel: most,
        deadline: Duration::MAX,
        output_bytes: most,
        log_bytes: most,
        table_elements: most,
    };
    assert_eq!(
        limited(limits)
            .generate(&doing("flood", 3), None)
            .unwrap()
            .log,
        "xxx"
    );
}
