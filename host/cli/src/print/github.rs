//! GitHub's workflow commands. A runner obeys them on stdout and stderr alike, so no other text may look like one.

use std::{
    borrow::Cow,
    sync::atomic::{AtomicBool, Ordering},
};

use anstream::adapter::strip_str;

use super::plain;

static IS_ON: AtomicBool = AtomicBool::new(false);

/// Turns annotations on for the rest of the process.
pub(crate) fn turn_on() {
    IS_ON.store(true, Ordering::Relaxed);
}

pub(crate) fn annotate(level: &str, properties: &[(&str, String)], message: &str) {
    if !IS_ON.load(Ordering::Relaxed) {
        return;
    }
    let mut pairs = Vec::new();
    for (name, value) in properties {
        let value = escape(value).replace(':', "%3A").replace(',', "%2C");
        pairs.push(format!("{name}={value}"));
    }
    anstream::eprintln!("::{level} {}::{}", pairs.join(","), escape(message));
}

fn escape(text: &str) -> String {
    plain(text)
        .replace('%', "%25")
        .replace('\n', "%0A")
        .replace("##[", "#\u{200b}#[")
}

/// A command is `::` at the start of a line, or `##[` anywhere. A space of no width breaks either.
pub(super) fn defused(text: &str) -> Cow<'_, str> {
    if !IS_ON.load(Ordering::Relaxed) {
        return text.into();
    }
    let text = strip_str(text).to_string().replace("##[", "#\u{200b}#[");
    let mut defused = String::new();
    for line in text.split_inclusive('\n') {
        if line.trim_start().starts_with("::") {
            defused += &line.replacen("::", ":\u{200b}:", 1);
        } else {
            defused += line;
        }
    }
    defused.into()
}

/// No line of JSON starts with a colon, so only `##[` needs breaking. A JSON escape does that and changes no value.
pub(super) fn defused_json(text: String) -> String {
    if IS_ON.load(Ordering::Relaxed) {
        text.replace("##[", "#\\u0023[")
    } else {
        text
    }
}
