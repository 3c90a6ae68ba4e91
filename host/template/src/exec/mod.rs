//! Walks a tree and writes its output.

mod data;
mod evaluate;
mod notes;

use std::mem;

use capi_budget::Budget;
use serde_json::{Map as JsonMap, Value as Json};

use self::data::Data;
use self::notes::Notes;
use crate::context::{self, Context};
use crate::error::{Error, Fallible, excerpt, suggestion};
use crate::go::print;
use crate::syntax::{Node, Pipeline, Span, Tree};
use crate::value::Value;
use crate::{Rendered, limits};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum MissingKey {
    NoValue,
    Error,
}

/// Boxed to keep the frames of this recursive code small.
type Outcome<T> = Result<T, Box<Error>>;

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

struct Variable<'a> {
    name: &'a str,
    value: Value,
}

struct Renderer<'a> {
    tree: &'a Tree,
    context: &'a Context,
    data: Data<'a>,
    missing_key: MissingKey,
    variables: Vec<Variable<'a>>,
    depth: usize,
    output: Vec<u8>,
    /// The first action that printed bytes which are not UTF-8 by themselves.
    first_broken_text: Option<Span>,
    notes: Notes,
}

pub(crate) fn render(
    tree: &Tree,
    data: &JsonMap<String, Json>,
    missing_key: MissingKey,
    budget: &Budget,
) -> Result<Rendered, Error> {
    let over_budget = |limit| Error::at(&tree.source, 0, format!("passes {limit}"));
    budget.check().map_err(over_budget)?;
    // One render's own limits are small compared with the work limit, so it is safe to charge for it afterwards.
    let context = Context::default();
    let rendered = render_in(&context, tree, data, missing_key);
    budget.work(context.cost()).map_err(over_budget)?;
    rendered
}

fn render_in(
    context: &Context,
    tree: &Tree,
    data: &JsonMap<String, Json>,
    missing_key: MissingKey,
) -> Result<Rendered, Error> {
    let data = Data::new(data, context).map_err(|why| Error::at(&tree.source, 0, why))?;
    let dot = data.root();
    let mut renderer = Renderer {
        tree,
        context,
        data,
        missing_key,
        variables: Vec::new(),
        depth: 0,
        output: Vec::new(),
        first_broken_text: None,
        notes: Notes::default(),
    };
    renderer
        .invoke(tree.main, Span::default(), dot)
        .map_err(|error| *error)?;
    let text = String::from_utf8(mem::take(&mut renderer.output)).map_err(|_| {
        let why = "the output is not valid UTF-8; `trunc`, `substr` and `abbrev` count bytes and can split a character";
        *renderer.error(renderer.first_broken_text.unwrap_or_default(), why)
    })?;
    Ok(Rendered {
        text,
        notes: renderer.notes.finish(&tree.source),
    })
}

impl<'a> Renderer<'a> {
    fn source(&self, span: Span) -> &'a str {
        span.of(&self.tree.source)
    }

    fn error(&self, span: Span, why: &str) -> Box<Error> {
        Box::new(Error::at(
            &self.tree.source,
            span.start,
            format!("`{}`: {why}", excerpt(self.source(span))),
        ))
    }

    /// Gives an error its place in the source.
    fn located<T>(&self, span: Span, result: Fallible<T>) -> Outcome<T> {
        result.map_err(|why| self.error(span, &why))
    }

    /// Goes one level further in. The caller lowers `depth` again unless it fails.
    fn enter(&mut self, span: Span) -> Outcome<()> {
        self.depth += 1;
        if self.depth > limits::RENDER_DEPTH {
            let why = format!(
                "recursion or nesting goes beyond the depth limit of {}",
                limits::RENDER_DEPTH
            );
            return Err(self.error(span, &why));
        }
        self.located(span, self.context.work(1))
    }

    fn block(&mut self, span: Span, nodes: &'a [Node], dot: &Value) -> Outcome<Flow> {
        self.enter(span)?;
        let mut flow = Flow::Next;
        for node in nodes {
            flow = self.node(node, dot)?;
            if flow != Flow::Next {
                break;
            }
        }
        self.depth -= 1;
        Ok(flow)
    }

    fn node(&mut self, node: &'a Node, dot: &Value) -> Outcome<Flow> {
        match node {
            Node::Text(span) => self.write(*span, self.source(*span).as_bytes())?,
            Node::Action(pipeline) => self.action(pipeline, dot)?,
            Node::Template {
                span,
                name,
                argument,
            } => self.template(*span, name, argument.as_ref(), dot)?,
            Node::Choice {
                sets_dot,
                arms,
                otherwise,
            } => return self.choice(*sets_dot, arms, otherwise, dot),
            Node::Range {
                over,
                body,
                otherwise,
            } => return self.range(over, body, otherwise, dot),
            Node::Break => return Ok(Flow::Break),
            Node::Continue => return Ok(Flow::Continue),
        }
        Ok(Flow::Next)
    }

    fn write(&mut self, span: Span, text: &[u8]) -> Outcome<()> {
        context::append(&mut self.output, text).map_err(|_| {
            self.error(
                span,
                &format!(
                    "the output is longer than the limit of {} MiB",
                    limits::TEXT_BYTES >> 20
                ),
            )
        })
    }

    fn action(&mut self, pipeline: &'a Pipeline, dot: &Value) -> Outcome<()> {
        let span = pipeline.span;
        let value = self.pipeline(pipeline, dot)?;
        if !pipeline.targets.is_empty() {
            return Ok(());
        }
        self.notes.printed(span, &value);
        if value.is_absent() {
            return self.write(span, b"<no value>");
        }
        let text = self.located(span, print::to_text(self.context, &value))?;
        if self.first_broken_text.is_none() && str::from_utf8(&text).is_err() {
            self.first_broken_text = Some(span);
        }
        self.write(span, &text)
    }

    fn choice(
        &mut self,
        sets_dot: bool,
        arms: &'a [(Pipeline, Vec<Node>)],
        otherwise: &'a [Node],
        dot: &Value,
    ) -> Outcome<Flow> {
        let scope = self.variables.len();
        let mut span = Span::default();
        let mut chosen = otherwise;
        let mut new_dot = None;
        for (condition, body) in arms {
            span = condition.span;
            let value = self.pipeline(condition, dot)?;
            if value.is_true() {
                chosen = body;
                if sets_dot {
                    new_dot = Some(value);
                }
                break;
            }
        }
        let flow = self.block(span, chosen, new_dot.as_ref().unwrap_or(dot));
        self.variables.truncate(scope);
        flow
    }

    fn range(
        &mut self,
        over: &'a Pipeline,
        body: &'a [Node],
        otherwise: &'a [Node],
        dot: &Value,
    ) -> Outcome<Flow> {
        let outer_scope = self.variables.len();
        let collection = self.pipeline(over, dot)?;
        let scope = self.variables.len();
        let mut is_empty = true;
        let items = iterate(self.context, collection, over.targets.len());
        for (key, item) in self.located(over.span, items)? {
            is_empty = false;
            self.bind_iteration(over, key, &item)?;
            let flow = self.block(over.span, body, &item)?;
            self.variables.truncate(scope);
            if flow == Flow::Break {
                break;
            }
        }
        let flow = if is_empty {
            self.block(over.span, otherwise, dot)?
        } else {
            Flow::Next
        };
        self.variables.truncate(outer_scope);
        // In Go a `break` in the else branch ends only this range, whereas a `continue` reaches the outer one.
        Ok(if flow == Flow::Continue {
            flow
        } else {
            Flow::Next
        })
    }

    fn bind_iteration(&mut self, over: &Pipeline, key: Value, item: &Value) -> Outcome<()> {
        // Two variables get the key and the item, and a single one gets only the item.
        let values = [key, item.clone()].into_iter().skip(2 - over.targets.len());
        let first_declared = self.variables.len().saturating_sub(over.targets.len());
        for (index, (target, value)) in over.targets.iter().zip(values).enumerate() {
            let slot = if over.assigns {
                self.variable_slot(*target)?
            } else {
                first_declared + index
            };
            self.variables[slot].value = value;
        }
        Ok(())
    }

    fn variable_slot(&self, variable: Span) -> Outcome<usize> {
        let name = self.source(variable);
        self.located(
            variable,
            self.context.read(self.variables.len() * name.len()),
        )?;
        let slot = self
            .variables
            .iter()
            .rposition(|declared| declared.name == name);
        slot.ok_or_else(|| {
            self.error(
                variable,
                "undefined variable; declare it with `:=` before this block",
            )
        })
    }

    fn template(
        &mut self,
        span: Span,
        name: &[u8],
        argument: Option<&'a Pipeline>,
        dot: &Value,
    ) -> Outcome<()> {
        let dot = match argument {
            Some(argument) => self.pipeline(argument, dot)?,
            None => Value::Missing,
        };
        self.located(span, self.context.read(name.len()))?;
        self.invoke(name, span, dot)
    }

    fn invoke(&mut self, name: &[u8], span: Span, dot: Value) -> Outcome<()> {
        let body = self
            .tree
            .definitions
            .get(name)
            .ok_or_else(|| self.undefined_template(name, span))?;
        let dollar = Variable {
            name: "$",
            value: dot.clone(),
        };
        let callers_variables = mem::replace(&mut self.variables, vec![dollar]);
        self.block(span, body, &dot)?;
        self.variables = callers_variables;
        Ok(())
    }

    fn undefined_template(&self, name: &[u8], span: Span) -> Box<Error> {
        let name = excerpt(name);
        let near = suggestion(
            &name,
            self.tree
                .definitions
                .keys()
                .filter_map(|key| str::from_utf8(key).ok()),
        );
        Box::new(Error::at(
            &self.tree.source,
            span.start,
            format!("template \"{name}\" not defined{near}"),
        ))
    }
}

/// The keys and items that `range` visits.
fn iterate(
    context: &Context,
    over: Value,
    targets: usize,
) -> Fallible<Box<dyn Iterator<Item = (Value, Value)>>> {
    fn counting<T: 'static>(
        numbers: impl Iterator<Item = T> + 'static,
        wrap: fn(T) -> Value,
    ) -> Box<dyn Iterator<Item = (Value, Value)>> {
        Box::new(numbers.map(move |number| (Value::Missing, wrap(number))))
    }
    if targets > 1 && over.integer().is_some() {
        return Err("a range over a number has one variable".into());
    }
    Ok(match over {
        Value::Missing | Value::Nil => Box::new(std::iter::empty()),
        Value::Int(count) => counting(0..count, Value::Int),
        Value::Int64(count) => counting(0..count, Value::Int64),
        Value::Uint8(count) => counting(0..count, Value::Uint8),
        Value::Uint64(count) => counting(0..count, Value::Uint64),
        Value::List(list) => Box::new(
            (0..list.len()).map(move |at| (Value::Int(at as i64), list.items()[at].clone())),
        ),
        Value::Map(map) => Box::new(
            map.snapshot(context)?
                .into_iter()
                .map(|(key, item)| (Value::Text(key), item)),
        ),
        Value::Float(_) => {
            return Err("range can't iterate over a float64; convert it with `int`".into());
        }
        other => return Err(format!("range can't iterate over a {}", other.type_name())),
    })
}
