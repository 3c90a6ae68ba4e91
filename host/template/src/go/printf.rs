//! Go's `fmt.Sprintf`, including the error notes, such as `%!d(MISSING)`, that it writes into its output.

use bstr::ByteSlice;
use capi_go::unicode;

use super::print::Printer;
use super::scalar::Flags;
use crate::context::{Context, check_text_size};
use crate::error::Fallible;
use crate::value::Value;

/// Go gives up on a width, precision or index once it passes this.
const LARGEST_NUMBER: usize = 1_000_000;

pub(crate) fn sprintf(context: &Context, format: &[u8], arguments: &[Value]) -> Fallible<Vec<u8>> {
    let printer = Printer::new(context);
    let mut formatter = Formatter {
        printer,
        rest: format,
        arguments,
        next: 0,
        has_indexes: false,
        bad_index: false,
    };
    while let Some((literal, directive)) = formatter.rest.split_once_str("%") {
        formatter.printer.write(literal)?;
        formatter.rest = directive;
        context.work(1)?;
        formatter.directive()?;
    }
    formatter.finish()
}

struct Formatter<'a> {
    printer: Printer<'a>,
    rest: &'a [u8],
    arguments: &'a [Value],
    /// The position of the argument that the next verb takes.
    next: usize,
    /// Whether the format has any `[n]`. Go then does not report unused arguments.
    has_indexes: bool,
    /// Whether the current directive has an `[n]` that is malformed, misplaced or out of range.
    bad_index: bool,
}

impl Formatter<'_> {
    /// Consumes `byte` if it comes next, and says whether it did.
    fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.rest.first() == Some(&byte);
        if is_next {
            self.rest = &self.rest[1..];
        }
        is_next
    }

    fn directive(&mut self) -> Fallible<()> {
        self.bad_index = false;
        let mut flags = self.flags();
        let mut just_indexed = self.index();
        if self.eat(b'*') {
            let width = self.star("%!(BADWIDTH)", |_| true)?;
            flags.width = width.map(|width| width.unsigned_abs() as usize);
            flags.minus |= width.is_some_and(|width| width < 0);
            just_indexed = false;
        } else {
            flags.width = take_number(&mut self.rest);
            self.bad_index |= just_indexed && flags.width.is_some();
        }
        if self.rest.len() > 1 && self.eat(b'.') {
            self.bad_index |= just_indexed;
            just_indexed = self.index();
            if self.eat(b'*') {
                flags.precision = self
                    .star("%!(BADPREC)", |digits| digits >= 0)?
                    .map(|digits| digits as usize);
                just_indexed = false;
            } else {
                flags.precision = take_number(&mut self.rest).or(Some(0));
            }
        }
        if !just_indexed {
            self.index();
        }
        self.verb(flags)
    }

    fn flags(&mut self) -> Flags {
        let count = self
            .rest
            .find_not_byteset("+-# 0")
            .unwrap_or(self.rest.len());
        let given = self.rest.split_off(..count).unwrap_or_default();
        Flags {
            plus: given.contains(&b'+'),
            minus: given.contains(&b'-'),
            sharp: given.contains(&b'#'),
            space: given.contains(&b' '),
            zero: given.contains(&b'0'),
            ..Flags::default()
        }
    }

    /// Reads `[n]` and says whether it was well formed.
    fn index(&mut self) -> bool {
        if !self.rest.starts_with(b"[") {
            return false;
        }
        self.has_indexes = true;
        self.rest = &self.rest[1..];
        let mut number = None;
        // Go does not look for the closing bracket in a format that ends with `[]`.
        if self.rest.len() > 1
            && let Some((mut inside, after)) = self.rest.split_once_str("]")
        {
            self.rest = after;
            number = take_number(&mut inside);
            if !inside.is_empty() {
                number = None;
            }
        }
        match number {
            Some(number) if (1..=self.arguments.len()).contains(&number) => self.next = number - 1,
            _ => self.bad_index = true,
        }
        number.is_some()
    }

    /// Takes a width or precision from the arguments.
    fn star(&mut self, error_note: &str, is_allowed: fn(i128) -> bool) -> Fallible<Option<i128>> {
        let argument = self.arguments.get(self.next);
        if argument.is_some() {
            self.next += 1;
        }
        let number = argument
            .and_then(Value::integer)
            .filter(|n| n.abs() <= LARGEST_NUMBER as i128 && is_allowed(*n));
        if number.is_none() {
            self.printer.write(error_note)?;
        }
        Ok(number)
    }

    fn verb(&mut self, mut flags: Flags) -> Fallible<()> {
        let Some((verb, bytes)) = unicode::runes(self.rest).next() else {
            return self.printer.write("%!(NOVERB)");
        };
        self.rest = &self.rest[bytes.len()..];
        match self.arguments.get(self.next) {
            _ if verb == '%' => self.printer.write("%"),
            _ if self.bad_index => self.printer.write(format!("%!{verb}(BADINDEX)")),
            None => self.printer.write(format!("%!{verb}(MISSING)")),
            Some(argument) => {
                check_text_size(flags.width.unwrap_or(0))?;
                if matches!(verb, 'v' | 'w') {
                    flags = Flags {
                        go_syntax: flags.sharp,
                        sharp: false,
                        plus: false,
                        ..flags
                    };
                }
                self.next += 1;
                self.printer.argument(argument, verb, flags)
            }
        }
    }

    fn finish(mut self) -> Fallible<Vec<u8>> {
        self.printer.write(self.rest)?;
        if !self.has_indexes && self.next < self.arguments.len() {
            for (index, extra) in self.arguments[self.next..].iter().enumerate() {
                self.printer
                    .write(if index == 0 { "%!(EXTRA " } else { ", " })?;
                if !extra.is_absent() {
                    self.printer.write(format!("{}=", extra.type_name()))?;
                }
                self.printer.argument(extra, 'v', Flags::default())?;
            }
            self.printer.write(")")?;
        }
        Ok(self.printer.output)
    }
}

/// Takes digits off the front. A number that is far too large swallows all the rest, as in Go.
fn take_number(text: &mut &[u8]) -> Option<usize> {
    let mut number = None;
    while let [digit @ b'0'..=b'9', rest @ ..] = *text {
        if number > Some(LARGEST_NUMBER) {
            *text = b"";
            return None;
        }
        number = Some(number.unwrap_or(0) * 10 + usize::from(digit - b'0'));
        *text = rest;
    }
    number
}
