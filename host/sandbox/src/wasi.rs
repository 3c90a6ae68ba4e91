//! WASI 0.2, linked so that ordinary toolchains work, and granting nothing.
//!
//! wasmtime-wasi supplies the empty file system, environment and network. Clocks, randomness and output are ours,
//! so that what a module sees does not change with a dependency.

use std::time::Duration;

use wasmtime::component::{HasSelf, Linker, Resource, ResourceTable};
use wasmtime_wasi::{
    WasiCtx, WasiCtxView, WasiView,
    p2::{
        DynInputStream, DynOutputStream, DynPollable, Pollable,
        bindings::{
            cli::{stderr, stdout},
            clocks::{monotonic_clock, wall_clock},
            random::{insecure, insecure_seed, random},
        },
        subscribe,
    },
};

use crate::{
    error::{Cause, Fault},
    limits::{Limits, Meter, Size},
    log::{Log, Stream},
    start_state::StartState,
};

/// The time at which every call begins: 2000-01-01T00:00:00Z.
const WALL_CLOCK_SECONDS: u64 = 946_684_800;
/// Go's runtime takes 0 for a broken clock.
const MONOTONIC_CLOCK_NANOSECONDS: u64 = 1;
/// The most random bytes in one request. The host makes them, where neither fuel nor the deadline can stop it.
const MAX_RANDOM_BYTES: u64 = 1 << 20;
/// Handles live in the host's memory, outside the memory limit. Real modules hold a handful.
const MAX_HANDLES: usize = 1024;

/// A sleep costs next to no fuel, so an endless sleeper would otherwise end only at the deadline.
const MAX_SLEEPS: u64 = 10_000;

/// The handles that an instance has open.
pub(crate) enum OpenHandles {
    Nothing,
    /// As the WASI adapter leaves them once a module has looked at any file descriptor.
    StandardStreams,
    Other,
}

/// The host's side of one instance.
pub(crate) struct Guest {
    wasi: WasiCtx,
    handles: ResourceTable,
    state: StartState,
    pub(crate) log: Log,
    pub(crate) meter: Meter,
}

impl Guest {
    pub(crate) fn new(limits: &Limits, start: StartState) -> Self {
        let arguments: &[&str] = if start.has_program_name {
            &["module"]
        } else {
            &[]
        };
        let wasi = WasiCtx::builder()
            .args(arguments)
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .build();
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(MAX_HANDLES);
        Self {
            wasi,
            handles,
            state: start,
            log: Log::new(limits.log_bytes),
            meter: Meter::new(limits),
        }
    }

    /// The state from which a later instance can take over, once this one has used so much fuel. `None` if this one has
    /// printed, because the later one's log would lack that.
    pub(crate) fn state_after(&self, fuel: u64) -> Option<StartState> {
        if !self.log.is_empty() {
            return None;
        }
        Some(StartState { fuel, ..self.state })
    }

    pub(crate) fn open_handles(&mut self) -> OpenHandles {
        let has_standard_streams = self.has_handle::<DynInputStream>(0)
            && self.has_handle::<DynOutputStream>(1)
            && self.has_handle::<DynOutputStream>(2);
        match self.handles.iter_mut().count() {
            0 => OpenHandles::Nothing,
            3 if has_standard_streams => OpenHandles::StandardStreams,
            _ => OpenHandles::Other,
        }
    }

    fn has_handle<T: 'static>(&self, number: u32) -> bool {
        self.handles.get::<T>(&Resource::new_borrow(number)).is_ok()
    }

    /// SplitMix64. The sequence is part of the guest interface: it decides the order of a module's hash maps.
    fn next_random(&mut self) -> u64 {
        let state = self.state.random_state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        self.state.random_state = state;
        let mixed = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    fn random_bytes(&mut self, count: u64) -> wasmtime::Result<Vec<u8>> {
        if count > MAX_RANDOM_BYTES {
            let text = format!(
                "asked for more than {} of random bytes at once",
                Size(MAX_RANDOM_BYTES)
            );
            return Err(Fault::new(Cause::Trap, text).into());
        }
        let count = count as usize;
        let mut bytes = Vec::new();
        while bytes.len() < count {
            bytes.extend(self.next_random().to_le_bytes());
        }
        bytes.truncate(count);
        Ok(bytes)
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

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: &mut self.wasi,
            table: &mut self.handles,
        }
    }
}

impl monotonic_clock::Host for Guest {
    fn now(&mut self) -> wasmtime::Result<u64> {
        Ok(MONOTONIC_CLOCK_NANOSECONDS.saturating_add(self.state.slept_nanoseconds))
    }

    fn resolution(&mut self) -> wasmtime::Result<u64> {
        Ok(1)
    }

    fn subscribe_instant(&mut self, instant: u64) -> wasmtime::Result<Resource<DynPollable>> {
        let now = monotonic_clock::Host::now(self)?;
        self.subscribe_duration(instant.saturating_sub(now))
    }

    /// The time passes at once. Go's collector polls with no wait at all, which is no sleep.
    fn subscribe_duration(&mut self, nanoseconds: u64) -> wasmtime::Result<Resource<DynPollable>> {
        if nanoseconds > 0 {
            self.state.sleeps += 1;
        }
        if self.state.sleeps > MAX_SLEEPS {
            return Err(Fault::new(
                Cause::Sleep,
                format!("slept or waited more often than the limit of {MAX_SLEEPS} times"),
            )
            .into());
        }
        self.state.slept_nanoseconds = self.state.slept_nanoseconds.saturating_add(nanoseconds);
        let timer = self.handles.push(Elapsed)?;
        subscribe(&mut self.handles, timer)
    }
}

/// A timer that has already run out.
struct Elapsed;

#[wasmtime_wasi::async_trait]
impl Pollable for Elapsed {
    async fn ready(&mut self) {}
}

impl wall_clock::Host for Guest {
    fn now(&mut self) -> wasmtime::Result<wall_clock::Datetime> {
        let slept = Duration::from_nanos(self.state.slept_nanoseconds);
        Ok(wall_clock::Datetime {
            seconds: WALL_CLOCK_SECONDS + slept.as_secs(),
            nanoseconds: slept.subsec_nanos(),
        })
    }

    fn resolution(&mut self) -> wasmtime::Result<wall_clock::Datetime> {
        Ok(wall_clock::Datetime {
            seconds: 0,
            nanoseconds: 1,
        })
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
