//! Credentials that show by their own shape, or by the command or file format that carries them.

use std::{
    ops::Range,
    sync::{LazyLock, OnceLock},
};

use regex::bytes::{Captures, Regex, RegexSet};

use super::{
    names,
    rules::{Holds, PARTS, RULES},
};

/// One search tells which patterns match, and most texts match none.
static ANY: LazyLock<RegexSet> = LazyLock::new(|| {
    let patterns = RULES.iter().map(|(_, pattern)| expand(pattern));
    RegexSet::new(patterns).expect("the patterns are valid")
});
static EACH: [OnceLock<Regex>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];

fn expand(pattern: &str) -> String {
    let mut expanded = format!("(?i-u){pattern}");
    for (word, text) in PARTS {
        expanded = expanded.replace(word, text);
    }
    expanded
}

pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for index in ANY.matches(text.as_bytes()) {
        let (holds, pattern) = RULES[index];
        let regex =
            EACH[index].get_or_init(|| Regex::new(&expand(pattern)).expect("the pattern is valid"));
        for captures in regex.captures_iter(text.as_bytes()) {
            found.extend(secrets_in(text, holds, Match::of(regex, &captures, text)));
        }
    }
    found
}

struct Match<'a> {
    whole: &'a str,
    name: &'a str,
    value: Range<usize>,
}

impl<'a> Match<'a> {
    /// Of a pattern's alternatives only one takes part, so there is at most one named group and one unnamed.
    fn of(regex: &Regex, captures: &Captures<'_>, text: &'a str) -> Self {
        let slice = |range| text.get(range).unwrap_or_default();
        let mut found = Self {
            whole: slice(captures.get_match().range()),
            name: "",
            value: 0..0,
        };
        for (name, group) in regex.capture_names().zip(captures.iter()).skip(1) {
            match (name, group) {
                (Some(_), Some(group)) => found.name = slice(group.range()),
                (None, Some(group)) => found.value = unquoted(text, group.range()),
                (_, None) => {}
            }
        }
        found
    }
}

fn secrets_in(text: &str, holds: Holds, found: Match<'_>) -> Vec<Range<usize>> {
    let value = &text[found.value.clone()];
    let is_secret = match holds {
        Holds::Secret => true,
        Holds::NamedValue => {
            !found.name.starts_with("--no-") && names::holds_secret(found.name, value)
        }
        Holds::FileContent => names::is_secret_file(found.name),
        Holds::Password => is_password(found.name, value) && !found.whole.ends_with("@sha256:"),
        Holds::Literals => return literals_in(text, found.value),
        Holds::Accounts => return passwords_in(text, found.value),
    };
    if is_secret && !names::is_harmless(value) {
        vec![found.value]
    } else {
        Vec::new()
    }
}

/// `-u` also takes a URL, or the user and group of a container.
fn is_password(user: &str, value: &str) -> bool {
    let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let is_group = is_number(user) && is_number(value) || user == "nobody";
    !value.starts_with("//") && (user.is_empty() || !is_group)
}

/// What follows the first colon of each line.
fn passwords_in(text: &str, accounts: Range<usize>) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut start = accounts.start;
    for line in text[accounts].split_inclusive('\n') {
        if let Some(colon) = line.find(':') {
            let password = unquoted(text, start + colon + 1..start + line.len());
            if !names::is_harmless(&text[password.clone()]) {
                found.push(password);
            }
        }
        start += line.len();
    }
    found
}

/// The value of each `--from-literal=key=value`.
fn literals_in(text: &str, arguments: Range<usize>) -> Vec<Range<usize>> {
    static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = expand(r#"--from-literal[= ]["']?[\w.-]+=WORD"#);
        Regex::new(&pattern).expect("the pattern is valid")
    });
    let offset = arguments.start;
    let arguments = &text[arguments];
    let mut found = Vec::new();
    for captures in LITERAL.captures_iter(arguments.as_bytes()) {
        let value = Match::of(&LITERAL, &captures, arguments).value;
        if !names::is_harmless(&arguments[value.clone()]) {
            found.push(offset + value.start..offset + value.end);
        }
    }
    found
}

/// Without the spaces and quotes around it, and the semicolon that ends a command.
fn unquoted(text: &str, range: Range<usize>) -> Range<usize> {
    let is_wrapping = |it: char| it.is_whitespace() || ['"', '\'', '\\'].contains(&it);
    let end = text.ceil_char_boundary(range.end);
    let inside = text[text.floor_char_boundary(range.start)..end].trim_start_matches(is_wrapping);
    let start = end - inside.len();
    start
        ..start
            + inside
                .trim_end_matches(|it| is_wrapping(it) || it == ';')
                .len()
}
