//! The wasmtime settings, and why each has its value.

use std::{num::NonZero, sync::Arc};

use wasmtime::{
    CacheStore, Config, Enabled, Engine, OptLevel, PoolingAllocationConfig, RegallocAlgorithm,
};

use crate::{Effort, Limits};

/// Twice wasmtime's default, for interpreters.
pub(crate) const STACK_BYTES: usize = 1 << 20;
/// Code that was compiled quickly keeps every value on the stack, and its frames are about this much larger.
const QUICK_FRAMES: usize = 64;

/// How much of a stack is shown.
const FRAMES: usize = 24;

// The shape of one component. Python's is the largest known: a core instance for each shared library, one memory and
// a few tables. An unused slot costs address space only.
const CORE_INSTANCES: u32 = 256;
const MEMORIES: u32 = 4;
const TABLES: u32 = 16;

/// Clearing a page is much cheaper than faulting it in again, so a slot keeps enough for a large request.
const RESIDENT_MEMORY_BYTES: usize = 2 << 20;
const RESIDENT_TABLE_BYTES: usize = 64 << 10;
/// A warm slot remembers its module's image. This many bound what idle slots hold to 32 MiB.
const WARM_SLOTS: u32 = 16;

/// An engine with room for `calls` instances at once.
pub(crate) fn start(limits: &Limits, calls: u32, effort: Effort) -> wasmtime::Result<Engine> {
    // Where address space is restricted (ulimit -v, some ARM kernels), calls are slower but work.
    Engine::new(config(effort).allocation_strategy(pool(limits, calls)))
        .or_else(|_| Engine::new(&config(effort)))
}

/// An engine whose code loads in one that [`start`] made.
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
    let stack = STACK_BYTES
        * if effort == Effort::Quick {
            QUICK_FRAMES
        } else {
            1
        };
    config
        .max_wasm_stack(stack)
        .async_stack_size(stack + STACK_BYTES);
    // The two places where WebAssembly lets processors differ.
    config
        .cranelift_nan_canonicalization(true)
        .relaxed_simd_deterministic(true);
    // A stack shows only names, so compiled code needs no tables of addresses, and loads faster.
    config
        .wasm_backtrace_max_frames(NonZero::new(FRAMES))
        .generate_address_map(false)
        .native_unwind_info(false);
    config
}

fn pool(limits: &Limits, calls: u32) -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(calls).total_stacks(calls);
    pool.max_core_instances_per_component(CORE_INSTANCES)
        .total_core_instances(calls * CORE_INSTANCES);
    pool.max_memories_per_component(MEMORIES)
        .max_memories_per_module(MEMORIES)
        .total_memories(calls * MEMORIES);
    pool.max_tables_per_component(TABLES)
        .max_tables_per_module(TABLES)
        .total_tables(calls * TABLES);
    // Only checks, not reservations. Bookkeeping grows with the number of functions, and interpreters have many.
    pool.max_core_instance_size(16 << 20)
        .max_component_instance_size(64 << 20);
    // Memory slots keep their default size, 4 GiB of address space, which spares bounds checks; the meter limits use.
    pool.table_elements(usize::try_from(limits.table_elements).unwrap_or(usize::MAX));
    pool.linear_memory_keep_resident(RESIDENT_MEMORY_BYTES)
        .table_keep_resident(RESIDENT_TABLE_BYTES);
    pool.max_unused_warm_slots(WARM_SLOTS)
        .pagemap_scan(Enabled::Auto);
    pool
}
