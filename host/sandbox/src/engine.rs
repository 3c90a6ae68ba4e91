//! The wasmtime settings, and why each has its value.

use std::{num::NonZero, sync::Arc};

use wasmtime::{
    CacheStore, Config, Enabled, Engine, OptLevel, PoolingAllocationConfig, RegallocAlgorithm,
};

use crate::{effort::Effort, limits::Limits};

/// This is twice wasmtime's default, because interpreters need more.
pub(crate) const STACK_BYTES: usize = 1 << 20;
/// Code that was compiled quickly keeps every value on the stack, so its frames are about this many times larger.
const QUICK_STACK_FACTOR: usize = 64;
/// How many frames of a stack are shown: enough to get past a runtime's own, and to fit on a screen.
const SHOWN_FRAMES: usize = 24;

// The most that one component may have. Python's is the largest known: it has a core instance for each shared library,
// one memory and a few tables. What a component leaves unused costs only address space.
const MAX_CORE_INSTANCES: u32 = 256;
const MAX_MEMORIES: u32 = 4;
const MAX_TABLES: u32 = 16;

// wasmtime checks its bookkeeping against these, but reserves nothing for them. The bookkeeping grows with the number of
// functions, and interpreters have many.
const MAX_CORE_INSTANCE_BYTES: usize = 16 << 20;
const MAX_COMPONENT_INSTANCE_BYTES: usize = 64 << 20;

// wasmtime's pool has a *slot* for each memory and table, which one instance after another uses. Clearing a page is much
// cheaper than faulting it in again, so a slot keeps enough pages for a large request.
const RESIDENT_MEMORY_BYTES: usize = 2 << 20;
const RESIDENT_TABLE_BYTES: usize = 64 << 10;
/// A warm slot keeps its last module's data mapped for that module's next call. This many idle ones hold at most 32 MiB.
const MAX_WARM_SLOTS: u32 = 16;

/// An engine that can run `calls` instances at once.
pub(crate) fn for_running(limits: &Limits, calls: u32, effort: Effort) -> wasmtime::Result<Engine> {
    let mut pooled = config(effort);
    pooled.allocation_strategy(pool(limits, calls));
    // Where address space is restricted (ulimit -v, some ARM kernels) the pool does not fit. Calls are then slower.
    Engine::new(&pooled).or_else(|_| Engine::new(&config(effort)))
}

/// An engine whose code loads in one that [`for_running`] made.
pub(crate) fn for_compiling(
    effort: Effort,
    functions: Option<Arc<dyn CacheStore>>,
) -> wasmtime::Result<Engine> {
    let mut config = config(effort);
    if effort == Effort::Quick {
        config
            .cranelift_opt_level(OptLevel::None)
            .cranelift_regalloc_algorithm(RegallocAlgorithm::SinglePass);
    }
    if let Some(functions) = functions {
        config.enable_incremental_compilation(functions)?;
    }
    Engine::new(&config)
}

fn config(effort: Effort) -> Config {
    let mut config = Config::new();
    config.consume_fuel(true);
    let stack = match effort {
        Effort::Quick => STACK_BYTES * QUICK_STACK_FACTOR,
        Effort::Full => STACK_BYTES,
    };
    config.max_wasm_stack(stack);
    // The host's functions run on the same stack, and need some of their own.
    config.async_stack_size(stack + STACK_BYTES);
    // These are the two places where WebAssembly lets processors give different results.
    config
        .cranelift_nan_canonicalization(true)
        .relaxed_simd_deterministic(true);
    // A stack shows only names, so compiled code needs no tables of addresses, and loads faster.
    config
        .wasm_backtrace_max_frames(NonZero::new(SHOWN_FRAMES))
        .generate_address_map(false)
        .native_unwind_info(false);
    config
}

fn pool(limits: &Limits, calls: u32) -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(calls).total_stacks(calls);
    pool.max_core_instances_per_component(MAX_CORE_INSTANCES)
        .total_core_instances(calls * MAX_CORE_INSTANCES);
    pool.max_memories_per_component(MAX_MEMORIES)
        .max_memories_per_module(MAX_MEMORIES)
        .total_memories(calls * MAX_MEMORIES);
    pool.max_tables_per_component(MAX_TABLES)
        .max_tables_per_module(MAX_TABLES)
        .total_tables(calls * MAX_TABLES);
    pool.max_core_instance_size(MAX_CORE_INSTANCE_BYTES)
        .max_component_instance_size(MAX_COMPONENT_INSTANCE_BYTES);
    // Memory slots keep their default size, 4 GiB of address space, which spares bounds checks; the meter limits use.
    pool.table_elements(usize::try_from(limits.table_elements).unwrap_or(usize::MAX));
    pool.linear_memory_keep_resident(RESIDENT_MEMORY_BYTES)
        .table_keep_resident(RESIDENT_TABLE_BYTES);
    pool.max_unused_warm_slots(MAX_WARM_SLOTS)
        .pagemap_scan(Enabled::Auto);
    pool
}
