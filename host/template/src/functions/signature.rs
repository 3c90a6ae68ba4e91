//! A function's Go signature, and the checks that Go makes against it.

use crate::context::Context;
use crate::error::Fallible;
use crate::go::print;
use crate::syntax::Term;
use crate::value::{List, ListType, Map, MapType, Text, Value};

#[derive(Debug)]
pub(crate) struct Function {
    pub(super) names: &'static [&'static str],
    parameters: &'static [Parameter],
    /// Whether the last parameter takes any number of arguments.
    is_variadic: bool,
    pub(crate) body: Body,
}

type Run = fn(&Call) -> Fallible<Value>;

#[derive(Debug)]
pub(crate) enum Body {
    Run(Run),
    /// `and` stops at a false argument and `or` at a true one. The result is that argument, or else the last one.
    StopAt(bool),
    /// Refused with this reason, when it is reached.
    Refuse(&'static str),
}

pub(super) const fn function(
    names: &'static [&'static str],
    parameters: &'static [Parameter],
    run: Run,
) -> Function {
    Function {
        names,
        parameters,
        is_variadic: false,
        body: Body::Run(run),
    }
}

pub(super) const fn variadic(
    names: &'static [&'static str],
    parameters: &'static [Parameter],
    run: Run,
) -> Function {
    Function {
        names,
        parameters,
        is_variadic: true,
        body: Body::Run(run),
    }
}

pub(super) const fn short_circuit(names: &'static [&'static str], stop_at: bool) -> Function {
    Function {
        names,
        parameters: &[Parameter::Any; 2],
        is_variadic: true,
        body: Body::StopAt(stop_at),
    }
}

pub(super) const fn refuse(names: &'static [&'static str], reason: &'static str) -> Function {
    Function {
        names,
        parameters: &[Parameter::Any],
        is_variadic: true,
        body: Body::Refuse(reason),
    }
}

impl Function {
    pub(crate) fn check_call(&self, given: usize) -> Fallible<()> {
        let wanted = self.parameters.len() - usize::from(self.is_variadic);
        match self.body {
            Body::Refuse(reason) => Err(format!("this function is not supported: {reason}")),
            _ if given == wanted || (self.is_variadic && given > wanted) => Ok(()),
            _ => {
                let at_least = if self.is_variadic { "at least " } else { "" };
                Err(format!(
                    "wrong number of args: want {at_least}{wanted}, got {given}"
                ))
            }
        }
    }

    /// The parameter for an argument of a call that passed `check_call`.
    pub(crate) fn parameter(&self, index: usize) -> Parameter {
        self.parameters[index.min(self.parameters.len() - 1)]
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Parameter {
    Any,
    Bool,
    Int,
    /// Only a constant can fill it, since no function gives a `uint32`.
    Uint32,
    Float,
    Str,
    Dict,
    Semver,
}

impl Parameter {
    /// Go converts constants to the parameter's type, but never other values.
    pub(crate) fn accept_constant(self, term: &Term) -> Option<Fallible<Value>> {
        match (self, term) {
            (Parameter::Int, Term::Number(number)) => {
                Some(number.int.map(Value::Int).ok_or("expected integer".into()))
            }
            (Parameter::Uint32, Term::Number(number)) => Some(
                number
                    .int
                    .filter(|int| *int >= 0)
                    .map(Value::Int)
                    .ok_or("expected unsigned integer".into()),
            ),
            (Parameter::Float, Term::Number(number)) => Some(Ok(Value::Float(number.float))),
            (_, Term::Nil) => Some(self.accept(Value::Missing)),
            _ => None,
        }
    }

    pub(crate) fn accept(self, value: Value) -> Fallible<Value> {
        match (self, &value) {
            (Parameter::Any | Parameter::Semver, Value::Missing) | (Parameter::Any, Value::Nil) => {
                Ok(Value::Nil)
            }
            (Parameter::Dict, Value::Missing) => Ok(Value::Map(Map::nil())),
            (Parameter::Any, _)
            | (Parameter::Bool, Value::Bool(_))
            | (Parameter::Int, Value::Int(_))
            | (Parameter::Float, Value::Float(_))
            | (Parameter::Str, Value::Text(_))
            | (
                Parameter::Dict,
                Value::Map(Map {
                    of: MapType::Any, ..
                }),
            )
            | (Parameter::Semver, Value::VersionPointer(_)) => Ok(value),
            _ => Err(self.mismatch(&value)),
        }
    }

    fn mismatch(self, value: &Value) -> String {
        let (expected, remedy) = match self {
            Parameter::Any => ("interface {}", ""),
            Parameter::Bool => ("bool", "; test it with `empty` or `eq`"),
            Parameter::Int => ("int", "; convert it with `int`"),
            Parameter::Uint32 => ("uint32", "; only a constant will do"),
            Parameter::Float => ("float64", "; convert it with `float64`"),
            Parameter::Str => ("string", "; convert it with `toString`"),
            Parameter::Dict => ("map[string]interface {}", ""),
            Parameter::Semver => ("*semver.Version", "; make one with `semver`"),
        };
        if value.is_absent() {
            format!(
                "invalid value; expected {expected}, but it is missing or null; give it a `default`"
            )
        } else {
            format!(
                "wrong type for value; expected {expected}; got {}{remedy}",
                value.type_name()
            )
        }
    }
}

/// Arguments that have passed the checks of a signature. The typed accessors rely on that.
pub(crate) struct Call<'a> {
    pub(crate) context: &'a Context,
    pub(crate) arguments: &'a [Value],
}

impl Call<'_> {
    pub(super) fn argument(&self, index: usize) -> &Value {
        &self.arguments[index]
    }

    pub(super) fn arguments_from(&self, index: usize) -> &[Value] {
        &self.arguments[index..]
    }

    pub(super) fn str(&self, index: usize) -> &[u8] {
        self.argument(index).bytes()
    }

    pub(super) fn int(&self, index: usize) -> i64 {
        match self.argument(index) {
            Value::Int(number) => *number,
            _ => unreachable!("the signature has an int here"),
        }
    }

    pub(super) fn dict(&self, index: usize) -> &Map {
        match self.argument(index) {
            Value::Map(map) => map,
            _ => unreachable!("the signature has a map here"),
        }
    }

    pub(super) fn dicts_from(&self, index: usize) -> impl Iterator<Item = &Map> {
        (index..self.arguments.len()).map(|index| self.dict(index))
    }

    /// Sprig takes lists as `interface {}` and checks them itself.
    pub(super) fn list(&self, index: usize) -> Fallible<&List> {
        match self.argument(index) {
            Value::List(list) => Ok(list),
            Value::Nil => {
                Err("expected a list, but it is missing or null; give it `| default list`".into())
            }
            other => Err(format!("expected a list; got {}", other.type_name())),
        }
    }

    /// Go's `%v`.
    pub(super) fn show(&self, value: &Value) -> Fallible<Text> {
        print::to_text(self.context, value)
    }

    pub(super) fn new_text(&self, bytes: impl AsRef<[u8]>) -> Fallible<Value> {
        self.context.text(bytes)
    }

    pub(super) fn new_list(&self, items: impl IntoIterator<Item = Value>) -> Fallible<Value> {
        self.context
            .list(ListType::Any, items.into_iter().collect())
    }

    pub(super) fn new_dict(
        &self,
        entries: impl IntoIterator<Item = (Text, Value)>,
    ) -> Fallible<Value> {
        self.context
            .map(MapType::Any, entries.into_iter().collect())
            .map(Value::Map)
    }
}
