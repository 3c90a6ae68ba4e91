//! A shallow syntax tree, made from that of the `cel` crate.

use kube_cel::cel::common::ast::{self, EntryExpr, IdedExpr, LiteralValue};
use kube_cel::cel::parser::Parser;

use super::Fault;
use crate::pattern::Pattern;
use crate::wording::shorten;

const MAX_SOURCE_BYTES: usize = 16 * 1024;
const MAX_BRACKETS: u16 = 32;
/// Checking and evaluation recurse this deep. Chains of `&&` and `||` are balanced.
const MAX_NESTING: usize = 100;
/// The generated parser needs up to 200 KiB for each bracket, and its tree is as deep as an
/// operator chain is long. Only the pages that it touches are ever allocated.
const PARSER_STACK_BYTES: usize = 256 << 20;

const NAMESPACES: [&str; 6] = ["format", "ip", "lists", "optional", "sets", "strings"];

#[derive(Debug)]
pub(crate) enum Expr {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    /// A string, which keeps its compiled form if it is used as a regular expression.
    Text(Pattern),
    Bytes(Vec<u8>),
    Name(String),
    Select(Box<Expr>, String, Access),
    Call(Call),
    List(Vec<Item>),
    Map(Vec<(Expr, Item)>),
    Loop(Box<Loop>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Access {
    /// `a.b`
    Plain,
    /// `has(a.b)`
    Test,
    /// `a.?b`
    Optional,
}

/// A function or an operator. The receiver of a method is its first argument.
#[derive(Debug)]
pub(crate) struct Call {
    pub(super) name: String,
    pub(super) is_method: bool,
    pub(super) args: Vec<Expr>,
}

#[derive(Debug)]
pub(crate) struct Item {
    pub(super) value: Expr,
    /// Written with `?`: the item is left out if it has no value.
    pub(super) optional: bool,
}

/// A macro that binds variables, such as `range.all(x, body)`.
#[derive(Debug)]
pub(crate) struct Loop {
    pub(super) kind: LoopKind,
    pub(super) range: Expr,
    /// An item or key, or else an index or key and its value.
    pub(super) variables: Vec<String>,
    pub(super) filter: Option<Expr>,
    pub(super) body: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum LoopKind {
    All,
    Exists,
    ExistsOne,
    ToList,
    ToMap,
    ToEntries,
    SortBy,
    OptMap,
    OptFlatMap,
}

impl Expr {
    /// Whether the expression reads the outer variable `name`.
    pub(crate) fn uses(&self, name: &str) -> bool {
        match self {
            Self::Name(found) => found == name,
            Self::Select(operand, ..) => operand.uses(name),
            Self::Call(call) => call.args.iter().any(|arg| arg.uses(name)),
            Self::List(items) => items.iter().any(|item| item.value.uses(name)),
            Self::Map(entries) => entries.iter().any(|(key, item)| key.uses(name) || item.value.uses(name)),
            Self::Loop(each) => [&each.range, &each.body].into_iter().chain(&each.filter).any(|part| part.uses(name)),
            _ => false,
        }
    }
}

/// A function or operator as people write it.
pub(super) fn spelling(name: &str) -> String {
    match name.strip_prefix('@') {
        Some(keyword) => format!("\"{keyword}\""),
        None if name.starts_with(char::is_alphabetic) => format!("{}()", shorten(name, 64)),
        None => format!("\"{}\"", name.replace('_', "")),
    }
}

pub(crate) fn parse(source: &str) -> Result<Expr, Fault> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(Fault::Unsupported(format!("it is longer than the limit of {MAX_SOURCE_BYTES} bytes")));
    }
    let parse = || match Parser::new().enable_optional_syntax(true).max_recursion_depth(MAX_BRACKETS).parse(source) {
        Ok(tree) => lower(tree, MAX_NESTING),
        Err(failure) if failure.errors.iter().any(|error| error.msg.contains("Recursion limit")) => {
            Err(Fault::Unsupported(format!("it nests brackets deeper than the limit of {MAX_BRACKETS}")))
        }
        Err(failure) => Err(Fault::Error(failure.errors.first().map_or_else(String::new, |error| {
            let problem = error.msg.split(" expecting {").next().unwrap_or_default();
            format!("{} (line {}, column {})", shorten(problem, 120), error.pos.0, error.pos.1)
        }))),
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(PARSER_STACK_BYTES).spawn_scoped(scope, parse);
        let thread = thread.map_err(|error| Fault::Unsupported(format!("the parser could not start: {error}")))?;
        thread.join().unwrap_or_else(|_| Err(Fault::Unsupported("the parser failed".to_owned())))
    })
}

fn lower(tree: IdedExpr, levels: usize) -> Result<Expr, Fault> {
    let too_deep = || Fault::Unsupported(format!("it nests deeper than the limit of {MAX_NESTING} operations"));
    let levels = levels.checked_sub(1).ok_or_else(too_deep)?;
    let no_messages = || Fault::error("a rule cannot construct a typed object");
    Ok(match tree.expr {
        ast::Expr::Literal(LiteralValue::Null) => Expr::Null,
        ast::Expr::Literal(LiteralValue::Boolean(value)) => Expr::Bool(*value.inner()),
        ast::Expr::Literal(LiteralValue::Int(value)) => Expr::Int(*value.inner()),
        ast::Expr::Literal(LiteralValue::UInt(value)) => Expr::Uint(*value.inner()),
        ast::Expr::Literal(LiteralValue::Double(value)) => Expr::Double(*value.inner()),
        ast::Expr::Literal(LiteralValue::String(value)) => Expr::Text(Pattern::new(value.inner())),
        ast::Expr::Literal(LiteralValue::Bytes(value)) => Expr::Bytes(value.inner().to_vec()),
        ast::Expr::Ident(name) => Expr::Name(name.trim_start_matches('.').to_owned()),
        ast::Expr::Select(select) => {
            let access = if select.test { Access::Test } else { Access::Plain };
            Expr::Select(Box::new(lower(*select.operand, levels)?), select.field, access)
        }
        ast::Expr::Call(call) => {
            let is_method = call.target.is_some();
            let args = call.target.map(|target| *target).into_iter().chain(call.args);
            let args = args.map(|arg| lower(arg, levels)).collect::<Result<_, _>>()?;
            refine(Call { name: call.func_name, is_method, args })?
        }
        ast::Expr::List(list) => {
            let items = list.elements.into_iter().enumerate().map(|(index, element)| {
                Ok(Item { value: lower(element, levels)?, optional: list.optional_indices.contains(&index) })
            });
            Expr::List(items.collect::<Result<_, _>>()?)
        }
        ast::Expr::Map(map) => {
            let entries = map.entries.into_iter().map(|entry| {
                let EntryExpr::MapEntry(entry) = entry.expr else { return Err(no_messages()) };
                Ok((lower(entry.key, levels)?, Item { value: lower(entry.value, levels)?, optional: entry.optional }))
            });
            Expr::Map(entries.collect::<Result<_, _>>()?)
        }
        ast::Expr::Comprehension(fold) => {
            let (kind, filter, body) =
                unexpand(&fold).ok_or_else(|| Fault::Unsupported("it has an unknown macro".to_owned()))?;
            let filter = filter.map(|filter| lower(filter.clone(), levels)).transpose()?;
            let (body, range) = (lower(body.clone(), levels)?, lower(fold.iter_range, levels)?);
            Expr::Loop(Box::new(Loop { kind, range, variables: vec![fold.iter_var], filter, body }))
        }
        ast::Expr::Struct(_) | ast::Expr::Unspecified => return Err(no_messages()),
    })
}

/// Recovers a macro, with its filter and body, from the fold that the parser expands it to.
fn unexpand(fold: &ast::ComprehensionExpr) -> Option<(LoopKind, Option<&IdedExpr>, &IdedExpr)> {
    fn operands(tree: &IdedExpr) -> &[IdedExpr] {
        match &tree.expr {
            ast::Expr::Call(call) => &call.args,
            ast::Expr::List(list) => &list.elements,
            _ => &[],
        }
    }
    Some(match (&fold.accu_init.expr, operands(&fold.loop_step)) {
        (ast::Expr::Literal(LiteralValue::Boolean(start)), [_, body]) => {
            (if *start.inner() { LoopKind::All } else { LoopKind::Exists }, None, body)
        }
        (ast::Expr::Literal(_), [body, _, _]) => (LoopKind::ExistsOne, None, body),
        (_, [_, appended]) => (LoopKind::ToList, None, operands(appended).first()?),
        (_, [filter, step, _]) => (LoopKind::ToList, Some(filter), operands(operands(step).last()?).first()?),
        _ => return None,
    })
}

/// Recognises what the parser leaves as a call: `a.?b`, namespaced functions and newer macros.
fn refine(mut call: Call) -> Result<Expr, Fault> {
    let (kind, variable_count) = match (call.name.as_str(), call.is_method, call.args.as_slice()) {
        ("_?._", _, [_, Expr::Text(field)]) => {
            let field = field.source().to_owned();
            return Ok(Expr::Select(Box::new(call.args.remove(0)), field, Access::Optional));
        }
        (name, true, [Expr::Name(prefix), ..])
            if NAMESPACES.contains(&prefix.as_str()) && super::signatures::is_declared(&format!("{prefix}.{name}")) =>
        {
            let name = format!("{prefix}.{name}");
            return Ok(Expr::Call(Call { name, is_method: false, args: call.args.split_off(1) }));
        }
        ("all", true, [_, _, _, _]) => (LoopKind::All, 2),
        ("exists", true, [_, _, _, _]) => (LoopKind::Exists, 2),
        ("exists_one" | "existsOne", true, [_, _, _, _]) => (LoopKind::ExistsOne, 2),
        ("transformList", true, [_, _, _, _] | [_, _, _, _, _]) => (LoopKind::ToList, 2),
        ("transformMap", true, [_, _, _, _] | [_, _, _, _, _]) => (LoopKind::ToMap, 2),
        ("transformMapEntry", true, [_, _, _, _] | [_, _, _, _, _]) => (LoopKind::ToEntries, 2),
        ("sortBy", true, [_, _, _]) => (LoopKind::SortBy, 1),
        ("optMap", true, [_, _, _]) => (LoopKind::OptMap, 1),
        ("optFlatMap", true, [_, _, _]) => (LoopKind::OptFlatMap, 1),
        _ => return Ok(Expr::Call(call)),
    };
    let body = call.args.remove(call.args.len() - 1);
    let range = call.args.remove(0);
    let mut variables = Vec::new();
    for variable in call.args.drain(..variable_count) {
        match variable {
            Expr::Name(name) if !variables.contains(&name) => variables.push(name),
            _ => return Err(Fault::Error(format!("{} needs distinct, simple variable names", spelling(&call.name)))),
        }
    }
    Ok(Expr::Loop(Box::new(Loop { kind, range, variables, filter: call.args.pop(), body })))
}
