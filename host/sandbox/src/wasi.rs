//! WASI 0.2, linked so that ordinary toolchains work, and granting nothing.
//!
//! wasmtime-wasi supplies the empty file system, environment and network. Clocks, randomness and output are ours,
//! so that what a module sees does not change with a dependency.

use wasmtime::component::{HasSelf, Linker, Resource, ResourceTable};
use wasmtime_wasi::{
    WasiCtx, WasiCtxView, WasiView,
    p2::{
        DynOutputStream, DynPollable, Pollable,
        bindings::{
            cli::{stderr, stdout},
            clocks::{monotonic_clock, wall_clock},
            random::{insecure, insecure_seed, random},
        },
        subscribe,
    },
};

use crate::{
    Limits,
    error::{Cause, Fault},
    limits::{Meter, Size},
    log::{Log, Stream},
};

/// 2000-01-01T00:00:00Z.
const WALL_CLOCK_SECONDS: u64 = 946_684_800;
/// Go's runtime takes 0 for a broken clock.
const MONOTONIC_CLOCK_NANOSECONDS: u64 = 1;
/// The host fills these outside the reach of fuel and the deadline.
const MAX_RANDOM_BYTES: u64 = 1 << 20;
/// Handles live in the host's memory, outside the memory limit. Real modules hold a handful.
const MAX_HANDLES: usize = 1024;

/// The host's side of one instance.
pub(crate) struct Guest {
    wasi: WasiCtx,
    handles: ResourceTable,
    random_state: u64,
    pub(crate) log: Log,
    pub(crate) meter: Meter,
}

impl Guest {
    pub(crate) fn new(limits: &Limits) -> Self {
        let wasi = WasiCtx::builder().allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false).build();
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(MAX_HANDLES);
        Self { wasi, handles, random_state: 0, log: Log::new(limits.log_bytes), meter: Meter::new(limits) }
    }

    /// SplitMix64. The sequence is part of the guest interface: it decides the order of a module's hash maps.
    fn next_random(&mut self) -> u64 {
        self.random_state = self.random_state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.random_state ^ (self.random_state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    fn random_bytes(&mut self, count: u64) -> wasmtime::Result<Vec<u8>> {
        if count > MAX_RANDOM_BYTES {
            let text = format!("asked for more than {} of random bytes at once", Size(MAX_RANDOM_BYTES));
            return Err(Fault::new(Cause::Trap, text).into());
        }
        Ok(std::iter::repeat_with(|| self.next_random().to_le_bytes()).flatten().take(count as usize).collect())
    }

    fn open_log(&mut self, stream: Stream) -> wasmtime::Result<Resource<DynOutputStream>> {
        Ok(self.handles.push(self.log.writer(stream))?)
    }
}

pub(crate) fn linker(engine: &wasmtime::Engine) -> wasmtime::Result<Linker<Guest>> {
    type Ours = HasSelf<Guest>;
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    linker.allow_shadowing(true);
    monotonic_clock::add_to_linker::<_, Ours>(&mut linker, |guest| guest)?;
    wall_clock::add_to_linker::<_, Ours>(&mut linker, |guest| guest)?;
    random::add_to_linker::<_, Ours>(&mut linker, |guest| guest)?;
    insecure::add_to_linker::<_, Ours>(&mut linker, |guest| guest)?;
    insecure_seed::add_to_linker::<_, Ours>(&mut linker, |guest| guest)?;
    stdout::add_to_linker::<_, Ours>(&mut linker, |guest| guest)?;
    stderr::add_to_linker::<_, Ours>(&mut linker, |guest| guest)?;
    Ok(linker)
}

/// A sleep would escape both fuel and the deadline.
pub(crate) fn tried_to_sleep() -> Fault {
    Fault::new(Cause::Sleep, "tried to sleep or wait; time stands still in the sandbox")
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.handles }
    }
}

impl monotonic_clock::Host for Guest {
    fn now(&mut self) -> wasmtime::Result<u64> {
        Ok(MONOTONIC_CLOCK_NANOSECONDS)
    }

    fn resolution(&mut self) -> wasmtime::Result<u64> {
        Ok(1)
    }

    fn subscribe_instant(&mut self, instant: u64) -> wasmtime::Result<Resource<DynPollable>> {
        self.subscribe_duration(instant.saturating_sub(MONOTONIC_CLOCK_NANOSECONDS))
    }

    /// Go's collector polls with no wait at all, which is no sleep.
    fn subscribe_duration(&mut self, nanoseconds: u64) -> wasmtime::Result<Resource<DynPollable>> {
        if nanoseconds > 0 {
            return Err(tried_to_sleep().into());
        }
        let timer = self.handles.push(Elapsed)?;
        subscribe(&mut self.handles, timer)
    }
}

struct Elapsed;

#[wasmtime_wasi::async_trait]
impl Pollable for Elapsed {
    async fn ready(&mut self) {}
}

impl wall_clock::Host for Guest {
    fn now(&mut self) -> wasmtime::Result<wall_clock::Datetime> {
        Ok(wall_clock::Datetime { seconds: WALL_CLOCK_SECONDS, nanoseconds: 0 })
    }

    fn resolution(&mut self) -> wasmtime::Result<wall_clock::Datetime> {
        Ok(wall_clock::Datetime { seconds: 0, nanoseconds: 1 })
    }
}

impl random::Host for Guest {
    fn get_random_bytes(&mut self, count: u64) -> wasmtime::Result<Vec<u8>> {
        self.random_bytes(count)
    }

    fn get_random_u64(&mut self) -> wasmtime::Result<u64> {
        Ok(self.next_random())
    }
}

impl insecure::Host for Guest {
    fn get_insecure_random_bytes(&mut self, count: u64) -> wasmtime::Result<Vec<u8>> {
        self.random_bytes(count)
    }

    fn get_insecure_random_u64(&mut self) -> wasmtime::Result<u64> {
        Ok(self.next_random())
    }
}

impl insecure_seed::Host for Guest {
    fn insecure_seed(&mut self) -> wasmtime::Result<(u64, u64)> {
        Ok((self.next_random(), self.next_random()))
    }
}

impl stdout::Host for Guest {
    fn get_stdout(&mut self) -> wasmtime::Result<Resource<DynOutputStream>> {
        self.open_log(Stream::Stdout)
    }
}

impl stderr::Host for Guest {
    fn get_stderr(&mut self) -> wasmtime::Result<Resource<DynOutputStream>> {
        self.open_log(Stream::Stderr)
    }
}
