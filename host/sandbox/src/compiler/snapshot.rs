//! A module as it is once its runtime has started. Go's start takes longer than most calls, and is always the same.

use std::time::Duration;

use wasmtime::{
    Store,
    component::{Component, Instance, Lift, WasmList},
};
use wasmtime_wizer::{ComponentInstanceState, Wizer};

use super::{Effort, segments, streams};
use crate::{
    Clock, Limits, call, deadline, engine,
    wasi::{self, Guest, Holdings, Start},
};

/// Beyond twice the file, for the heap.
const SPARE_BYTES: u64 = 16 << 20;

/// `None` if the start fails, or leaves anything on the host's side that cannot be made again. Each call then goes
/// through the start itself, with the same result.
pub(super) fn take(component: &[u8], fresh: Start, limits: &Limits) -> Option<(Vec<u8>, Start)> {
    let wizer = Wizer::new();
    let (context, instrumented) = wizer.instrument_component(component).ok()?;
    let engine = engine::for_compiling(Effort::Quick, None).ok()?;
    let instrumented = Component::from_binary(&engine, &instrumented).ok()?;
    // Fuel and the compiler's own limits end it. A busy machine must not decide whether there is a snapshot.
    let mut store = call::limited_store(
        &engine,
        &Limits {
            deadline: Duration::MAX,
            ..limits.clone()
        },
        Clock::Wall,
        fresh,
        None,
    );
    let instance = deadline::finish(
        wasi::linker(&engine)
            .ok()?
            .instantiate_async(&mut store, &instrumented),
    )
    .ok()?;
    let start = store.data().start(limits.fuel - store.get_fuel().ok()?)?;
    if store.data().meter.memory_bytes > 2 * component.len() as u64 + SPARE_BYTES {
        return None;
    }
    // What follows is our own reading.
    store.set_fuel(u64::MAX).ok()?;
    store.set_hostcall_fuel(usize::MAX);
    let holdings = store.data_mut().holdings();
    let snapshot =
        deadline::finish(wizer.snapshot_component(&context, &mut Started { store, instance }))
            .ok()?;
    let mut snapshot = segments::without_leftovers(&snapshot).ok()?;
    match holdings {
        Holdings::Nothing => {}
        Holdings::StandardStreams => streams::reopen(&mut snapshot)?,
        Holdings::Other => return None,
    }
    Some((snapshot, start))
}

struct Started {
    store: Store<Guest>,
    instance: Instance,
}

impl Started {
    /// Calls one of the accessors that the instrumentation added.
    async fn get<T: Lift + 'static>(&mut self, interface: &str, name: &str) -> T {
        let Self { store, instance } = self;
        let interface = instance.get_export_index(&mut *store, None, interface);
        let export = instance
            .get_export_index(&mut *store, interface.as_ref(), name)
            .expect("wizer added it");
        let accessor = instance
            .get_typed_func::<(), (T,)>(&mut *store, export)
            .expect("wizer gave it this type");
        accessor
            .call_async(store, ())
            .await
            .expect("it only reads")
            .0
    }
}

impl ComponentInstanceState for Started {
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
