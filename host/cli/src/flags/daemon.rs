//! Logs, probes and signals, for the commands that keep running.

use std::{
    io::{self, IsTerminal},
    net::SocketAddr,
};

use anyhow::Context;
use capi_extension::{Operations, listen};
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;
use tracing_subscriber::{
    Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt,
};

use super::listen_address;

const OPERATION: &str = "Operation";

#[derive(clap::Args)]
pub(crate) struct DaemonFlags {
    /// Serve /healthz, /readyz and /metrics at this address, over plain HTTP
    #[arg(long, value_name = "ADDR", value_parser = listen_address, help_heading = OPERATION)]
    health_listen: Option<SocketAddr>,
    /// The format of the log, which goes to stderr
    #[arg(long, value_name = "FORMAT", value_enum, default_value = "json", help_heading = OPERATION)]
    log_format: LogFormat,
    /// How much to log: error, warn, info or debug. The values of variables are never logged
    #[arg(long, value_name = "LEVEL", default_value = "info", help_heading = OPERATION)]
    log_level: Level,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Json,
    Text,
}

impl DaemonFlags {
    /// Starts logging and the probes. SIGTERM or SIGINT cancels [`Operations::stop`]; a second one ends the process.
    ///
    /// A caveat is the first line of the log.
    pub(crate) async fn start(&self, caveat: Option<String>) -> anyhow::Result<Operations> {
        #[cfg(target_os = "linux")]
        avoid_huge_pages();
        self.start_logging();
        if let Some(caveat) = caveat {
            tracing::warn!("{caveat}");
        }
        return_memory_soon();
        let operations = Operations::default();
        stop_on_signal(operations.clone()).context("cannot handle signals")?;
        if let Some(address) = self.health_listen {
            let listener = listen(address).await?;
            tracing::info!(address = %listener.local_addr()?, "serving health and metrics");
            tokio::spawn(operations.clone().serve(listener));
        }
        Ok(operations)
    }

    fn start_logging(&self) {
        let lines = fmt::layer().with_writer(io::stderr);
        let lines = match self.log_format {
            LogFormat::Json => lines
                .json()
                .flatten_event(true)
                .with_span_list(false)
                .boxed(),
            LogFormat::Text => lines.with_ansi(io::stderr().is_terminal()).boxed(),
        };
        // Libraries log whole objects, even in warnings, so only our own crates may write to the log.
        let ours = Targets::new().with_target("capi_", self.log_level);
        tracing_subscriber::registry().with(lines).with(ours).init();
    }
}

/// The allocator asks for huge pages, which double the resident memory of a process that has compiled modules.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "the standard library has no prctl")]
fn avoid_huge_pages() {
    let on: libc::c_ulong = 1;
    let unused: libc::c_ulong = 0;
    // SAFETY: this option takes no pointers. A kernel that lacks it returns an error, which costs only memory.
    unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, on, unused, unused, unused) };
}

/// The allocator keeps freed memory for a second, and past that while the process is idle. After a few compilations
/// that is a third of all it holds.
#[expect(unsafe_code, reason = "mimalloc's options are a C API")]
fn return_memory_soon() {
    /// `mi_option_purge_delay`, in milliseconds. The bindings do not name it.
    const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;
    // SAFETY: this stores one integer, before any module is compiled or called.
    unsafe { libmimalloc_sys::mi_option_set(PURGE_DELAY, 10) };
}

fn stop_on_signal(operations: Operations) -> io::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            if operations.stop.is_cancelled() {
                tracing::warn!("stopping at once");
                std::process::exit(1);
            }
            operations.stop.cancel();
            tracing::info!("stopping");
        }
    });
    Ok(())
}
