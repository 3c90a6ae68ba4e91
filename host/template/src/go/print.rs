//! Any value under one `fmt` verb, and `fmt.Sprint`.

use super::scalar::{self, Flags};
use crate::context::{self, Context};
use crate::error::Fallible;
use crate::value::{Text, Value};

/// Beyond this every digit of a float64 is a zero.
const LONGEST_FRACTION: usize = 2000;

/// Go's `%v`.
pub(crate) fn to_text(context: &Context, value: &Value) -> Fallible<Text> {
    if let Value::Text(text) = value {
        context.read(text.len())?;
        return Ok(text.clone());
    }
    let mut printer = Printer::new(context);
    printer.argument(value, 'v', Flags::default())?;
    context.allocate(printer.output.len())?;
    Ok(printer.output.into())
}

/// Go's `fmt.Sprint`, or `fmt.Sprintln` without its newline when `always_space`.
pub(crate) fn sprint(context: &Context, values: &[Value], always_space: bool) -> Fallible<Vec<u8>> {
    let mut printer = Printer::new(context);
    let is_text = |value: &Value| matches!(value, Value::Text(_));
    for (index, value) in values.iter().enumerate() {
        if index > 0 && (always_space || !(is_text(value) || is_text(&values[index - 1]))) {
            printer.write(" ")?;
        }
        printer.argument(value, 'v', Flags::default())?;
    }
    Ok(printer.output)
}

pub(super) struct Printer<'a> {
    context: &'a Context,
    pub(super) output: Vec<u8>,
}

impl<'a> Printer<'a> {
    pub(super) fn new(context: &'a Context) -> Self {
        Printer {
            context,
            output: Vec::new(),
        }
    }

    pub(super) fn write(&mut self, text: impl AsRef<[u8]>) -> Fallible<()> {
        context::append(&mut self.output, text)
    }

    pub(super) fn argument(&mut self, value: &Value, verb: char, flags: Flags) -> Fallible<()> {
        match (value, verb) {
            (Value::Missing | Value::Nil, 'v' | 'T') => self.write(flags.pad("<nil>")),
            (Value::Missing | Value::Nil, _) => self.write(format!("%!{verb}(<nil>)")),
            (_, 'T') => self.value(
                &Value::Text(value.type_name().as_bytes().into()),
                's',
                flags,
                0,
            ),
            (Value::List(_) | Value::Map(_), 'p') => {
                Err("%p prints an address, which is not repeatable".into())
            }
            (Value::List(_) | Value::Map(_), 'w') => {
                Err("%w of a list or map is not supported".into())
            }
            _ => self.value(value, verb, flags, 0),
        }
    }

    fn value(&mut self, value: &Value, verb: char, flags: Flags, depth: usize) -> Fallible<()> {
        self.context.descend(depth)?;
        let (opener, closer) = match value {
            Value::List(_) | Value::Map(_) if flags.go_syntax => ("{", "}"),
            Value::List(_) => ("[", "]"),
            Value::Map(_) => ("map[", "]"),
            _ => return self.scalar(value, verb, flags),
        };
        let separator = if flags.go_syntax { ", " } else { " " };
        if value.is_true() {
            self.context.formatted_collection.set(true);
        }
        if flags.go_syntax {
            self.write(value.type_name())?;
            if value.is_nil_collection() {
                return self.write("(nil)");
            }
        }
        self.write(opener)?;
        if let Value::List(list) = value {
            for (index, item) in list.items().iter().enumerate() {
                if index > 0 {
                    self.write(separator)?;
                }
                self.value(item, verb, flags, depth + 1)?;
            }
        } else if let Value::Map(map) = value {
            for (index, (key, item)) in map.entries.borrow().iter().enumerate() {
                if index > 0 {
                    self.write(separator)?;
                }
                self.scalar(&Value::Text(key.clone()), verb, flags)?;
                self.write(":")?;
                self.value(item, verb, flags, depth + 1)?;
            }
        }
        self.write(closer)
    }

    fn scalar(&mut self, value: &Value, verb: char, flags: Flags) -> Fallible<()> {
        let text = match value {
            Value::Bool(flag) if matches!(verb, 't' | 'v') => Some(flags.pad(flag.to_string())),
            Value::Bool(_) => None,
            Value::Int(number) | Value::Int64(number) => {
                scalar::integer((*number).into(), false, verb, flags)
            }
            Value::Uint8(number) => scalar::integer((*number).into(), true, verb, flags),
            Value::Uint64(number) => scalar::integer((*number).into(), true, verb, flags),
            Value::Float(_) if flags.precision > Some(LONGEST_FRACTION) => {
                return Err(format!(
                    "the precision is beyond the limit of {LONGEST_FRACTION} digits"
                ));
            }
            Value::Float(number) => scalar::float(*number, verb, flags),
            Value::Text(text) => scalar::text(text, verb, flags),
            Value::VersionPointer(version) | Value::Version(version) => {
                let text = scalar::text(version.to_string().as_bytes(), verb, flags);
                if text.is_none() || flags.go_syntax {
                    return Err(
                        "printing the fields inside a version is not supported; use %s".into(),
                    );
                }
                text
            }
            _ if flags.go_syntax => Some("interface {}(nil)".into()),
            _ => Some("<nil>".into()),
        };
        // Go describes a value that does not suit the verb in the output, and does not fail.
        let Some(text) = text else {
            self.write(format!("%!{verb}({}=", value.type_name()))?;
            self.scalar(value, 'v', flags)?;
            return self.write(")");
        };
        self.context.read(text.len().max(value.text_size()))?;
        self.write(text)
    }
}
