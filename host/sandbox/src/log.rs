//! What a module prints, and the panic message within it.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use wasmtime_wasi::p2::{DynOutputStream, OutputStream, Pollable, StreamResult};

use crate::limits::Size;

/// The most that a module is invited to write at once.
pub(crate) const MAX_WRITE_BYTES: usize = 64 << 10;
/// Enough for a panic's message and the stack trace after it.
const TAIL_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

#[derive(Clone)]
pub(crate) struct Log(Arc<Mutex<Buffers>>);

#[derive(Default)]
struct Buffers {
    limit: u64,
    /// The start of both streams, interleaved.
    head: Vec<u8>,
    truncated: bool,
    /// The end of stderr is kept apart, because a panic comes last and so would be lost from a truncated log.
    stderr_tail: Vec<u8>,
}

impl Log {
    pub(crate) fn new(limit: u64) -> Self {
        Self(Arc::new(Mutex::new(Buffers {
            limit,
            ..Buffers::default()
        })))
    }

    pub(crate) fn writer(&self, stream: Stream) -> DynOutputStream {
        Box::new(Writer {
            log: self.clone(),
            stream,
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        let buffers = self.0.lock();
        buffers.head.is_empty() && !buffers.truncated
    }

    pub(crate) fn text(&self) -> String {
        let buffers = self.0.lock();
        let text = String::from_utf8_lossy(&buffers.head);
        if buffers.truncated {
            format!(
                "{text}\n[log truncated at {} (--max-log)]\n",
                Size(buffers.limit)
            )
        } else {
            text.into_owned()
        }
    }

    /// What the module's runtime said as it died. The rest of the log stays out of errors, which tenants can read.
    pub(crate) fn panic_message(&self) -> Option<String> {
        let buffers = self.0.lock();
        let stderr = String::from_utf8_lossy(&buffers.stderr_tail);
        // Python is tried first, because its bindings are in Rust and follow a traceback with a panic of their own.
        python_exception(&stderr)
            .or_else(|| rust_panic(&stderr))
            .or_else(|| go_panic(&stderr))
    }
}

fn python_exception(stderr: &str) -> Option<String> {
    let (_, traceback) = stderr.rsplit_once("Traceback (most recent call last):\n")?;
    traceback
        .lines()
        .find(|line| !line.starts_with(' '))
        .map(str::to_owned)
}

fn rust_panic(stderr: &str) -> Option<String> {
    let (_, panic) = stderr.rsplit_once(" panicked at ")?;
    let (location, rest) = panic.split_once(":\n")?;
    let message = rest
        .split_once("\nnote: run with")
        .map_or(rest, |(message, _)| message);
    Some(format!("{} (at {location})", message.trim_end()))
}

fn go_panic(stderr: &str) -> Option<String> {
    for line in stderr.lines().rev() {
        for prefix in ["panic: ", "fatal error: "] {
            if let Some(message) = line.strip_prefix(prefix) {
                return Some(message.to_owned());
            }
        }
    }
    None
}

/// Always ready and never full, so that logging cannot change what a module computes.
struct Writer {
    log: Log,
    stream: Stream,
}

impl OutputStream for Writer {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let mut buffers = self.log.0.lock();
        let free = buffers.limit - buffers.head.len() as u64;
        let kept = free.min(bytes.len() as u64) as usize;
        buffers.head.extend_from_slice(&bytes[..kept]);
        if kept < bytes.len() {
            buffers.truncated = true;
        }
        if self.stream == Stream::Stderr {
            let tail = &mut buffers.stderr_tail;
            tail.extend_from_slice(&bytes);
            // Trimming only at twice the size spares moving the whole tail for every write.
            if tail.len() > 2 * TAIL_BYTES {
                tail.drain(..tail.len() - TAIL_BYTES);
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_WRITE_BYTES)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Writer {
    async fn ready(&mut self) {}
}
