//! A module as it is once its runtime has started. Go's start takes longer than most calls, and is always the same.

use std::time::Duration;

use wasmtime::{
    Store,
    component::{Component, Instance, Lift, WasmList},
};
use wasmtime_wizer::{ComponentInstanceState, Wizer};

use super::{segments, streams};
use crate::{
    call,
    clock::Clock,
    deadline,
    effort::Effort,
    engine,
    limits::Limits,
    start_state::StartState,
    wasi::{self, Guest, OpenHandles},
};

/// A snapshot's memory may be twice the size of the file, for the module's data, and this much more for its heap. A
/// larger one would take too much of the cache of compiled code.
const HEAP_ALLOWANCE_BYTES: u64 = 16 << 20;

pub(super) struct Snapshot {
    /// A component whose instances begin with the started runtime's memory.
    pub(super) component: Vec<u8>,
    pub(super) start: StartState,
}

/// `None` if the start fails, or leaves anything on the host's side that cannot be made again. Each call then goes
/// through the start itself, with the same result.
pub(super) fn take(component: &[u8], fresh: StartState, limits: &Limits) -> Option<Snapshot> {
    // Wizer adds exports through which it can read an instance's memories and globals.
    let wizer = Wizer::new();
    let (context, instrumented) = wizer.instrument_component(component).ok()?;
    let mut started = StartedInstance::new(&instrumented, fresh, limits).ok()?;

    let store = &mut started.store;
    let fuel_used = limits.fuel - store.get_fuel().ok()?;
    let start = store.data().state_after(fuel_used)?;
    if store.data().meter.memory_bytes > 2 * component.len() as u64 + HEAP_ALLOWANCE_BYTES {
        return None;
    }
    let open_handles = store.data_mut().open_handles();

    // From here on only Wizer's exports run, and the module's limits do not apply to them.
    store.set_fuel(u64::MAX).ok()?;
    store.set_hostcall_fuel(usize::MAX);
    let snapshot = deadline::run_to_end(wizer.snapshot_component(&context, &mut started)).ok()?;
    // The instance's memory counts towards the compiler's limit, and is no longer needed.
    drop(started);
    let mut component = segments::without_leftovers(&snapshot).ok()?;
    match open_handles {
        OpenHandles::Nothing => {}
        OpenHandles::StandardStreams => streams::reopen(&mut component)?,
        OpenHandles::Other => return None,
    }
    Some(Snapshot { component, start })
}

struct StartedInstance {
    store: Store<Guest>,
    instance: Instance,
}

impl StartedInstance {
    /// Instantiating a component is what starts its runtime.
    fn new(component: &[u8], fresh: StartState, limits: &Limits) -> wasmtime::Result<Self> {
        let engine = engine::for_compiling(Effort::Quick, None)?;
        let component = Component::from_binary(&engine, component)?;
        // A busy machine must not decide whether there is a snapshot, so only fuel and the compiler's limits end this.
        let limits = Limits {
            deadline: Duration::MAX,
            ..limits.clone()
        };
        let mut store = call::limited_store(&engine, &limits, Clock::Wall, fresh, None);
        let linker = wasi::linker(&engine)?;
        let instance = deadline::run_to_end(linker.instantiate_async(&mut store, &component))?;
        Ok(Self { store, instance })
    }

    /// Calls one of the exports that Wizer added.
    async fn get<T: Lift + 'static>(&mut self, interface: &str, name: &str) -> T {
        let Self { store, instance } = self;
        let interface = instance.get_export_index(&mut *store, None, interface);
        let export = instance
            .get_export_index(&mut *store, interface.as_ref(), name)
            .expect("wizer added it");
        let accessor = instance
            .get_typed_func::<(), (T,)>(&mut *store, export)
            .expect("wizer gave it this type");
        let (value,) = accessor.call_async(store, ()).await.expect("it only reads");
        value
    }
}

impl ComponentInstanceState for StartedInstance {
    async fn call_func_ret_list_u8(
        &mut self,
        interface: &str,
        name: &str,
        contents: impl FnOnce(&[u8]) + Send,
    ) {
        let memory: WasmList<u8> = self.get(interface, name).await;
        contents(memory.as_le_slice(&self.store));
    }

    async fn call_func_ret_s32(&mut self, interface: &str, name: &str) -> i32 {
        self.get(interface, name).await
    }

    async fn call_func_ret_s64(&mut self, interface: &str, name: &str) -> i64 {
        self.get(interface, name).await
    }

    async fn call_func_ret_f32(&mut self, interface: &str, name: &str) -> u32 {
        self.get::<f32>(interface, name).await.to_bits()
    }

    async fn call_func_ret_f64(&mut self, interface: &str, name: &str) -> u64 {
        self.get::<f64>(interface, name).await.to_bits()
    }
}
