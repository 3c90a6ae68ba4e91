//! Characters as Go sees them: Unicode 15.0, with one-to-one case mappings.

use std::sync::LazyLock;

use bstr::ByteVec;
use regex_syntax::hir::{Class, ClassUnicodeRange, HirKind};

/// The characters that Go's tables know, in the syntax of the `regex` crate.
pub(crate) const KNOWN: &str = r"\p{Age=15.0}";

fn ranges(class: &str) -> Vec<ClassUnicodeRange> {
    match regex_syntax::parse(&format!("[[{class}]&&{KNOWN}]")).map(|hir| hir.into_kind()) {
        Ok(HirKind::Class(Class::Unicode(class))) => class.ranges().to_vec(),
        other => unreachable!("{class} is a constant class, but parsed as {other:?}"),
    }
}

/// Defines a predicate that builds its table only when it meets a character beyond ASCII.
macro_rules! class {
    ($name:ident, $class:literal, $ascii:expr) => {
        pub fn $name(character: char) -> bool {
            static RANGES: LazyLock<Vec<ClassUnicodeRange>> = LazyLock::new(|| ranges($class));
            let ascii: fn(&char) -> bool = $ascii;
            if character.is_ascii() {
                return ascii(&character);
            }
            let after = RANGES.partition_point(|range| range.end() < character);
            RANGES
                .get(after)
                .is_some_and(|range| range.start() <= character)
        }
    };
}

class!(is_letter, r"\pL", char::is_ascii_alphabetic);
class!(is_upper, r"\p{Lu}", char::is_ascii_uppercase);
class!(is_lower, r"\p{Ll}\x{295}", char::is_ascii_lowercase);
class!(is_title, r"\p{Lt}", |_| false);
class!(is_digit, r"\p{Nd}", char::is_ascii_digit);
class!(is_number, r"\pN", char::is_ascii_digit);
class!(is_punctuation, r"\pP", |ascii| ascii.is_ascii_punctuation()
    && !"$+<=>^`|~".contains(*ascii));
class!(is_printable, r"\pL\pM\pN\pP\pS", |ascii| !ascii
    .is_ascii_control());
class!(is_known, r"\p{Any}", |_| true);

/// Go maps a character only to a single other one, and only if its tables have both.
fn one_to_one(character: char, mut mapped: impl Iterator<Item = char>) -> char {
    match (mapped.next(), mapped.next()) {
        (Some(only), None) if is_known(character) && is_known(only) => only,
        _ => character,
    }
}

pub fn to_upper(character: char) -> char {
    // Greek letters with an iota below have a single capital as well as Rust's two-letter one.
    let distance = match character {
        '\u{1F80}'..='\u{1F87}' | '\u{1F90}'..='\u{1F97}' | '\u{1FA0}'..='\u{1FA7}' => 8,
        '\u{1FB3}' | '\u{1FC3}' | '\u{1FF3}' => 9,
        _ => return one_to_one(character, character.to_uppercase()),
    };
    char::from_u32(u32::from(character) + distance).unwrap_or(character)
}

pub fn to_lower(character: char) -> char {
    if character == 'İ' {
        'i'
    } else {
        one_to_one(character, character.to_lowercase())
    }
}

pub fn to_title(character: char) -> char {
    match character {
        'Ǆ'..='ǆ' => 'ǅ',
        'Ǉ'..='ǉ' => 'ǈ',
        'Ǌ'..='ǌ' => 'ǋ',
        'Ǳ'..='ǳ' => 'ǲ',
        // Georgian has capitals but does not begin words with them.
        '\u{10D0}'..='\u{10FF}' => character,
        _ => to_upper(character),
    }
}

/// Each character with its bytes. A byte that is not UTF-8 is one U+FFFD.
pub fn runes(mut text: &[u8]) -> impl Iterator<Item = (char, &[u8])> {
    std::iter::from_fn(move || {
        let (character, size) = match bstr::decode_utf8(text) {
            (Some(character), size) => (character, size),
            (None, _) => (char::REPLACEMENT_CHARACTER, 1),
        };
        Some((character, text.split_off(..size)?))
    })
}

/// Whether an item of [`runes`] stands for a byte that is not UTF-8.
pub fn is_broken((character, bytes): (char, &[u8])) -> bool {
    character == char::REPLACEMENT_CHARACTER && bytes.len() == 1
}

/// Go's `strings.Map`.
pub fn map(text: &[u8], mut change: impl FnMut(char) -> char) -> Vec<u8> {
    let mut changed = Vec::with_capacity(text.len());
    for (character, _) in runes(text) {
        changed.push_char(change(character));
    }
    changed
}
