//! Regular expressions in Go's syntax, rewritten for the `regex` crate.
//!
//! The two look alike but differ: in Go `\d`, `\w`, `\s` and `\b` are ASCII, a stray `{` is a literal, classes do not
//! nest, and `\Q..\E` and octal escapes exist. So every part of a pattern is parsed and written anew.

use regex::Regex;

use crate::{strconv, unicode};

const MAX_REPEATS: usize = 1000;
/// Keeps the `regex` crate's recursive compiler within a small stack.
const MAX_NESTING: usize = 64;
/// How many states a class such as `\pL` counts for in [`Regexp::size`].
const UNICODE_CLASS_SIZE: usize = 30;
const POSIX_CLASSES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct",
    "space", "upper", "word", "xdigit",
];
/// The scripts that Go knows. The `regex` crate accepts more names than these.
const SCRIPTS: &str = "\
    adlam ahom arabic armenian avestan balinese bamum batak bengali bhaiksuki bopomofo brahmi braille buginese \
    buhid carian chakma cham cherokee chorasmian common coptic cuneiform cypriot cyrillic deseret devanagari \
    dogra duployan elbasan elymaic ethiopic georgian glagolitic gothic grantha greek gujarati gurmukhi han \
    hangul hanunoo hatran hebrew hiragana inherited javanese kaithi kannada katakana kawi kharoshthi khmer \
    khojki khudawadi lao latin lepcha limbu lisu lycian lydian mahajani makasar malayalam mandaic manichaean \
    marchen medefaidrin miao modi mongolian mro multani myanmar nabataean nandinagari newa nko nushu ogham oriya \
    osage osmanya palmyrene phoenician rejang runic samaritan saurashtra sharada shavian siddham sinhala sogdian \
    soyombo sundanese syriac tagalog tagbanwa takri tamil tangsa tangut telugu thaana thai tibetan tifinagh \
    tirhuta toto ugaritic vai vithkuqi wancho yezidi yi";

#[derive(Debug, thiserror::Error)]
pub enum Rejection {
    /// Go rejects it too.
    #[error("{0}")]
    Invalid(&'static str),
    /// Go may accept it.
    #[error("{0} is not supported")]
    Unsupported(String),
}

use Rejection::{Invalid, Unsupported};

const BAD_ESCAPE: Rejection = Invalid("invalid escape sequence");

#[derive(Debug)]
pub struct Regexp {
    pub regex: Regex,
    /// The names of groups 1, 2 and so on. Unlike the `regex` crate, Go lets two groups have the same name.
    pub names: Vec<Option<String>>,
    /// Roughly how many states the compiled expression has.
    pub size: usize,
}

pub fn compile(pattern: &str) -> Result<Regexp, Rejection> {
    let mut reader = Reader {
        rest: pattern,
        flags: Flags::default(),
        names: Vec::new(),
    };
    let whole = reader.alternatives(0)?;
    if !reader.rest.is_empty() {
        return Err(Invalid("unexpected )"));
    }
    let regex = Regex::new(&whole.text)
        .map_err(|_| Unsupported("a compiled size beyond the limit".into()))?;
    Ok(Regexp {
        regex,
        names: reader.names,
        size: whole.size,
    })
}

#[derive(Clone, Copy, Default)]
struct Flags {
    ignore_case: bool,
    multi_line: bool,
    dot_matches_newline: bool,
    lazy: bool,
}

/// A translated part that a repetition operator can follow.
struct Piece {
    text: String,
    size: usize,
    /// The largest product of nested `{n}` counts within it.
    repeats: usize,
    depth: usize,
}

impl Piece {
    fn new(text: impl Into<String>) -> Piece {
        Piece {
            text: text.into(),
            size: 1,
            repeats: 1,
            depth: 0,
        }
    }
}

struct Reader<'a> {
    rest: &'a str,
    flags: Flags,
    names: Vec<Option<String>>,
}

fn literal(character: char) -> String {
    format!("\\x{{{:x}}}", u32::from(character))
}

fn check_depth(depth: usize) -> Result<(), Rejection> {
    if depth > MAX_NESTING {
        return Err(Unsupported(format!(
            "nesting beyond the limit of {MAX_NESTING} levels"
        )));
    }
    Ok(())
}

/// A count inside `{..}`. Go does not take one with a leading zero as a count.
fn repeat_count(digits: &str) -> Option<usize> {
    let has_leading_zero = digits.len() > 1 && digits.starts_with('0');
    if digits.is_empty() || has_leading_zero || digits.contains(',') {
        return None;
    }
    Some(digits.parse().unwrap_or(usize::MAX))
}

/// The character that a backslash and `escape` stand for.
fn simple_escape(escape: char) -> Result<char, Rejection> {
    let control = strconv::CONTROL_ESCAPES
        .iter()
        .find(|(letter, _)| *letter == escape);
    match control {
        // In a pattern, `\b` is a word boundary and never a backspace.
        Some((_, control)) if escape != 'b' => Ok(*control),
        _ if escape.is_ascii() && !escape.is_ascii_alphanumeric() => Ok(escape),
        _ => Err(BAD_ESCAPE),
    }
}

impl Reader<'_> {
    /// Consumes `prefix` if it comes next, and says whether it did.
    fn eat(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else {
            return false;
        };
        self.rest = rest;
        true
    }

    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    /// A piece that matches one character, under the current case flag.
    fn class(&self, members: &str) -> Piece {
        Piece::new(if self.flags.ignore_case {
            format!("(?i:[{members}])")
        } else {
            format!("[{members}]")
        })
    }

    /// Reads up to a closing parenthesis or the end.
    fn alternatives(&mut self, depth: usize) -> Result<Piece, Rejection> {
        check_depth(depth)?;
        let mut whole = Piece::new("");
        loop {
            for piece in self.sequence(depth)? {
                whole.text.push_str(&piece.text);
                whole.size = whole.size.saturating_add(piece.size);
                whole.repeats = whole.repeats.max(piece.repeats);
                whole.depth = whole.depth.max(piece.depth + 1);
            }
            if !self.eat("|") {
                return Ok(whole);
            }
            whole.text.push('|');
        }
    }

    fn sequence(&mut self, depth: usize) -> Result<Vec<Piece>, Rejection> {
        let mut pieces = Vec::new();
        let mut just_repeated = false;
        while !self.rest.is_empty() && !self.rest.starts_with(['|', ')']) {
            let bounds = self.repetition();
            match bounds {
                Some(_) if just_repeated => {
                    return Err(Invalid("invalid nested repetition operator"));
                }
                Some((min, max)) => {
                    let piece = pieces
                        .last_mut()
                        .ok_or(Invalid("missing argument to repetition operator"))?;
                    self.repeat(piece, min, max)?;
                }
                None if self.eat(r"\Q") => {
                    let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
                    self.rest = rest;
                    for character in quoted.chars() {
                        pieces.push(self.class(&literal(character)));
                    }
                }
                None if self.eat("(") => {
                    if let Some(group) = self.group(depth)? {
                        pieces.push(group);
                    }
                }
                None => pieces.push(self.atom()?),
            }
            just_repeated = bounds.is_some();
        }
        Ok(pieces)
    }

    /// Reads a repetition operator, if one comes next, and gives its minimum and maximum.
    fn repetition(&mut self) -> Option<(usize, Option<usize>)> {
        for (operator, bounds) in [("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))] {
            if self.eat(operator) {
                return Some(bounds);
            }
        }
        let inside = self.rest.strip_prefix('{')?;
        let after = inside.trim_start_matches(|next: char| next.is_ascii_digit() || next == ',');
        let inside = &inside[..inside.len() - after.len()];
        let after = after.strip_prefix('}')?;
        let bounds = match inside.split_once(',') {
            None => (repeat_count(inside)?, repeat_count(inside)),
            Some((min, "")) => (repeat_count(min)?, None),
            Some((min, max)) => (repeat_count(min)?, Some(repeat_count(max)?)),
        };
        self.rest = after;
        Some(bounds)
    }

    fn repeat(
        &mut self,
        piece: &mut Piece,
        min: usize,
        max: Option<usize>,
    ) -> Result<(), Rejection> {
        let copies = max.unwrap_or(min).max(1);
        piece.repeats = if max == Some(0) {
            1
        } else {
            piece.repeats.saturating_mul(copies)
        };
        if piece.repeats > MAX_REPEATS || max.is_some_and(|max| max < min) {
            return Err(Invalid("invalid repeat count"));
        }
        let lazy = if self.eat("?") != self.flags.lazy {
            "?"
        } else {
            ""
        };
        let max = max.map(|max| max.to_string()).unwrap_or_default();
        piece.text = format!("(?:{}){{{min},{max}}}{lazy}", piece.text);
        piece.size = piece.size.saturating_mul(copies);
        piece.depth += 1;
        check_depth(piece.depth)
    }

    /// Reads what follows `(`. A group that only sets flags gives no piece.
    fn group(&mut self, depth: usize) -> Result<Option<Piece>, Rejection> {
        let outer_flags = self.flags;
        let mut opener = "(";
        if ["?=", "?!", "?<=", "?<!"]
            .iter()
            .any(|start| self.rest.starts_with(start))
        {
            return Err(Invalid(
                "Go's regular expressions have no look-ahead or look-behind",
            ));
        } else if self.eat("?P<") || self.eat("?<") {
            let is_name = |name: &str| {
                !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            };
            let named = self.rest.split_once('>').filter(|(name, _)| is_name(name));
            let (name, rest) = named.ok_or(Invalid("invalid named capture"))?;
            self.names.push(Some(name.to_owned()));
            self.rest = rest;
        } else if self.eat("?") {
            if self.set_flags()? == ')' {
                return Ok(None);
            }
            opener = "(?:";
        } else {
            self.names.push(None);
        }
        let inner = self.alternatives(depth + 1)?;
        self.flags = outer_flags;
        if !self.eat(")") {
            return Err(Invalid("missing closing )"));
        }
        Ok(Some(Piece {
            text: format!("{opener}{})", inner.text),
            ..inner
        }))
    }

    /// Returns the `:` or `)` after the flags.
    fn set_flags(&mut self) -> Result<char, Rejection> {
        let mut enable = true;
        let mut previous = None;
        loop {
            let flag = self.next();
            match flag {
                Some('i') => self.flags.ignore_case = enable,
                Some('m') => self.flags.multi_line = enable,
                Some('s') => self.flags.dot_matches_newline = enable,
                Some('U') => self.flags.lazy = enable,
                Some('-') if enable => enable = false,
                Some(end @ (':' | ')')) if previous != Some('-') => return Ok(end),
                _ => return Err(Invalid("invalid or unsupported Perl syntax")),
            }
            previous = flag;
        }
    }

    fn atom(&mut self) -> Result<Piece, Rejection> {
        let multi_line = self.flags.multi_line;
        let dot_matches_newline = self.flags.dot_matches_newline;
        let symbols = [
            (".", if dot_matches_newline { "(?s:.)" } else { "." }),
            ("^", if multi_line { "(?m:^)" } else { "^" }),
            ("$", if multi_line { "(?m:$)" } else { "$" }),
            (r"\A", "^"),
            (r"\z", "$"),
            (r"\b", r"(?-u:\b)"),
            (r"\B", r"(?-u:\B)"),
        ];
        for (symbol, translated) in symbols {
            if self.eat(symbol) {
                return Ok(Piece::new(translated));
            }
        }
        let members = match self.named_class()? {
            Some(class) => class,
            None if self.eat("[") => self.bracketed()?,
            None => literal(self.character()?),
        };
        let size = if members.contains(r"\p") {
            UNICODE_CLASS_SIZE
        } else {
            1
        };
        Ok(Piece {
            size,
            ..self.class(&members)
        })
    }

    fn bracketed(&mut self) -> Result<String, Rejection> {
        let negation = if self.eat("^") { "^" } else { "" };
        let mut members = String::new();
        // A `]` that comes first is a member, and does not close the class.
        while members.is_empty() || !self.eat("]") {
            if let Some((name, rest)) = self
                .rest
                .strip_prefix("[:")
                .and_then(|after| after.split_once(":]"))
            {
                if !POSIX_CLASSES.contains(&name.strip_prefix('^').unwrap_or(name)) {
                    return Err(Invalid("invalid character class range"));
                }
                members.push_str(&format!("[[:{name}:]]"));
                self.rest = rest;
            } else if let Some(class) = self.named_class()? {
                members.push_str(&class);
            } else {
                let first = self.character()?;
                let last = if !self.rest.starts_with("-]") && self.eat("-") {
                    self.character()?
                } else {
                    first
                };
                if last < first {
                    return Err(Invalid("invalid character class range"));
                }
                members.push_str(&format!("{}-{}", literal(first), literal(last)));
            }
        }
        Ok(format!("{negation}{members}"))
    }

    /// Reads `\d`, `\p{Greek}` and their like.
    fn named_class(&mut self) -> Result<Option<String>, Rejection> {
        let [b'\\', letter, ..] = *self.rest.as_bytes() else {
            return Ok(None);
        };
        let mut is_negated = letter.is_ascii_uppercase();
        let members = match letter.to_ascii_lowercase() {
            b'd' => "0-9",
            b's' => r"\t\n\f\r ",
            b'w' => "0-9A-Za-z_",
            b'p' => "",
            _ => return Ok(None),
        };
        self.rest = &self.rest[2..];
        let members = if members.is_empty() {
            self.unicode_class(&mut is_negated)?
        } else {
            members.to_owned()
        };
        Ok(Some(format!(
            "[{}{members}]",
            if is_negated { "^" } else { "" }
        )))
    }

    fn unicode_class(&mut self, is_negated: &mut bool) -> Result<String, Rejection> {
        let (name, rest) = match self.rest.strip_prefix('{') {
            Some(inside) => inside
                .split_once('}')
                .ok_or(Invalid("invalid character class range"))?,
            None => self.rest.split_at(self.rest.ceil_char_boundary(1)),
        };
        self.rest = rest;
        if name.starts_with('^') {
            *is_negated = !*is_negated;
        }
        let name = name.strip_prefix('^').unwrap_or(name);
        let known = unicode::KNOWN;
        let plain = name.replace(['_', '-', ' '], "").to_ascii_lowercase();
        // The `regex` crate ignores a leading "is" and any character that is not ASCII, and Go does not.
        let is_word =
            plain.bytes().all(|byte| byte.is_ascii_alphabetic()) && !plain.starts_with("is");
        let category = format!(r"\p{{gc={plain}}}");
        match plain.as_str() {
            "any" => Ok(category),
            // What Unicode assigned after Go's tables is unassigned to Go.
            "c" | "cn" | "other" | "unassigned" => Ok(format!("{category}[^{known}]")),
            _ if is_word && regex_syntax::parse(&category).is_ok() => {
                Ok(format!("{category}&&{known}"))
            }
            _ if SCRIPTS.split(' ').any(|script| script == plain) => {
                Ok(format!(r"\p{{sc={plain}}}&&{known}"))
            }
            _ => Err(Unsupported(format!("the Unicode class \"{name:.100}\""))),
        }
    }

    /// Reads a character or an escape that stands for one.
    fn character(&mut self) -> Result<char, Rejection> {
        let first = self.next().ok_or(Invalid("missing closing ]"))?;
        if first != '\\' {
            return Ok(first);
        }
        let octal_digits = self
            .rest
            .bytes()
            .take(3)
            .take_while(|byte| matches!(byte, b'0'..=b'7'))
            .count();
        let (radix, (digits, rest)) = if octal_digits > 1 || self.rest.starts_with('0') {
            (8, self.rest.split_at(octal_digits))
        } else if self.eat("x{") {
            (16, self.rest.split_once('}').ok_or(BAD_ESCAPE)?)
        } else if self.eat("x") {
            (16, self.rest.split_at_checked(2).ok_or(BAD_ESCAPE)?)
        } else {
            let escape = self
                .next()
                .ok_or(Invalid("trailing backslash at end of expression"))?;
            return simple_escape(escape);
        };
        self.rest = rest;
        let code = strconv::parse_uint(digits.as_bytes(), Some(radix)).map_err(|_| BAD_ESCAPE)?;
        if code > char::MAX.into() {
            return Err(BAD_ESCAPE);
        }
        char::from_u32(code as u32).ok_or_else(|| Unsupported("a surrogate code point".into()))
    }
}
