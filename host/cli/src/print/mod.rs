//! What the offline commands print, and the styles that they share.

pub(crate) mod diff;
pub(crate) mod explain;
pub(crate) mod github;
mod reporter;
mod snippet;
pub(crate) mod status;
pub(crate) mod tree;

use std::{fmt::Display, io::Write};

use anstyle::{AnsiColor, Style};
pub(crate) use reporter::{Entry, Refused, Reporter};

pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const GREEN: Style = AnsiColor::Green.on_default();
pub(crate) const RED: Style = AnsiColor::Red.on_default();
pub(crate) const YELLOW: Style = AnsiColor::Yellow.on_default();

/// Text from a manifest or a module, in a style. It cannot carry styles or cursor movements of its own.
pub(crate) fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", plain(&text.to_string()))
}

pub(crate) fn plain(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for character in text.chars() {
        match character.is_control() && character != '\n' && character != '\t' {
            true => plain.extend(character.escape_default()),
            false => plain.push(character),
        }
    }
    plain
}

/// Writes a result. Styles are dropped unless stdout is a terminal.
pub(crate) fn styled(text: &str) -> std::io::Result<()> {
    anstream::stdout().write_all(github::defused(text).as_bytes())
}

/// Writes a line that is not part of the result.
pub(crate) fn aside(text: &str) {
    anstream::eprintln!("{}", github::defused(text));
}

pub(crate) fn json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    Ok(writeln!(
        std::io::stdout(),
        "{}",
        github::defused_json(serde_json::to_string_pretty(value)?)
    )?)
}

/// `3 machines`, `1 machine`.
pub(crate) fn count(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

pub(crate) fn name(key: &capi_topology::Key) -> String {
    format!("{}/{}", key.namespace, key.name)
}

pub(crate) fn endpoint(endpoint: Option<&capi_topology::Endpoint>) -> String {
    endpoint.map_or_else(
        || "none yet; the infrastructure cluster or the control plane will give it".into(),
        ToString::to_string,
    )
}
