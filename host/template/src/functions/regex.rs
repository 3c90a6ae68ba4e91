//! Sprig's regular expression functions.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use capi_go::{
    regexp::{self, Regexp, Rejection},
    unicode,
};
use regex::Captures;

use super::Parameter::{Int, Str};
use super::signature::{Call, Function, function};
use crate::context::append;
use crate::error::{Fallible, excerpt};
use crate::value::{List, ListType, Value};

const LONGEST_PATTERN: usize = 4096;
const STEPS_TO_COMPILE: usize = 10_000;
const CACHED_PATTERNS: usize = 64;
const LARGEST_CACHED_SIZE: usize = 2000;

pub(super) const FUNCTIONS: &[Function] = &[
    function(&["regexMatch"], &[Str, Str], |call| {
        Ok(Value::Bool(
            Search::new(call)?.is_ok_and(|search| search.is_match()),
        ))
    }),
    function(&["mustRegexMatch"], &[Str, Str], |call| {
        Ok(Value::Bool(Search::new(call)??.is_match()))
    }),
    function(&["regexFind", "mustRegexFind"], &[Str, Str], find),
    function(
        &["regexFindAll", "mustRegexFindAll"],
        &[Str, Str, Int],
        find_all,
    ),
    function(&["regexSplit", "mustRegexSplit"], &[Str, Str, Int], split),
    function(
        &["regexReplaceAll", "mustRegexReplaceAll"],
        &[Str, Str, Str],
        |call| replace(call, true),
    ),
    function(
        &["regexReplaceAllLiteral", "mustRegexReplaceAllLiteral"],
        &[Str, Str, Str],
        |call| replace(call, false),
    ),
    function(&["regexQuoteMeta"], &[Str], quote_meta),
];

thread_local! {
    /// Compiling costs far more than a typical render, and every Cluster of a class uses the same patterns.
    static CACHE: RefCell<HashMap<String, Rc<Regexp>>> = RefCell::default();
}

fn compile(pattern: &str) -> Result<Rc<Regexp>, Rejection> {
    if let Some(compiled) = CACHE.with_borrow(|cache| cache.get(pattern).cloned()) {
        return Ok(compiled);
    }
    if pattern.len() > LONGEST_PATTERN {
        return Err(Rejection::Unsupported(format!(
            "a length beyond the limit of {LONGEST_PATTERN} bytes"
        )));
    }
    let compiled = Rc::new(regexp::compile(pattern)?);
    if compiled.size > LARGEST_CACHED_SIZE {
        return Ok(compiled);
    }
    CACHE.with_borrow_mut(|cache| {
        if cache.len() == CACHED_PATTERNS {
            cache.clear();
        }
        cache.insert(pattern.to_owned(), compiled.clone());
    });
    Ok(compiled)
}

/// The pattern in the first argument, applied to the text in the second.
struct Search<'a> {
    call: &'a Call<'a>,
    compiled: Rc<Regexp>,
    text: &'a str,
}

impl<'a> Search<'a> {
    /// The inner error is one that Go reports too, and that `regexMatch` ignores. The outer one always ends the render.
    fn new(call: &'a Call) -> Fallible<Result<Self, String>> {
        let (Ok(pattern), Ok(text)) = (str::from_utf8(call.str(0)), str::from_utf8(call.str(1)))
        else {
            return Err("regular expressions on invalid UTF-8 are not supported".into());
        };
        // The cost must not depend on what this thread happens to have cached, so each render is charged as if it had
        // started with an empty cache of its own.
        let mut paid_for = call.context.patterns.borrow_mut();
        if paid_for.len() > CACHED_PATTERNS {
            paid_for.clear();
        }
        let is_new = paid_for.insert(pattern.to_owned());
        let compiled = match compile(pattern) {
            Ok(compiled) => compiled,
            Err(Rejection::Invalid(why)) => {
                call.context.work(pattern.len())?;
                return Ok(Err(format!(
                    "error parsing regexp `{}`: {why}",
                    excerpt(pattern)
                )));
            }
            Err(unsupported) => return Err(format!("{unsupported} in a regular expression")),
        };
        if is_new || compiled.size > LARGEST_CACHED_SIZE {
            call.context
                .work(STEPS_TO_COMPILE + (pattern.len() + compiled.size) * 100)?;
        }
        let size = compiled.size + compiled.names.len().pow(2);
        call.context.read(text.len().saturating_mul(size) / 4)?;
        Ok(Ok(Search {
            call,
            compiled,
            text,
        }))
    }

    fn is_match(&self) -> bool {
        self.compiled.regex.is_match(self.text)
    }

    /// Finding each match may read all the text that is left.
    fn pay_for_match(&self, end: usize) -> Fallible<()> {
        self.call
            .context
            .work(4 + (self.text.len() - end) / 256 * self.compiled.size.div_ceil(64))
    }

    /// The first `limit` matches, or all of them if `limit` is negative.
    fn matches(&self, limit: i64) -> Fallible<Vec<Range<usize>>> {
        let limit = usize::try_from(limit).unwrap_or(usize::MAX);
        let mut matches = Vec::new();
        for found in self.compiled.regex.find_iter(self.text).take(limit) {
            self.pay_for_match(found.end())?;
            matches.push(found.range());
        }
        Ok(matches)
    }
}

fn quote_meta(call: &Call) -> Fallible<Value> {
    let mut quoted = Vec::new();
    for &byte in call.str(0) {
        if br"\.+*?()|[]{}^$".contains(&byte) {
            quoted.push(b'\\');
        }
        quoted.push(byte);
    }
    call.new_text(quoted)
}

fn find(call: &Call) -> Fallible<Value> {
    let search = Search::new(call)??;
    match search.matches(1)?.pop() {
        Some(range) => call.new_text(&call.str(1)[range]),
        None => call.new_text(""),
    }
}

fn find_all(call: &Call) -> Fallible<Value> {
    let search = Search::new(call)??;
    let matches = search.matches(call.int(2))?;
    if matches.is_empty() {
        return Ok(List::nil(ListType::Text));
    }
    let text = call.str(1);
    call.context
        .texts(matches.into_iter().map(|range| &text[range]))
}

fn split(call: &Call) -> Fallible<Value> {
    let search = Search::new(call)??;
    let text = call.str(1);
    let limit = call.int(2);
    if limit == 0 {
        return Ok(List::nil(ListType::Text));
    }
    if text.is_empty() && !call.str(0).is_empty() {
        return call.context.texts([""]);
    }
    let mut parts = Vec::new();
    let mut previous = 0..0;
    for separator in search.matches(limit)? {
        if parts.len() as i64 + 1 == limit {
            break;
        }
        // An empty match at either end of the text separates nothing.
        if separator.end > 0 {
            parts.push(&text[previous.end..separator.start]);
        }
        previous = separator;
    }
    if previous.start < text.len() {
        parts.push(&text[previous.end..]);
    }
    call.context.texts(parts)
}

fn replace(call: &Call, expands: bool) -> Fallible<Value> {
    let search = Search::new(call)??;
    let mut replaced = Vec::new();
    let mut copied = 0;
    for groups in search.compiled.regex.captures_iter(search.text) {
        let found = groups.get_match();
        search.pay_for_match(found.end())?;
        append(&mut replaced, &search.text[copied..found.start()])?;
        copied = found.end();
        if expands {
            call.context
                .read(call.str(2).len() * (1 + search.compiled.names.len()))?;
            expand(&mut replaced, call.str(2), &groups, &search.compiled.names)?;
        } else {
            append(&mut replaced, call.str(2))?;
        }
    }
    append(&mut replaced, &search.text[copied..])?;
    call.new_text(replaced)
}

/// Fills in `$1`, `$name`, `${name}` and `$$`. An unknown group is empty, and a malformed reference stays as it is.
fn expand(
    output: &mut Vec<u8>,
    mut template: &[u8],
    groups: &Captures,
    names: &[Option<String>],
) -> Fallible<()> {
    while let Some(dollar) = template.iter().position(|byte| *byte == b'$') {
        append(output, &template[..dollar])?;
        let after = &template[dollar + 1..];
        let (text, rest) = match reference(after) {
            Some((name, rest)) => (group(name, groups, names).unwrap_or_default(), rest),
            None => ("$", after.strip_prefix(b"$").unwrap_or(after)),
        };
        append(output, text)?;
        template = rest;
    }
    append(output, template)
}

/// Reads the `name` or `{name}` after a `$`, and gives the name and the text that follows.
fn reference(text: &[u8]) -> Option<(&str, &[u8])> {
    let is_braced = text.starts_with(b"{");
    let text = if is_braced { &text[1..] } else { text };
    let is_in_name = |character| {
        character == '_' || unicode::is_letter(character) || unicode::is_digit(character)
    };
    let length = unicode::runes(text)
        .take_while(|(character, _)| is_in_name(*character))
        .map(|(_, bytes)| bytes.len())
        .sum();
    if length == 0 {
        return None;
    }
    let (name, mut rest) = text.split_at(length);
    if is_braced {
        rest = rest.strip_prefix(b"}")?;
    }
    Some((str::from_utf8(name).ok()?, rest))
}

fn group<'a>(name: &str, groups: &Captures<'a>, names: &[Option<String>]) -> Option<&'a str> {
    let found = match name.parse() {
        Ok(number) if name == "0" || !name.starts_with('0') => groups.get(number),
        _ => (1..)
            .zip(names)
            .filter(|(_, own)| own.as_deref() == Some(name))
            .find_map(|(number, _)| groups.get(number)),
    };
    found.map(|found| found.as_str())
}
