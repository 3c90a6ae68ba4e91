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
    function(&["regexMatch"], &[Str, Str], |c| {
        Ok(Value::Bool(
            Search::new(c)?.is_ok_and(|search| search.is_match()),
        ))
    }),
    function(&["mustRegexMatch"], &[Str, Str], |c| {
        Ok(Value::Bool(Search::new(c)??.is_match()))
    }),
    function(&["regexFind", "mustRegexFind"], &[Str, Str], |c| {
        c.new_text(
            Search::new(c)??
                .matches(1)?
                .pop()
                .map_or(&[][..], |found| &c.str(1)[found]),
        )
    }),
    function(
        &["regexFindAll", "mustRegexFindAll"],
        &[Str, Str, Int],
        find_all,
    ),
    function(&["regexSplit", "mustRegexSplit"], &[Str, Str, Int], split),
    function(
        &["regexReplaceAll", "mustRegexReplaceAll"],
        &[Str, Str, Str],
        |c| replace(c, true),
    ),
    function(
        &["regexReplaceAllLiteral", "mustRegexReplaceAllLiteral"],
        &[Str, Str, Str],
        |c| replace(c, false),
    ),
    function(&["regexQuoteMeta"], &[Str], |c| {
        let backslash = |byte: &u8| br"\.+*?()|[]{}^$".contains(byte).then_some(b'\\');
        c.new_text(
            c.str(0)
                .iter()
                .flat_map(|byte| backslash(byte).into_iter().chain([*byte]))
                .collect::<Vec<_>>(),
        )
    }),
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
    /// The inner error is one that Go reports too.
    fn new(call: &'a Call) -> Fallible<Result<Self, String>> {
        let (Ok(pattern), Ok(text)) = (str::from_utf8(call.str(0)), str::from_utf8(call.str(1)))
        else {
            return Err("regular expressions on invalid UTF-8 are not supported".into());
        };
        // The price must not depend on what this thread happens to have cached, so a render mirrors the cache.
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
        call.context.read(
            text.len()
                .saturating_mul(compiled.size + compiled.names.len().pow(2))
                / 4,
        )?;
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

    /// A negative `most` means all.
    fn matches(&self, most: i64) -> Fallible<Vec<Range<usize>>> {
        let found = self
            .compiled
            .regex
            .find_iter(self.text)
            .take(most.try_into().unwrap_or(usize::MAX));
        found
            .map(|found| self.pay_for_match(found.end()).map(|()| found.range()))
            .collect()
    }
}

fn find_all(call: &Call) -> Fallible<Value> {
    match Search::new(call)??.matches(call.int(2))? {
        none if none.is_empty() => Ok(List::nil(ListType::Text)),
        found => call
            .context
            .texts(found.into_iter().map(|found| &call.str(1)[found])),
    }
}

fn split(call: &Call) -> Fallible<Value> {
    let (search, text, most) = (Search::new(call)??, call.str(1), call.int(2));
    if most == 0 {
        return Ok(List::nil(ListType::Text));
    }
    if text.is_empty() && !call.str(0).is_empty() {
        return call.context.texts([""]);
    }
    let (mut parts, mut previous) = (Vec::new(), 0..0);
    for separator in search.matches(most)? {
        if parts.len() as i64 + 1 == most {
            break;
        }
        // An empty match at either end of the text separates nothing.
        parts.extend((separator.end > 0).then(|| &text[previous.end..separator.start]));
        previous = separator;
    }
    parts.extend((previous.start < text.len()).then(|| &text[previous.end..]));
    call.context.texts(parts)
}

fn replace(call: &Call, expands: bool) -> Fallible<Value> {
    let search = Search::new(call)??;
    let (mut replaced, mut copied) = (Vec::new(), 0);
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

fn reference(text: &[u8]) -> Option<(&str, &[u8])> {
    let braced = text.strip_prefix(b"{");
    let text = braced.unwrap_or(text);
    let name = unicode::runes(text)
        .take_while(|(c, _)| *c == '_' || unicode::is_letter(*c) || unicode::is_digit(*c));
    let (name, rest) = text.split_at(name.map(|(_, bytes)| bytes.len()).sum());
    let name = str::from_utf8(name).ok().filter(|name| !name.is_empty())?;
    Some((
        name,
        if braced.is_some() {
            rest.strip_prefix(b"}")?
        } else {
            rest
        },
    ))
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
