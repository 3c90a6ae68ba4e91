//! Evaluates pipelines: fields, variables, and calls with Go's checks on their arguments.

use super::{MissingKey, Outcome, Renderer, Variable};
use crate::error::{Fallible, excerpt, suggestion};
use crate::functions::{self, Body, Call, Function, Parameter};
use crate::syntax::{Operand, Pipeline, Span, Term};
use crate::value::Value;

/// The arguments of a command: those that are written after its first operand, and the value that is piped into it.
#[derive(Default)]
struct Inputs<'a> {
    written: &'a [Operand],
    piped: Option<Value>,
}

impl Inputs<'_> {
    fn len(&self) -> usize {
        self.written.len() + usize::from(self.piped.is_some())
    }
}

impl<'a> Renderer<'a> {
    pub(super) fn pipeline(&mut self, pipeline: &'a Pipeline, dot: &Value) -> Outcome<Value> {
        let mut piped = None;
        for command in &pipeline.commands {
            let inputs = Inputs {
                written: &command.arguments,
                piped,
            };
            let value = self.operand(&command.head, command.span, inputs, dot)?;
            piped = Some(if value.is_absent() {
                Value::Missing
            } else {
                value
            });
        }
        let value = piped.unwrap_or(Value::Missing);
        for target in &pipeline.targets {
            if pipeline.assigns {
                let slot = self.variable_slot(*target)?;
                self.variables[slot].value = value.clone();
            } else {
                self.located(*target, self.context.allocate(size_of::<Variable<'_>>()))?;
                self.variables.push(Variable {
                    name: self.source(*target),
                    value: value.clone(),
                });
            }
        }
        Ok(value)
    }

    /// `span` covers the operand and its inputs.
    fn operand(
        &mut self,
        operand: &'a Operand,
        span: Span,
        inputs: Inputs<'a>,
        dot: &Value,
    ) -> Outcome<Value> {
        self.enter(span)?;
        let value = match &operand.term {
            _ if !operand.fields.is_empty() => self.chain(operand, span, inputs, dot),
            Term::Function(function) => self.call(function, None, span, inputs, dot),
            _ if inputs.len() > 0 => Err(self.not_a_function(operand, span)),
            _ => self.whole_term(operand, dot),
        };
        self.depth -= 1;
        value
    }

    fn not_a_function(&self, operand: &Operand, span: Span) -> Box<crate::Error> {
        self.error(
            span,
            &format!(
                "can't give argument to non-function {}",
                excerpt(self.source(operand.span))
            ),
        )
    }

    /// Evaluates a term without fields. If it is the whole of the data, every variable has to be converted first.
    fn whole_term(&mut self, operand: &'a Operand, dot: &Value) -> Outcome<Value> {
        let value = self.term(operand, dot)?;
        if self.data.is_incomplete_root(&value) {
            self.data
                .complete()
                .map_err(|why| self.error(operand.span, &why))?;
        }
        Ok(value)
    }

    fn term(&mut self, operand: &'a Operand, dot: &Value) -> Outcome<Value> {
        let span = operand.span;
        match &operand.term {
            Term::Group(pipeline) => self.pipeline(pipeline, dot),
            Term::Function(function) => self.call(function, None, span, Inputs::default(), dot),
            Term::Variable(name) => self
                .variable_slot(*name)
                .map(|slot| self.variables[slot].value.clone()),
            Term::Dot => Ok(dot.clone()),
            Term::Nil => Err(self.error(span, "nil is not a command")),
            Term::Bool(flag) => Ok(Value::Bool(*flag)),
            Term::Text(text) => self.located(span, self.context.text(text)),
            Term::Number(number) if number.looks_like_float => Ok(Value::Float(number.float)),
            Term::Number(number) => number
                .int
                .map(Value::Int)
                .ok_or_else(|| self.error(span, "overflows int")),
        }
    }

    fn chain(
        &mut self,
        operand: &'a Operand,
        span: Span,
        mut inputs: Inputs<'a>,
        dot: &Value,
    ) -> Outcome<Value> {
        let mut value = self.term(operand, dot)?;
        let name_bytes = operand
            .fields
            .iter()
            .map(|field| field.end - field.start + 4)
            .sum();
        self.located(span, self.context.read(name_bytes))?;
        if self.data.is_incomplete_root(&value) {
            let path = operand.fields.iter().map(|field| self.source(*field));
            if inputs.len() == 0
                && let Some(scalar) = self.data.untouched_scalar(path)
            {
                return self.located(span, self.context.import(scalar, 0));
            }
            self.located(span, self.data.load(self.source(operand.fields[0])))?;
        }
        for (index, field) in operand.fields.iter().enumerate() {
            let name = self.source(*field);
            // The arguments belong to the last field, which may be a method.
            let inputs = if index + 1 == operand.fields.len() {
                std::mem::take(&mut inputs)
            } else {
                Inputs::default()
            };
            value = match functions::method(&value, name) {
                Some(method) => self.call(method, Some(value), span, inputs, dot)?,
                None => self
                    .field(&value, name, inputs.len() > 0)
                    .map_err(|why| self.error(span, &why))?,
            };
        }
        Ok(value)
    }

    fn field(&mut self, parent: &Value, name: &str, has_inputs: bool) -> Fallible<Value> {
        let is_strict = self.missing_key == MissingKey::Error;
        match parent {
            Value::Missing if is_strict => Err(format!("nil data; no entry for key \"{name}\"")),
            Value::Missing => Ok(Value::Missing),
            Value::Nil => Err(format!(
                "nil pointer evaluating .{name}: its parent is null; guard it with `with`"
            )),
            Value::Map(_) if has_inputs => Err(format!("{name} is not a method but has arguments")),
            Value::Map(map) => match map.get(name.as_bytes()) {
                Some(value) => Ok(value),
                None if is_strict => {
                    if self.data.is_incomplete_root(parent) {
                        self.data.complete()?;
                    }
                    let entries = map.entries.borrow();
                    let near = suggestion(
                        name,
                        entries.keys().filter_map(|key| str::from_utf8(key).ok()),
                    );
                    Err(format!("map has no entry for key \"{name}\"{near}"))
                }
                None => Ok(Value::Missing),
            },
            _ => Err(format!(
                "can't evaluate field {name} in type {}",
                parent.type_name()
            )),
        }
    }

    fn call(
        &mut self,
        function: &Function,
        receiver: Option<Value>,
        span: Span,
        inputs: Inputs<'a>,
        dot: &Value,
    ) -> Outcome<Value> {
        self.located(span, function.check_call(inputs.len()))?;
        let mut arguments = Vec::with_capacity(inputs.len() + 1);
        if let Some(receiver) = receiver {
            arguments.push(receiver);
        }
        for (index, operand) in inputs.written.iter().enumerate() {
            let value = self.argument(operand, function.parameter(index), span, dot)?;
            if matches!(function.body, Body::StopAt(truth) if value.is_true() == truth) {
                return Ok(value);
            }
            arguments.push(value);
        }
        if let Some(value) = inputs.piped {
            let accepted = function.parameter(inputs.written.len()).accept(value);
            arguments.push(
                accepted.map_err(|why| self.error(span, &format!("the value piped in: {why}")))?,
            );
        }
        self.run(function, span, &arguments)
    }

    fn argument(
        &mut self,
        operand: &'a Operand,
        parameter: Parameter,
        call: Span,
        dot: &Value,
    ) -> Outcome<Value> {
        let accepted = match parameter.accept_constant(&operand.term) {
            Some(constant) => {
                self.context
                    .work(1)
                    .map_err(|why| self.argument_error(operand, call, &why))?;
                constant
            }
            None => {
                parameter.accept(self.operand(operand, operand.span, Inputs::default(), dot)?)
            }
        };
        accepted.map_err(|why| self.argument_error(operand, call, &why))
    }

    fn argument_error(&self, operand: &Operand, call: Span, why: &str) -> Box<crate::Error> {
        let argument = excerpt(self.source(operand.span));
        self.error(call, &format!("{argument}: {why}"))
    }

    fn run(&mut self, function: &Function, span: Span, arguments: &[Value]) -> Outcome<Value> {
        let Body::Run(run) = function.body else {
            return Ok(arguments.last().cloned().unwrap_or(Value::Missing));
        };
        let argument_bytes = arguments.iter().map(Value::text_size).sum();
        self.located(span, self.context.read(argument_bytes))?;
        self.context.formatted_collection.set(false);
        let call = Call {
            context: self.context,
            arguments,
        };
        let result = self.located(span, run(&call))?;
        self.located(span, self.context.read(result.text_size()))?;
        if self.context.formatted_collection.get() {
            self.notes.formatted_collection(&result);
        }
        Ok(result)
    }
}
