//! CEL as Kubernetes runs it.
//!
//! Source is parsed to an `Expr`, which `check` types against a schema and `evaluate` runs within
//! a `CostLimit`. `kube-cel` supplies the functions on addresses, versions and names, and most of
//! those on strings. The language itself is here, because the `cel` crate has no type checker or
//! cost limit and gives other results than Go: for `!!x`, escapes in strings, `a.?b`, errors in
//! `all` and `exists`, and the size of a string.

mod check;
mod conditions;
mod convert;
mod cost_limit;
mod estimate;
mod eval;
mod lexer;
mod library;
mod lists;
mod operators;
mod parser;
mod quantity;
mod signatures;
mod strings;
mod syntax;
mod types;
mod url;
mod value;

pub(crate) use check::{Typed, check, check_health_expression};
pub(crate) use cost_limit::CostLimit;
pub(crate) use eval::evaluate;
pub(crate) use parser::parse;
pub(crate) use syntax::Expr;
pub(crate) use types::{MAX_REQUEST_BYTES, Type, min_json_size};
pub(crate) use value::Val;

/// Why an expression has no value.
#[derive(Clone, Debug)]
pub(crate) enum Fault {
    /// Kubernetes would fail too. `&&`, `||`, `all` and `exists` can absorb this.
    Error(String),
    /// Kubernetes might have a value; we cannot compute it.
    Unsupported(String),
    /// The [`CostLimit`] or the work limit was passed.
    OverLimit,
}

impl From<capi_budget::Exceeded> for Fault {
    fn from(_: capi_budget::Exceeded) -> Self {
        Self::OverLimit
    }
}

impl Fault {
    fn error(message: impl Into<String>) -> Self {
        Self::Error(message.into())
    }

    fn no_overload(name: &str, args: &[Val<'_>]) -> Self {
        let types: Vec<_> = args.iter().map(Val::type_name).collect();
        Self::Error(format!(
            "{} does not take ({})",
            syntax::spelling(name),
            types.join(", ")
        ))
    }
}

type Outcome<'a> = Result<Val<'a>, Fault>;
