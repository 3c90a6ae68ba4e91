//! Builds the syntax tree, by recursive descent.

use super::lexer::{self, Token};
use super::syntax::{Access, Call, Expr, Item, Loop, LoopKind, spelling};
use super::types::{KEYWORDS, type_constant};
use super::{Fault, signatures};
use crate::pattern::Pattern;
use crate::wording::shorten;

const MAX_SOURCE_BYTES: usize = 64 * 1024;
/// Parsing, checking and evaluation recurse this deep. A chain of `&&` or `||` is one level.
const MAX_NESTING: usize = 64;

/// Loosest first.
const BINARY_OPERATORS: [&[&str]; 5] = [
    &["||"],
    &["&&"],
    &["==", "!=", "<", "<=", ">", ">=", "in"],
    &["+", "-"],
    &["*", "/", "%"],
];

type Parsed = Result<Expr, Fault>;

pub(crate) fn parse(source: &str) -> Parsed {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(Fault::Unsupported(format!(
            "it is longer than the limit of {MAX_SOURCE_BYTES} bytes"
        )));
    }
    let mut ahead = lexer::tokens(source).map_err(Fault::Error)?;
    ahead.reverse();
    let mut parser = Parser { ahead, depth: 0 };
    let expr = parser.expression()?;
    if parser.ahead.is_empty() {
        Ok(expr)
    } else {
        Err(parser.expected("an operator"))
    }
}

fn too_deep() -> Fault {
    Fault::Unsupported(format!(
        "it nests deeper than the limit of {MAX_NESTING} levels"
    ))
}

fn shallow(expr: Expr) -> Parsed {
    if expr.is_deeper_than(MAX_NESTING) {
        Err(too_deep())
    } else {
        Ok(expr)
    }
}

fn operator(name: impl Into<String>, args: Vec<Expr>) -> Parsed {
    shallow(Expr::Call(Call {
        name: name.into(),
        is_method: false,
        args,
    }))
}

struct Parser<'s> {
    /// The next token is last.
    ahead: Vec<(Token<'s>, &'s str)>,
    depth: usize,
}

impl<'s> Parser<'s> {
    fn peek(&self) -> Option<&Token<'s>> {
        self.ahead.last().map(|(token, _)| token)
    }

    fn eat(&mut self, symbol: &str) -> bool {
        self.ahead
            .pop_if(|(token, _)| *token == Token::Symbol(symbol))
            .is_some()
    }

    fn expected(&self, what: &str) -> Fault {
        match self.ahead.last() {
            Some((_, rest)) => Fault::Error(format!("expected {what} at `{}`", shorten(rest, 20))),
            None => Fault::Error(format!("expected {what} at the end")),
        }
    }

    fn require(&mut self, symbol: &str) -> Result<(), Fault> {
        if self.eat(symbol) {
            Ok(())
        } else {
            Err(self.expected(&format!("\"{symbol}\"")))
        }
    }

    fn expression(&mut self) -> Parsed {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(too_deep());
        }
        let mut expr = self.binary(0)?;
        if self.eat("?") {
            let then = self.binary(0)?;
            self.require(":")?;
            expr = operator("_?_:_", vec![expr, then, self.expression()?])?;
        }
        self.depth -= 1;
        Ok(expr)
    }

    fn binary(&mut self, loosest: usize) -> Parsed {
        let mut left = self.unary()?;
        while let Some(&(Token::Symbol(symbol) | Token::Word(symbol))) = self.peek()
            && let Some(level) = BINARY_OPERATORS
                .iter()
                .position(|level| level.contains(&symbol))
            && level >= loosest
        {
            self.ahead.pop();
            let mut operands = vec![left, self.binary(level + 1)?];
            while matches!(symbol, "&&" | "||") && self.eat(symbol) {
                operands.push(self.binary(level + 1)?);
            }
            left = operator(
                if symbol == "in" {
                    "@in".to_owned()
                } else {
                    format!("_{symbol}_")
                },
                operands,
            )?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed {
        let symbol = if self.peek() == Some(&Token::Symbol("!")) {
            "!"
        } else {
            "-"
        };
        let mut inverted = false;
        while self.eat(symbol) {
            inverted = !inverted;
        }
        // The lowest int has no positive twin to negate.
        if inverted
            && symbol == "-"
            && self
                .ahead
                .pop_if(|(token, _)| *token == Token::Int(1 << 63))
                .is_some()
        {
            return Ok(Expr::Int(i64::MIN));
        }
        let mut operand = self.primary()?;
        while matches!(self.peek(), Some(Token::Symbol("." | "["))) {
            operand = shallow(self.suffix(operand)?)?;
        }
        match operand {
            _ if !inverted => Ok(operand),
            Expr::Int(value) if symbol == "-" && value > 0 => Ok(Expr::Int(-value)),
            _ => operator(format!("{symbol}_"), vec![operand]),
        }
    }

    fn suffix(&mut self, operand: Expr) -> Parsed {
        if self.eat("[") {
            let name = if self.eat("?") { "_[?_]" } else { "_[_]" };
            let key = self.expression()?;
            self.require("]")?;
            return operator(name, vec![operand, key]);
        }
        self.require(".")?;
        let access = if self.eat("?") {
            Access::Optional
        } else {
            Access::Plain
        };
        let name = match self.peek() {
            Some(&Token::Word(name)) if !matches!(name, "in" | "true" | "false" | "null") => name,
            _ => return Err(self.expected("a field name")),
        };
        self.ahead.pop();
        let qualified = dotted_name(&operand).map(|prefix| format!("{prefix}.{name}"));
        if access == Access::Plain && self.eat("(") {
            let args = self.arguments()?;
            return match qualified.filter(|name| signatures::is_declared(name)) {
                Some(name) => operator(name, args),
                None => method(operand, name, args),
            };
        }
        Ok(
            match qualified.filter(|name| type_constant(name).is_some()) {
                Some(name) => Expr::Name(name),
                None => Expr::Select(Box::new(operand), name.to_owned(), access),
            },
        )
    }

    fn arguments(&mut self) -> Result<Vec<Expr>, Fault> {
        let mut args = Vec::new();
        while !self.eat(")") {
            if !args.is_empty() && !self.eat(",") {
                return Err(self.expected("\",\" or \")\""));
            }
            args.push(self.expression()?);
        }
        Ok(args)
    }

    /// The entries of a list or map literal, which may end in a comma.
    fn entries<T>(
        &mut self,
        end: &str,
        entry: fn(&mut Self, bool) -> Result<T, Fault>,
    ) -> Result<Vec<T>, Fault> {
        let mut entries = Vec::new();
        while !self.eat(end) {
            let optional = self.eat("?");
            entries.push(entry(self, optional)?);
            if !self.eat(",") {
                self.require(end)?;
                break;
            }
        }
        Ok(entries)
    }

    fn primary(&mut self) -> Parsed {
        if self.eat("(") {
            let inner = self.expression()?;
            return self.require(")").map(|()| inner);
        } else if self.eat("[") {
            let items = self.entries("]", |this, optional| {
                Ok(Item {
                    value: this.expression()?,
                    optional,
                })
            });
            return shallow(Expr::List(items?));
        } else if self.eat("{") {
            let entries = self.entries("}", |this, optional| {
                let key = this.expression()?;
                this.require(":")?;
                Ok((
                    key,
                    Item {
                        value: this.expression()?,
                        optional,
                    },
                ))
            });
            return shallow(Expr::Map(entries?));
        }
        match self
            .ahead
            .pop_if(|(token, _)| !matches!(token, Token::Symbol(_)))
            .map(|(token, _)| token)
        {
            Some(Token::Word(name)) if self.eat("(") => function(name, self.arguments()?),
            Some(token) => atom(token),
            None => Err(self.expected("a value")),
        }
    }
}

fn atom(token: Token<'_>) -> Parsed {
    Ok(match token {
        Token::Int(value) => Expr::Int(
            value
                .try_into()
                .map_err(|_| Fault::Error(format!("{value} is too large for an int")))?,
        ),
        Token::Uint(value) => Expr::Uint(value),
        Token::Double(value) => Expr::Double(value),
        Token::Text(text) => Expr::Text(Pattern::new(&text)),
        Token::Bytes(bytes) => Expr::Bytes(bytes),
        Token::Word("null") => Expr::Null,
        Token::Word(word @ ("true" | "false")) => Expr::Bool(word == "true"),
        Token::Word(name) if !KEYWORDS.split(' ').any(|keyword| keyword == name) => {
            Expr::Name(name.to_owned())
        }
        Token::Word(word) | Token::Symbol(word) => {
            return Err(Fault::Error(format!("\"{word}\" is reserved")));
        }
    })
}

fn dotted_name(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Name(name) => Some(name.clone()),
        Expr::Select(operand, field, Access::Plain) => {
            Some(format!("{}.{field}", dotted_name(operand)?))
        }
        _ => None,
    }
}

fn function(name: &str, mut args: Vec<Expr>) -> Parsed {
    if name != "has" {
        return operator(name, args);
    }
    match args.pop() {
        Some(Expr::Select(operand, field, Access::Plain)) if args.is_empty() => {
            Ok(Expr::Select(operand, field, Access::Test))
        }
        _ => Err(Fault::error("has() needs a field, as in has(self.name)")),
    }
}

fn method(receiver: Expr, name: &str, mut args: Vec<Expr>) -> Parsed {
    let (kind, variable_count) = match (name, args.len()) {
        ("all", count @ (2 | 3)) => (LoopKind::All, count - 1),
        ("exists", count @ (2 | 3)) => (LoopKind::Exists, count - 1),
        ("exists_one", count @ (2 | 3)) | ("existsOne", count @ 3) => {
            (LoopKind::ExistsOne, count - 1)
        }
        ("filter", 2) | ("map", 2 | 3) => (LoopKind::ToList, 1),
        ("transformList", 3 | 4) => (LoopKind::ToList, 2),
        ("transformMap", 3 | 4) => (LoopKind::ToMap, 2),
        ("transformMapEntry", 3 | 4) => (LoopKind::ToEntries, 2),
        ("sortBy", 2) => (LoopKind::SortBy, 1),
        ("optMap", 2) => (LoopKind::OptMap, 1),
        ("optFlatMap", 2) => (LoopKind::OptFlatMap, 1),
        _ => {
            args.insert(0, receiver);
            return Ok(Expr::Call(Call {
                name: name.to_owned(),
                is_method: true,
                args,
            }));
        }
    };
    let mut variables = Vec::new();
    for variable in args.drain(..variable_count) {
        match variable {
            Expr::Name(name) if !variables.contains(&name) => variables.push(name),
            _ => {
                return Err(Fault::Error(format!(
                    "{} needs distinct, simple variable names",
                    spelling(name)
                )));
            }
        }
    }
    let body = if name == "filter" {
        Expr::Name(variables[0].clone())
    } else {
        args.remove(args.len() - 1)
    };
    Ok(Expr::Loop(Box::new(Loop {
        kind,
        range: receiver,
        variables,
        filter: args.pop(),
        body,
    })))
}
