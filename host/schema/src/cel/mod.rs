//! CEL as Kubernetes runs it.
//!
//! The `cel` crate parses, and `kube-cel` supplies the functions on strings, addresses, quantities
//! and versions. Type checking and evaluation are here, because that crate's interpreter has no
//! checker and no cost limit, knows nothing of schemas, and differs from Go on optional fields,
//! errors in comprehensions, map order and string length.

mod budget;
mod check;
mod convert;
mod estimate;
mod eval;
mod library;
mod lists;
mod operators;
mod signatures;
mod syntax;
mod types;
mod value;

pub(crate) use budget::Budget;
pub(crate) use check::check;
pub(crate) use eval::evaluate;
pub(crate) use syntax::{Expr, parse};
pub(crate) use types::{MAX_REQUEST_BYTES, Type, min_json_size};
pub(crate) use value::Val;

/// Why an expression has no value.
#[derive(Clone, Debug)]
pub(crate) enum Fault {
    /// Kubernetes would fail too. `&&`, `||`, `all` and `exists` can absorb this.
    Error(String),
    /// Kubernetes might have a value; we cannot compute it.
    Unsupported(String),
    OverBudget,
}

impl Fault {
    fn error(message: impl Into<String>) -> Self {
        Self::Error(message.into())
    }

    fn no_overload(name: &str, args: &[Val<'_>]) -> Self {
        let types: Vec<_> = args.iter().map(Val::type_name).collect();
        Self::Error(format!("{} does not take ({})", syntax::spelling(name), types.join(", ")))
    }
}

type Outcome<'a> = Result<Val<'a>, Fault>;
