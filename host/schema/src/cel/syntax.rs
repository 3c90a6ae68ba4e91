//! The syntax tree.

use capi_budget::{Budget, Exceeded};

use crate::pattern::Pattern;
use crate::wording::shorten;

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
    Comprehension(Box<Comprehension>),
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
pub(crate) struct Comprehension {
    pub(super) kind: ComprehensionKind,
    pub(super) range: Expr,
    /// One name, for a list's item or a map's key. Or two names, for an index or key and its value.
    pub(super) variables: Vec<String>,
    pub(super) filter: Option<Expr>,
    pub(super) body: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ComprehensionKind {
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

impl ComprehensionKind {
    pub(super) fn is_over_optional(self) -> bool {
        matches!(self, Self::OptMap | Self::OptFlatMap)
    }
}

impl Call {
    /// The regular expression that it is given as a literal.
    pub(super) fn pattern(&self) -> Option<&Pattern> {
        match (self.name.as_str(), self.args.as_slice()) {
            ("matches" | "find" | "findAll", [_, Expr::Text(pattern), ..]) => Some(pattern),
            _ => None,
        }
    }
}

impl Expr {
    /// Whether the expression mentions the variable `name`.
    pub(crate) fn uses(&self, name: &str) -> bool {
        matches!(self, Self::Name(found) if found == name) || self.any_part(|part| part.uses(name))
    }

    /// Charges for compiling the regular expressions that are written in it.
    pub(crate) fn pay_for_patterns(&self, budget: &Budget) -> Result<(), Exceeded> {
        if let Self::Call(call) = self
            && let Some(pattern) = call.pattern()
        {
            pattern.pay_to_compile(budget)?;
        }
        if self.any_part(|part| part.pay_for_patterns(budget).is_err()) {
            // A budget stays spent, so this gives the error at which the search stopped.
            return budget.check();
        }
        Ok(())
    }

    pub(super) fn is_deeper_than(&self, levels: usize) -> bool {
        levels == 0 || self.any_part(|part| part.is_deeper_than(levels - 1))
    }

    fn any_part(&self, test: impl Fn(&Expr) -> bool) -> bool {
        match self {
            Self::Select(operand, ..) => test(operand),
            Self::Call(call) => call.args.iter().any(test),
            Self::List(items) => items.iter().any(|item| test(&item.value)),
            Self::Map(entries) => entries
                .iter()
                .any(|(key, item)| test(key) || test(&item.value)),
            Self::Comprehension(comprehension) => [&comprehension.range, &comprehension.body]
                .into_iter()
                .chain(&comprehension.filter)
                .any(test),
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
