//! The syntax tree.

mod lexer;
mod literal;
mod parser;
mod pipeline;

use std::collections::BTreeMap;

pub(crate) use self::literal::Number;
pub(crate) use self::parser::parse;
use crate::functions::Function;

/// A range of the source, in bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span {
    pub(crate) start: usize,
    pub(crate) end: usize,
}

impl Span {
    pub(crate) fn of(self, source: &str) -> &str {
        &source[self.start..self.end]
    }
}

#[derive(Debug)]
pub(crate) struct Tree {
    pub(crate) source: String,
    /// The name of the definition that a render starts from.
    pub(crate) main: &'static [u8],
    pub(crate) definitions: BTreeMap<Vec<u8>, Vec<Node>>,
}

#[derive(Debug)]
pub(crate) enum Node {
    Text(Span),
    Action(Pipeline),
    /// `if` or `with`, with an arm for each `else if` or `else with`.
    Choice {
        sets_dot: bool,
        arms: Vec<(Pipeline, Vec<Node>)>,
        otherwise: Vec<Node>,
    },
    Range {
        over: Pipeline,
        body: Vec<Node>,
        otherwise: Vec<Node>,
    },
    Template {
        span: Span,
        name: Vec<u8>,
        argument: Option<Pipeline>,
    },
    Break,
    Continue,
}

#[derive(Debug)]
pub(crate) struct Pipeline {
    pub(crate) span: Span,
    /// The variables before `:=` or `=`.
    pub(crate) targets: Vec<Span>,
    /// Whether the targets are assigned with `=`, and not declared with `:=`.
    pub(crate) assigns: bool,
    pub(crate) commands: Vec<Command>,
}

#[derive(Debug)]
pub(crate) struct Command {
    pub(crate) span: Span,
    pub(crate) head: Operand,
    pub(crate) arguments: Vec<Operand>,
}

/// A term and the fields after it. `.a.b` is the dot with two fields.
#[derive(Debug)]
pub(crate) struct Operand {
    pub(crate) span: Span,
    pub(crate) term: Term,
    pub(crate) fields: Vec<Span>,
}

#[derive(Debug)]
pub(crate) enum Term {
    Dot,
    Variable(Span),
    Function(&'static Function),
    Group(Box<Pipeline>),
    Nil,
    Bool(bool),
    Number(Number),
    Text(Vec<u8>),
}
