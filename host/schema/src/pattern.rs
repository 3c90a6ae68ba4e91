//! Go's regular expressions, rewritten for the regex crate.
//!
//! The syntaxes look alike and differ in meaning: in Go `\d`, `\w`, `\s` and `\b` are ASCII, `[`
//! and `&&` in a class are plain text, a stray `{` is a literal, and `\Q..\E` quotes.

use std::sync::OnceLock;

use regex::Regex;

/// Go's limit on a repetition count, and on the product of nested counts.
const MAX_REPEAT: u32 = 1000;

#[derive(Debug)]
pub(crate) struct Pattern {
    source: String,
    compiled: OnceLock<Result<Box<Regex>, String>>,
}

impl Pattern {
    pub(crate) fn new(source: &str) -> Self {
        Self { source: source.to_owned(), compiled: OnceLock::new() }
    }

    pub(crate) fn source(&self) -> &str {
        &self.source
    }

    pub(crate) fn regex(&self) -> Result<&Regex, &str> {
        let compiled = self.compiled.get_or_init(|| compile(&self.source).map(Box::new));
        compiled.as_deref().map_err(String::as_str)
    }
}

pub(crate) fn compile(source: &str) -> Result<Regex, String> {
    let rewritten = Rewriter { rest: source, out: String::new() }.rewrite()?;
    // The crate compiles recursively; this keeps it within a small stack.
    regex::RegexBuilder::new(&rewritten).nest_limit(64).build().map_err(|error| {
        // Earlier lines quote the rewritten pattern, which the user never wrote.
        let text = error.to_string();
        text.lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned()
    })
}

struct Rewriter<'a> {
    rest: &'a str,
    out: String,
}

impl Rewriter<'_> {
    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, end: &str) -> Option<String> {
        let (before, after) = self.rest.split_once(end)?;
        self.rest = after;
        Some(before.to_owned())
    }

    fn literal(&mut self, c: char) {
        self.out.push_str(&regex::escape(c.encode_utf8(&mut [0; 4])));
    }

    fn rewrite(mut self) -> Result<String, String> {
        // The largest product of counts in the last item, this group and the enclosing groups.
        let (mut item, mut group, mut enclosing) = (1, 1, Vec::new());
        let mut after_repeat = false;
        while !self.rest.is_empty() {
            if let Some(times) = self.repetition()? {
                item = times.max(1).saturating_mul(item);
                group = item.max(group);
                if after_repeat {
                    return Err("a repetition is itself repeated".to_owned());
                } else if item > MAX_REPEAT {
                    return Err(format!("something is repeated more than {MAX_REPEAT} times"));
                }
                after_repeat = true;
                continue;
            }
            (after_repeat, item) = (false, 1);
            match self.next().unwrap_or_default() {
                '(' if self.open_group()? => enclosing.push(std::mem::replace(&mut group, 1)),
                '(' => {}
                ')' => {
                    item = group;
                    group = enclosing.pop().unwrap_or(1).max(item);
                    self.out.push(')');
                }
                '[' => self.class()?,
                '\\' => self.escape()?,
                c @ ('|' | '^' | '$' | '.') => self.out.push(c),
                c => self.literal(c),
            }
        }
        Ok(self.out)
    }

    /// Copies a repetition operator, if one is next, and gives the count that it names.
    fn repetition(&mut self) -> Result<Option<u32>, String> {
        let number = |text: &str| {
            let plain = text.bytes().all(|b| b.is_ascii_digit()) && (text == "0" || text.starts_with(|c| c != '0'));
            plain.then(|| text.parse().unwrap_or(u32::MAX))
        };
        let (length, times) = if self.rest.starts_with(['*', '+', '?']) {
            (1, 1)
        } else {
            let Some(inside) = self.rest.strip_prefix('{') else { return Ok(None) };
            let after = inside.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
            let counts = &inside[..inside.len() - after.len()];
            let (min, max) = counts.split_once(',').unwrap_or((counts, ""));
            let max = if max.is_empty() { min } else { max };
            match (number(min), number(max), after.starts_with('}')) {
                (Some(min), Some(max), true) if min <= max => (counts.len() + 2, max),
                (Some(_), Some(_), true) => return Err(format!("{{{counts}}} counts backwards")),
                _ => return Ok(None),
            }
        };
        let length = length + usize::from(self.rest[length..].starts_with('?'));
        self.out.push_str(&self.rest[..length]);
        self.rest = &self.rest[length..];
        Ok(Some(times))
    }

    /// False if the parenthesis only sets flags.
    fn open_group(&mut self) -> Result<bool, String> {
        if ["?=", "?!", "?<=", "?<!"].iter().any(|start| self.rest.starts_with(start)) {
            return Err("Go's regular expressions have no look-ahead or look-behind".to_owned());
        }
        if self.eat("?P<") || self.eat("?<") {
            let word = |c: char| c.is_ascii_alphanumeric() || c == '_';
            let name = self.until(">").filter(|name| !name.is_empty() && name.chars().all(word));
            name.ok_or("a group has an invalid name")?;
        } else if self.eat("?") {
            let after = self.rest.trim_start_matches(['i', 'm', 's', 'U', '-']);
            let flags = &self.rest[..self.rest.len() - after.len()];
            self.rest = after;
            let end = self.next().filter(|c| matches!(c, ':' | ')')).ok_or("unknown group flag")?;
            if !flags.is_empty() || end == ':' {
                self.out.push_str(&format!("(?{flags}{end}"));
            }
            return Ok(end == ':');
        }
        self.out.push_str("(?:");
        Ok(true)
    }

    fn escape(&mut self) -> Result<(), String> {
        for (name, meaning) in [("A", r"\A"), ("z", r"\z"), ("b", r"(?-u:\b)"), ("B", r"(?-u:\B)")] {
            if self.eat(name) {
                self.out.push_str(meaning);
                return Ok(());
            }
        }
        if self.eat("Q") {
            let text = self.until(r"\E").unwrap_or_else(|| std::mem::take(&mut self.rest).into());
            self.out.push_str(&regex::escape(&text));
        } else if !self.escaped_class()? {
            let c = self.escaped_char()?;
            self.literal(c);
        }
        Ok(())
    }

    /// Copies the class that follows a backslash, if one does.
    fn escaped_class(&mut self) -> Result<bool, String> {
        let Some(letter) = self.rest.chars().next().filter(|c| "dDsSwWpP".contains(*c)) else {
            return Ok(false);
        };
        self.next();
        let mut negated = letter.is_ascii_uppercase();
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9".to_owned(),
            's' => r"\t\n\f\r ".to_owned(),
            'w' => "0-9A-Za-z_".to_owned(),
            _ => {
                let name = if self.eat("{") { self.until("}") } else { self.next().map(Into::into) };
                let name = name.ok_or(r"\p lacks a class name")?;
                negated ^= name.starts_with('^');
                format!(r"\p{{{}}}", name.strip_prefix('^').unwrap_or(&name))
            }
        };
        self.out.push_str(&format!("[{}{members}]", if negated { "^" } else { "" }));
        Ok(true)
    }

    fn escaped_char(&mut self) -> Result<char, String> {
        let first = self.next().ok_or("the pattern ends in a backslash")?;
        let is_octal = |c: char| c.is_digit(8);
        let code = match first {
            '0'..='7' if first == '0' || self.rest.starts_with(is_octal) => {
                let more = self.rest.chars().take(2).take_while(|c| is_octal(*c));
                let digits: String = [first].into_iter().chain(more).collect();
                self.rest = &self.rest[digits.len() - 1..];
                u32::from_str_radix(&digits, 8).ok()
            }
            'x' => {
                let digits = match self.eat("{") {
                    true => self.until("}"),
                    false => [self.next(), self.next()].into_iter().collect(),
                };
                digits.filter(|d| !d.starts_with('+')).and_then(|d| u32::from_str_radix(&d, 16).ok())
            }
            c if c.is_ascii() && !c.is_ascii_alphanumeric() => Some(c.into()),
            // These stand for the consecutive codes from BEL to CR, less backspace.
            c => "a tnvfr".find(c).map(|index| 7 + index as u32),
        };
        code.and_then(char::from_u32).ok_or_else(|| format!(r"Go has no such escape: \{first}"))
    }

    fn class(&mut self) -> Result<(), String> {
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.out.push_str(opening);
        loop {
            self.class_member()?;
            if self.eat("]") {
                self.out.push(']');
                return Ok(());
            }
        }
    }

    fn class_member(&mut self) -> Result<(), String> {
        const POSIX: &str = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
        if let Some((name, rest)) = self.rest.strip_prefix("[:").and_then(|s| s.split_once(":]")) {
            if !POSIX.split(' ').any(|known| known == name.strip_prefix('^').unwrap_or(name)) {
                return Err("unknown [:class:]".to_owned());
            }
            self.out.push_str(&format!("[:{name}:]"));
            self.rest = rest;
            return Ok(());
        }
        let start = self.rest;
        if self.eat("\\") && self.escaped_class()? {
            return Ok(());
        }
        self.rest = start;
        self.class_char()?;
        if !self.rest.starts_with("-]") && self.eat("-") {
            self.out.push('-');
            self.class_char()?;
        }
        Ok(())
    }

    fn class_char(&mut self) -> Result<(), String> {
        let c = match self.next().ok_or("a [ is never closed")? {
            '\\' => self.escaped_char()?,
            c => c,
        };
        self.out.push_str(&format!(r"\x{{{:x}}}", u32::from(c)));
        Ok(())
    }
}
