//! Builds the syntax tree, by recursive descent.

use super::lexer::{self, Token};
use super::syntax::{Access, Call, Comprehension, ComprehensionKind, Expr, Item, spelling};
use super::types::{KEYWORDS, type_constant};
use super::{Fault, signatures};
use crate::pattern::Pattern;
use crate::wording::shorten;

const MAX_SOURCE_BYTES: usize = 64 * 1024;
/// Parsing, checking and evaluation recurse this deep. A chain of `&&` or `||` is one level.
const MAX_NESTING: usize = 64;

/// The operators of each level of precedence, from the lowest level to the highest.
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

fn within_nesting_limit(expr: Expr) -> Parsed {
    if expr.is_deeper_than(MAX_NESTING) {
        Err(too_deep())
    } else {
        Ok(expr)
    }
}

fn operator(name: impl Into<String>, args: Vec<Expr>) -> Parsed {
    within_nesting_limit(Expr::Call(Call {
        name: name.into(),
        is_method: false,
        args,
    }))
}

struct Parser<'s> {
    /// The tokens that are not yet read, in reverse order, so that the next one can be popped.
    ahead: Vec<(Token<'s>, &'s str)>,
    depth: usize,
}

impl<'s> Parser<'s> {
    fn peek(&self) -> Option<&Token<'s>> {
        self.ahead.last().map(|(token, _)| token)
    }

    /// Consumes the next token if it is `symbol`, and says whether it was.
    fn eat(&mut self, symbol: &str) -> bool {
        self.eat_token(&Token::Symbol(symbol))
    }

    fn eat_token(&mut self, wanted: &Token<'_>) -> bool {
        let is_next = self.peek() == Some(wanted);
        if is_next {
            self.ahead.pop();
        }
        is_next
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

    fn binary(&mut self, lowest_level: usize) -> Parsed {
        let mut left = self.unary()?;
        while let Some(&(Token::Symbol(symbol) | Token::Word(symbol))) = self.peek()
            && let Some(level) = BINARY_OPERATORS
                .iter()
                .position(|level| level.contains(&symbol))
            && level >= lowest_level
        {
            self.ahead.pop();
            let mut operands = vec![left, self.binary(level + 1)?];
            while matches!(symbol, "&&" | "||") && self.eat(symbol) {
                operands.push(self.binary(level + 1)?);
            }
            let name = if symbol == "in" {
                "@in".to_owned()
            } else {
                format!("_{symbol}_")
            };
            left = operator(name, operands)?;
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
        // Without its sign the lowest int is out of range, so it cannot be read first and negated afterwards.
        if inverted && symbol == "-" && self.eat_token(&Token::Int(1 << 63)) {
            return Ok(Expr::Int(i64::MIN));
        }
        let mut operand = self.primary()?;
        while matches!(self.peek(), Some(Token::Symbol("." | "["))) {
            operand = within_nesting_limit(self.suffix(operand)?)?;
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
        // A function such as `sets.contains` or a type such as `net.IP` has a dot in its name, and looks like a field.
        let qualified = dotted_name(&operand).map(|prefix| format!("{prefix}.{name}"));
        if access == Access::Plain && self.eat("(") {
            let args = self.arguments()?;
            return match qualified {
                Some(function) if signatures::is_declared(&function) => operator(function, args),
                _ => method(operand, name, args),
            };
        }
        match qualified {
            Some(type_name) if type_constant(&type_name).is_some() => Ok(Expr::Name(type_name)),
            _ => Ok(Expr::Select(Box::new(operand), name.to_owned(), access)),
        }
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

    fn list_item(&mut self, optional: bool) -> Result<Item, Fault> {
        let value = self.expression()?;
        Ok(Item { value, optional })
    }

    fn map_entry(&mut self, optional: bool) -> Result<(Expr, Item), Fault> {
        let key = self.expression()?;
        self.require(":")?;
        let value = self.expression()?;
        Ok((key, Item { value, optional }))
    }

    fn primary(&mut self) -> Parsed {
        if self.eat("(") {
            let inner = self.expression()?;
            self.require(")")?;
            return Ok(inner);
        }
        if self.eat("[") {
            let items = self.entries("]", Self::list_item)?;
            return within_nesting_limit(Expr::List(items));
        }
        if self.eat("{") {
            let entries = self.entries("}", Self::map_entry)?;
            return within_nesting_limit(Expr::Map(entries));
        }
        let next = self
            .ahead
            .pop_if(|(token, _)| !matches!(token, Token::Symbol(_)));
        match next {
            Some((Token::Word(name), _)) if self.eat("(") => function(name, self.arguments()?),
            Some((token, _)) => atom(token),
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

/// A call such as `receiver.name(args)`, which is a comprehension if `name` is one of CEL's macros.
fn method(receiver: Expr, name: &str, mut args: Vec<Expr>) -> Parsed {
    let (kind, variable_count) = match (name, args.len()) {
        ("all", count @ (2 | 3)) => (ComprehensionKind::All, count - 1),
        ("exists", count @ (2 | 3)) => (ComprehensionKind::Exists, count - 1),
        ("exists_one", count @ (2 | 3)) | ("existsOne", count @ 3) => {
            (ComprehensionKind::ExistsOne, count - 1)
        }
        ("filter", 2) | ("map", 2 | 3) => (ComprehensionKind::ToList, 1),
        ("transformList", 3 | 4) => (ComprehensionKind::ToList, 2),
        ("transformMap", 3 | 4) => (ComprehensionKind::ToMap, 2),
        ("transformMapEntry", 3 | 4) => (ComprehensionKind::ToEntries, 2),
        ("sortBy", 2) => (ComprehensionKind::SortBy, 1),
        ("optMap", 2) => (ComprehensionKind::OptMap, 1),
        ("optFlatMap", 2) => (ComprehensionKind::OptFlatMap, 1),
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
    Ok(Expr::Comprehension(Box::new(Comprehension {
        kind,
        range: receiver,
        variables,
        filter: args.pop(),
        body,
    })))
}
