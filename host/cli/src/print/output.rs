//! Writes results to stdout, and everything else to stderr.

use std::{
    io::{self, Write},
    sync::atomic::{AtomicBool, Ordering},
};

use super::github;

static READER_HAS_GONE: AtomicBool = AtomicBool::new(false);

/// Writes a result. Styles are dropped unless stdout is a terminal.
pub(crate) fn styled(text: &str) -> io::Result<()> {
    write_result(anstream::stdout(), github::defused(text).as_bytes())
}

/// Writes a result that another program reads, byte for byte.
pub(crate) fn verbatim(text: impl AsRef<[u8]>) -> io::Result<()> {
    write_result(io::stdout(), text.as_ref())
}

/// A reader such as `head` may have seen enough. That is no error, so the command goes on to its own exit code.
fn write_result(mut stdout: impl Write, bytes: &[u8]) -> io::Result<()> {
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            READER_HAS_GONE.store(true, Ordering::Relaxed);
            Ok(())
        }
        written => written,
    }
}

/// A command that would watch for ever ends when this is true.
pub(crate) fn reader_has_gone() -> bool {
    READER_HAS_GONE.load(Ordering::Relaxed)
}

/// Writes a line that is not part of the result.
pub(crate) fn aside(text: &str) {
    anstream::eprintln!("{}", github::defused(text));
}

pub(crate) fn json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    let text = github::defused_json(serde_json::to_string_pretty(value)?);
    Ok(verbatim(text + "\n")?)
}

/// Prints the object `rest` with one more field, whose list is made and written an item at a time.
pub(crate) fn json_with_list(
    field: &str,
    items: impl Iterator<Item = serde_json::Value>,
    rest: &serde_json::Value,
) -> anyhow::Result<()> {
    let write = |text: String| verbatim(github::defused_json(text));
    write(format!("{{\n  {field:?}: ["))?;
    let mut separator = "";
    for item in items {
        // A line break in a JSON string is escaped, so this indents and changes no value.
        let indented = serde_json::to_string_pretty(&item)?.replace('\n', "\n    ");
        write(format!("{separator}\n    {indented}"))?;
        separator = ",";
    }
    let rest = serde_json::to_string_pretty(rest)?;
    write(format!("\n  ],{}\n", rest.trim_start_matches('{')))?;
    Ok(())
}
