//! GitHub's workflow commands. A runner obeys them on stdout and stderr alike, so no other text may look like one.

use std::{
    borrow::Cow,
    sync::atomic::{AtomicBool, Ordering},
};

use anstream::adapter::strip_str;

static IS_ON: AtomicBool = AtomicBool::new(false);

/// For the rest of the process.
pub(crate) fn turn_on() {
    IS_ON.store(true, Ordering::Relaxed);
}

pub(crate) fn annotate(level: &str, properties: &[(&str, String)], message: &str) {
    if IS_ON.load(Ordering::Relaxed) {
        let escape = |text: &str| {
            super::plain(text)
                .replace('%', "%25")
                .replace('\n', "%0A")
                .replace("##[", "#\u{200b}#[")
        };
        let property = |(name, value): &(&str, String)| {
            format!(
                "{name}={}",
                escape(value).replace(':', "%3A").replace(',', "%2C")
            )
        };
        let properties: Vec<String> = properties.iter().map(property).collect();
        anstream::eprintln!("::{level} {}::{}", properties.join(","), escape(message));
    }
}

/// A command is `::` at the start of a line, or `##[` anywhere. A space of no width breaks either.
pub(super) fn defused(text: &str) -> Cow<'_, str> {
    if !IS_ON.load(Ordering::Relaxed) {
        return text.into();
    }
    let line = |line: &str| {
        line.replacen(
            "::",
            ":\u{200b}:",
            usize::from(line.trim_start().starts_with("::")),
        )
    };
    strip_str(text)
        .to_string()
        .replace("##[", "#\u{200b}#[")
        .split_inclusive('\n')
        .map(line)
        .collect()
}

/// No line of JSON starts with a colon, and an escape keeps its strings as they are.
pub(super) fn defused_json(text: String) -> String {
    if IS_ON.load(Ordering::Relaxed) {
        text.replace("##[", "#\\u0023[")
    } else {
        text
    }
}
