//! Splits the source into tokens. Comments and trimmed white space are dropped.

use capi_go::unicode;

use super::Span;
use crate::error::{Error, excerpt};

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Text,
    Open,
    Close,
    Assign,
    Declare,
    Pipe,
    Comma,
    LeftParen,
    RightParen,
    Dot,
    Field,
    Variable,
    Word,
    Number,
    Character,
    String,
    End,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Token {
    pub(super) kind: Kind,
    pub(super) span: Span,
}

/// The last token is always `End`.
pub(super) fn tokenize(source: &str) -> Result<Vec<Token>, Error> {
    let mut lexer = Lexer {
        source,
        at: 0,
        tokens: Vec::new(),
    };
    while let Some(length) = lexer.rest().find("{{") {
        let text = &lexer.rest()[..length];
        let inside = &lexer.rest()[length + 2..];
        let trims = inside
            .strip_prefix('-')
            .is_some_and(|after| after.starts_with(SPACE));
        let open = lexer.at + length;
        lexer.emit_text(if trims {
            text.trim_end_matches(SPACE)
        } else {
            text
        });
        lexer.at = open + if trims { 4 } else { 2 };
        if lexer.rest().starts_with("/*") {
            lexer.comment(open)?
        } else {
            lexer.action(open)?
        }
    }
    lexer.emit_text(lexer.rest());
    lexer.emit(Kind::End, 0);
    Ok(lexer.tokens)
}

struct Lexer<'a> {
    source: &'a str,
    at: usize,
    tokens: Vec<Token>,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    fn fail<T>(&self, message: impl Into<String>) -> Result<T, Error> {
        Err(Error::at(self.source, self.at, message))
    }

    fn emit(&mut self, kind: Kind, length: usize) {
        self.tokens.push(Token {
            kind,
            span: Span {
                start: self.at,
                end: self.at + length,
            },
        });
        self.at += length;
    }

    fn emit_text(&mut self, text: &str) {
        if !text.is_empty() {
            self.emit(Kind::Text, text.len());
        }
    }

    /// Consumes a closing delimiter and what it trims, and returns where the braces are.
    fn close(&mut self) -> Option<Span> {
        let rest = self.rest();
        let trimmed = rest
            .strip_prefix(SPACE)
            .and_then(|after| after.strip_prefix("-}}"));
        let after = trimmed.or_else(|| rest.strip_prefix("}}"))?;
        let end = self.source.len() - after.len();
        self.at = if trimmed.is_some() {
            self.source.len() - after.trim_start_matches(SPACE).len()
        } else {
            end
        };
        Some(Span {
            start: end - 2,
            end,
        })
    }

    fn comment(&mut self, open: usize) -> Result<(), Error> {
        let length = self.rest()[2..]
            .find("*/")
            .ok_or_else(|| Error::at(self.source, open, "unclosed comment"))?;
        self.at += length + 4;
        match self.close() {
            Some(_) => Ok(()),
            None => self.fail("comment ends before closing delimiter: write `*/}}` or `*/ -}}`"),
        }
    }

    fn action(&mut self, open: usize) -> Result<(), Error> {
        self.tokens.push(Token {
            kind: Kind::Open,
            span: Span {
                start: open,
                end: open + 2,
            },
        });
        loop {
            if let Some(span) = self.close() {
                self.tokens.push(Token {
                    kind: Kind::Close,
                    span,
                });
                return Ok(());
            }
            let rest = self.rest();
            match rest.chars().next() {
                None => {
                    return Err(Error::at(
                        self.source,
                        open,
                        "unclosed action: `{{` has no `}}`",
                    ));
                }
                Some(space) if SPACE.contains(&space) => self.at += 1,
                Some('=') => self.emit(Kind::Assign, 1),
                Some(':') if rest.starts_with(":=") => self.emit(Kind::Declare, 2),
                Some('|') => self.emit(Kind::Pipe, 1),
                Some(',') => self.emit(Kind::Comma, 1),
                Some('(') => self.emit(Kind::LeftParen, 1),
                Some(')') => self.emit(Kind::RightParen, 1),
                Some('"') => self.quoted(Kind::String, b'"')?,
                Some('\'') => self.quoted(Kind::Character, b'\'')?,
                Some('`') => match rest[1..].find('`') {
                    Some(length) => self.emit(Kind::String, length + 2),
                    None => return self.fail("unterminated raw quoted string"),
                },
                Some('$') => self.name(Kind::Variable, 1)?,
                Some('.') if !rest[1..].starts_with(|next: char| next.is_ascii_digit()) => {
                    self.name(Kind::Field, 1)?
                }
                Some('.' | '+' | '-' | '0'..='9') => self.number(),
                Some(letter) if is_name_character(letter) => self.name(Kind::Word, 0)?,
                Some(other) => return self.fail(format!("unexpected {other:?} in action")),
            }
        }
    }

    fn quoted(&mut self, kind: Kind, quote: u8) -> Result<(), Error> {
        let mut escaped = false;
        for (index, byte) in self.rest().bytes().enumerate().skip(1) {
            if byte == b'\n' {
                break;
            }
            if byte == quote && !escaped {
                self.emit(kind, index + 1);
                return Ok(());
            }
            escaped = byte == b'\\' && !escaped;
        }
        self.fail("unterminated quoted string")
    }

    /// Reads a word, a field or a variable. `sigil` is the length of the `.` or `$` in front of it.
    fn name(&mut self, kind: Kind, sigil: usize) -> Result<(), Error> {
        let after = self.rest()[sigil..].trim_start_matches(is_name_character);
        let length = self.rest().len() - after.len();
        let name = &self.rest()[..length];
        self.emit(if name == "." { Kind::Dot } else { kind }, length);
        let Some(next) = after.chars().next() else {
            return Ok(());
        };
        if SPACE.contains(&next) || ".,|:()".contains(next) || after.starts_with("}}") {
            return Ok(());
        }
        let advice = match (kind, next) {
            (Kind::Field, '-' | '/') => {
                "; read such a key with `index`, as in `index . \"my-key\"`"
            }
            (Kind::Field | Kind::Variable, '[') => {
                "; read an item with `index`, as in `index .list 0`"
            }
            _ => "",
        };
        self.fail(format!(
            "bad character {next:?} after `{}`{advice}",
            excerpt(name)
        ))
    }

    /// Takes everything that could belong to a number; the parser judges it.
    fn number(&mut self) {
        let mut previous = ' ';
        let mut length = 1;
        for next in self.rest()[1..].chars() {
            let is_exponent_sign = "+-".contains(next) && "eEpP".contains(previous);
            if !is_name_character(next) && next != '.' && !is_exponent_sign {
                break;
            }
            previous = next;
            length += next.len_utf8();
        }
        self.emit(Kind::Number, length);
    }
}

fn is_name_character(character: char) -> bool {
    character == '_' || unicode::is_letter(character) || unicode::is_digit(character)
}
