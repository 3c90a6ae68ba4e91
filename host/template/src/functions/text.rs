//! Sprig's string functions. Lengths and positions count bytes.

use bstr::{ByteSlice, ByteVec};
use capi_go::{strconv, unicode};

use super::Parameter::{Any, Int, Str};
use super::signature::{Call, Function, function, variadic};
use crate::context::{append, check_list_size, check_text_size};
use crate::error::Fallible;
use crate::limits;
use crate::value::{Entries, List, ListType, MapType, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function(&["hello"], &[], |call| call.new_text("Hello!")),
    function(&["fail"], &[Str], |call| {
        Err(call.str(0).to_str_lossy().into_owned())
    }),
    function(&["toString"], &[Any], |call| {
        call.show(call.argument(0)).map(Value::Text)
    }),
    function(&["toStrings"], &[Any], |call| {
        strings(call, call.argument(0)).map(Value::List)
    }),
    function(&["trim"], &[Str], |call| {
        call.new_text(call.str(0).trim_with(char::is_whitespace))
    }),
    function(&["trimAll", "trimall"], &[Str, Str], trim_all),
    function(&["trimPrefix"], &[Str, Str], |call| {
        call.new_text(call.str(1).strip_prefix(call.str(0)).unwrap_or(call.str(1)))
    }),
    function(&["trimSuffix"], &[Str, Str], |call| {
        call.new_text(call.str(1).strip_suffix(call.str(0)).unwrap_or(call.str(1)))
    }),
    function(&["contains"], &[Str, Str], |call| {
        Ok(Value::Bool(call.str(1).contains_str(call.str(0))))
    }),
    function(&["hasPrefix"], &[Str, Str], |call| {
        Ok(Value::Bool(call.str(1).starts_with(call.str(0))))
    }),
    function(&["hasSuffix"], &[Str, Str], |call| {
        Ok(Value::Bool(call.str(1).ends_with(call.str(0))))
    }),
    function(&["trunc"], &[Int, Str], truncate),
    function(&["substr"], &[Int, Int, Str], substring),
    function(&["abbrev"], &[Int, Str], |call| {
        call.new_text(abbreviate(call.str(1), 0, call.int(0)))
    }),
    function(&["abbrevboth"], &[Int, Int, Str], |call| {
        call.new_text(abbreviate(call.str(2), call.int(0), call.int(1)))
    }),
    function(&["repeat"], &[Int, Str], |call| {
        call.new_text(repeat(call.str(1), call.int(0))?)
    }),
    function(&["nospace"], &[Str], remove_spaces),
    function(&["initials"], &[Str], initials),
    function(&["wrap"], &[Int, Str], |call| {
        call.new_text(wrap(call.str(1), call.int(0), b"\n", false)?)
    }),
    function(&["wrapWith"], &[Int, Str, Str], |call| {
        call.new_text(wrap(call.str(2), call.int(0), call.str(1), true)?)
    }),
    variadic(&["quote"], &[Any], |call| {
        words(call, |word| strconv::quote(word, '"', false).into())
    }),
    variadic(&["squote"], &[Any], |call| {
        words(call, |word| [b"'", word, b"'"].concat())
    }),
    variadic(&["cat"], &[Any], |call| words(call, <[u8]>::to_vec)),
    function(&["indent"], &[Int, Str], |call| indent(call, b"")),
    function(&["nindent"], &[Int, Str], |call| indent(call, b"\n")),
    function(&["replace"], &[Str, Str, Str], |call| {
        call.new_text(replace(call.str(2), call.str(0), call.str(1))?)
    }),
    function(&["plural"], &[Str, Str, Int], |call| {
        let form = if call.int(2) == 1 {
            call.argument(0)
        } else {
            call.argument(1)
        };
        Ok(form.clone())
    }),
    function(&["join"], &[Str, Any], |call| {
        call.new_text(join(
            strings(call, call.argument(1))?
                .items()
                .iter()
                .map(Value::bytes),
            call.str(0),
        )?)
    }),
    function(&["splitList"], &[Str, Str], |call| {
        call.context.texts(split(call.str(1), call.str(0), -1)?)
    }),
    function(&["split"], &[Str, Str], |call| {
        numbered(call, split(call.str(1), call.str(0), -1)?)
    }),
    function(&["splitn"], &[Str, Int, Str], |call| {
        numbered(call, split(call.str(2), call.str(0), call.int(1))?)
    }),
];

/// Any value as a `[]string`, without its nulls. A `[]string` is not copied.
pub(super) fn strings(call: &Call, value: &Value) -> Fallible<List> {
    let items = match value {
        Value::List(list) if list.of == ListType::Text => {
            call.context.work(list.len())?;
            return Ok(list.clone());
        }
        Value::List(list) => list.items().to_vec(),
        single => vec![single.clone()],
    };
    call.context.work(items.len())?;
    let shown = items
        .iter()
        .filter(|item| !item.is_absent())
        .map(|item| call.show(item).map(Value::Text));
    call.context
        .new_list(ListType::Text, shown.collect::<Fallible<_>>()?)
}

fn join<'a>(parts: impl Iterator<Item = &'a [u8]>, separator: &[u8]) -> Fallible<Vec<u8>> {
    let mut joined = Vec::new();
    for (index, part) in parts.enumerate() {
        if index > 0 {
            append(&mut joined, separator)?;
        }
        append(&mut joined, part)?;
    }
    Ok(joined)
}

/// The arguments that are not null, each shown and decorated, with spaces between.
fn words(call: &Call, decorate: fn(&[u8]) -> Vec<u8>) -> Fallible<Value> {
    let mut joined = Vec::new();
    let present = call
        .arguments_from(0)
        .iter()
        .filter(|value| !value.is_absent());
    for (index, value) in present.enumerate() {
        if index > 0 {
            append(&mut joined, " ")?;
        }
        append(&mut joined, decorate(&call.show(value)?))?;
    }
    call.new_text(joined)
}

fn trim_all(call: &Call) -> Fallible<Value> {
    let unwanted: std::collections::BTreeSet<_> = unicode::runes(call.str(0))
        .map(|(character, _)| character)
        .collect();
    call.new_text(
        call.str(1)
            .trim_with(|character| unwanted.contains(&character)),
    )
}

fn truncate(call: &Call) -> Fallible<Value> {
    let count = call.int(0);
    let text = call.str(1);
    let kept = count.unsigned_abs().min(text.len() as u64) as usize;
    call.new_text(if count < 0 {
        &text[text.len() - kept..]
    } else {
        &text[..kept]
    })
}

fn substring(call: &Call) -> Fallible<Value> {
    let start = call.int(0);
    let end = call.int(1);
    let text = call.str(2);
    let length = text.len() as i64;
    let stop = if start >= 0 && !(0..=length).contains(&end) {
        length
    } else {
        end
    };
    let part = usize::try_from(stop)
        .ok()
        .and_then(|stop| text.get(start.max(0) as usize..stop));
    call.new_text(part.ok_or_else(|| {
        format!("slice bounds [{start}:{end}] are out of range for {length} bytes")
    })?)
}

/// At most `width` bytes that include `offset`, with `...` wherever text was cut.
fn abbreviate(text: &[u8], offset: i64, width: i64) -> Vec<u8> {
    if width < 4 || (offset > 0 && width < 7) || text.len() as i64 <= width {
        return text.to_vec();
    }
    let room = width as usize - 3;
    let last_start = text.len() - room;
    match (offset.max(0) as usize).min(last_start) {
        ..=4 => [&text[..room], b"..."].concat(),
        start if start < last_start => [b"...", &text[start..start + room - 3], b"..."].concat(),
        start => [b"...", &text[start..]].concat(),
    }
}

fn repeat(text: &[u8], count: i64) -> Fallible<Vec<u8>> {
    let count = usize::try_from(count).map_err(|_| format!("the count {count} is negative"))?;
    check_text_size(text.len().saturating_mul(count))?;
    Ok(text.repeat(count))
}

/// Sprig reads each byte as a Latin-1 character in `nospace` and `initials`, which garbles UTF-8.
fn is_space_byte(byte: &u8) -> bool {
    char::from(*byte).is_whitespace()
}

fn remove_spaces(call: &Call) -> Fallible<Value> {
    if !call.str(0).iter().any(is_space_byte) {
        return Ok(call.argument(0).clone());
    }
    call.new_text(
        call.str(0)
            .split(is_space_byte)
            .flatten()
            .copied()
            .map(char::from)
            .collect::<String>(),
    )
}

fn initials(call: &Call) -> Fallible<Value> {
    call.new_text(
        call.str(0)
            .split(is_space_byte)
            .filter_map(<[u8]>::first)
            .copied()
            .map(char::from)
            .collect::<String>(),
    )
}

fn wrap(mut text: &[u8], width: i64, newline: &[u8], breaks_words: bool) -> Fallible<Vec<u8>> {
    let width = width.max(1) as usize;
    let newline = if newline.is_empty() { b"\n" } else { newline };
    let mut wrapped = Vec::new();
    while text.len() > width {
        let mut space = if text[0] == b' ' {
            Some(0)
        } else {
            text[..=width].rfind_byte(b' ')
        };
        if space.is_none() && !breaks_words {
            // The word is longer than a line, so the line ends after it.
            space = text.find_byte(b' ');
        }
        let (line, rest) = match space {
            Some(space) => (&text[..space], &text[space + 1..]),
            None if breaks_words => text.split_at(width),
            None => break,
        };
        if !line.is_empty() {
            append(&mut wrapped, [line, newline].concat())?;
        }
        text = rest;
    }
    wrapped.push_str(text);
    Ok(wrapped)
}

fn indent(call: &Call, lead: &[u8]) -> Fallible<Value> {
    let margin = repeat(b" ", call.int(0))?;
    let line_break = [b"\n", &margin[..]].concat();
    let indented = replace(call.str(1), b"\n", &line_break)?;
    call.new_text([lead, &margin, &indented].concat())
}

fn replace(text: &[u8], old: &[u8], new: &[u8]) -> Fallible<Vec<u8>> {
    if old.is_empty() {
        // An empty string matches before each character, and once more at the end.
        let edge = || std::iter::once(&text[..0]);
        return join(
            edge()
                .chain(unicode::runes(text).map(|(_, bytes)| bytes))
                .chain(edge()),
            new,
        );
    }
    join(text.split_str(old), new)
}

/// Go's `strings.SplitN`: a negative `max_parts` means all, and an empty separator splits characters.
fn split<'a>(text: &'a [u8], separator: &[u8], max_parts: i64) -> Fallible<Vec<&'a [u8]>> {
    let max_parts = usize::try_from(max_parts)
        .unwrap_or(usize::MAX)
        .min(limits::LIST_ITEMS + 1);
    let parts: Vec<&[u8]> = if separator.is_empty() {
        split_characters(text, max_parts)
    } else {
        text.splitn_str(max_parts, separator).collect()
    };
    check_list_size(parts.len())?;
    Ok(parts)
}

/// One part for each character, except that the last of `max_parts` parts takes all that is left.
fn split_characters(text: &[u8], max_parts: usize) -> Vec<&[u8]> {
    let mut parts = Vec::new();
    let mut rest = text;
    for (_, bytes) in unicode::runes(text).take(max_parts) {
        let is_last = parts.len() + 1 == max_parts;
        parts.push(if is_last { rest } else { bytes });
        rest = &rest[bytes.len()..];
    }
    parts
}

/// A map with the keys `_0`, `_1` and so on.
fn numbered(call: &Call, parts: Vec<&[u8]>) -> Fallible<Value> {
    call.context.work(parts.len())?;
    let entries = parts
        .iter()
        .enumerate()
        .map(|(at, part)| Ok((format!("_{at}").as_bytes().into(), call.new_text(part)?)));
    call.context
        .map(MapType::Text, entries.collect::<Fallible<Entries>>()?)
        .map(Value::Map)
}
