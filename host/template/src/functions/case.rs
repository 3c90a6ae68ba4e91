//! Sprig's functions that change case.

use capi_go::unicode::{self, is_upper, to_lower, to_title, to_upper};

use super::Parameter::Str;
use super::signature::{Call, Function, function};
use crate::error::Fallible;
use crate::value::Value;

pub(super) const FUNCTIONS: &[Function] = &[
    function(&["upper"], &[Str], |call| {
        call.new_text(unicode::map(call.str(0), to_upper))
    }),
    function(&["lower"], &[Str], |call| {
        call.new_text(unicode::map(call.str(0), to_lower))
    }),
    function(&["title"], &[Str], |call| {
        change_word_starts(call, separates_title_words, to_title)
    }),
    function(&["untitle"], &[Str], |call| {
        change_word_starts(call, char::is_whitespace, to_lower)
    }),
    function(&["swapcase"], &[Str], swap_case),
    function(&["camelcase"], &[Str], camel_case),
    function(&["snakecase"], &[Str], |call| delimited_case(call, '_')),
    function(&["kebabcase"], &[Str], |call| delimited_case(call, '-')),
];

fn separates_title_words(character: char) -> bool {
    character.is_whitespace()
        || (character.is_ascii() && !character.is_ascii_alphanumeric() && character != '_')
}

fn change_word_starts(
    call: &Call,
    separates: fn(char) -> bool,
    change: fn(char) -> char,
) -> Fallible<Value> {
    let mut previous = ' ';
    call.new_text(unicode::map(call.str(0), |character| {
        let starts_word = separates(previous);
        previous = character;
        if starts_word {
            change(character)
        } else {
            character
        }
    }))
}

fn swap_case(call: &Call) -> Fallible<Value> {
    let mut previous = ' ';
    call.new_text(unicode::map(call.str(0), |character| {
        let starts_word = previous.is_whitespace();
        previous = character;
        if is_upper(character) || unicode::is_title(character) {
            to_lower(character)
        } else if !unicode::is_lower(character) {
            character
        } else if starts_word {
            to_title(character)
        } else {
            to_upper(character)
        }
    }))
}

fn is_connector(character: char) -> bool {
    character == '-' || character == '_' || character.is_whitespace()
}

/// Drops the connector before each word but the first, and lowers the capitals that follow a word's own capital.
fn camel_case(call: &Call) -> Fallible<Value> {
    let mut result = String::new();
    let mut has_word = false;
    let mut at_word_start = true;
    let mut in_capitals = false;
    for (character, _) in unicode::runes(call.str(0)) {
        in_capitals = is_upper(character) && (in_capitals || at_word_start);
        if at_word_start && !is_connector(character) {
            if has_word {
                result.pop();
            }
            has_word = true;
            result.push(to_upper(character));
        } else if in_capitals {
            result.push(to_lower(character));
        } else {
            result.push(character);
        }
        at_word_start = is_connector(character);
    }
    // Sprig doubles the last character of a text that has only connectors.
    if !has_word && let Some(last) = result.chars().next_back() {
        result.push(last);
    }
    call.new_text(result)
}

#[derive(Clone, Copy, PartialEq)]
enum Word {
    Connectors,
    Punctuation,
    Capitalized,
    Letters,
    Number,
    Other,
}

fn is_alphabetic(character: char) -> bool {
    let is_ideograph = matches!(character, '\u{3400}'..='\u{4D85}' | '\u{4E00}'..='\u{9FCC}' | '\u{20000}'..='\u{2B81D}');
    unicode::is_letter(character) && !is_ideograph
}

fn classify(character: char) -> Word {
    match character {
        _ if is_connector(character) => Word::Connectors,
        _ if unicode::is_punctuation(character) => Word::Punctuation,
        _ if is_upper(character) => Word::Capitalized,
        _ if is_alphabetic(character) => Word::Letters,
        _ if unicode::is_number(character) => Word::Number,
        _ => Word::Other,
    }
}

/// Takes the first word off `text`.
fn take_word<'a>(text: &mut &'a [char]) -> Option<(Word, &'a [char])> {
    let kind = classify(*text.first()?);
    let run = |from: usize, of: Word| {
        text[from..]
            .iter()
            .take_while(|next| classify(**next) == of)
            .count()
    };
    let length = match (kind, run(0, kind)) {
        (Word::Punctuation, _) => text
            .iter()
            .take_while(|next| unicode::is_punctuation(**next))
            .count(),
        (Word::Capitalized, 1) => 1 + run(1, Word::Letters),
        // The last capital of `HTTPServer` belongs to the next word.
        (Word::Capitalized, capitals) if run(capitals, Word::Letters) > 0 => capitals - 1,
        (_, length) => length,
    };
    Some((kind, text.split_off(..length)?))
}

fn delimited_case(call: &Call, delimiter: char) -> Fallible<Value> {
    let characters: Vec<char> = unicode::runes(call.str(0))
        .map(|(character, _)| character)
        .collect();
    if characters.contains(&char::REPLACEMENT_CHARACTER) {
        return Err("text with U+FFFD or invalid UTF-8 is not supported here".into());
    }
    let mut rest = characters.as_slice();
    let mut words = std::iter::from_fn(|| take_word(&mut rest)).peekable();
    let mut result = String::new();
    let mut previous = Word::Connectors;
    let mut after_number = false;
    while let Some((kind, word)) = words.next() {
        let is_separate = match (previous, kind) {
            (Word::Connectors | Word::Punctuation, _)
            | (_, Word::Connectors | Word::Punctuation) => false,
            (_, Word::Letters | Word::Number) if after_number => false,
            // A number joins the letters after it if there are any, and otherwise the word before it.
            (_, Word::Number) => matches!(words.peek(), Some((Word::Letters, _))),
            _ => true,
        };
        if is_separate {
            result.push(delimiter);
        }
        result.extend(word.iter().map(|character| match kind {
            Word::Connectors => delimiter,
            Word::Capitalized if is_upper(*character) => to_lower(*character),
            _ => *character,
        }));
        after_number = kind == Word::Number || (after_number && kind == Word::Letters);
        previous = kind;
    }
    call.new_text(result)
}
