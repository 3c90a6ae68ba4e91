//! What is wrong, and where.

use std::fmt;

use capi_budget::{Budget, Exceeded};

/// One thing that is wrong with a value or a schema.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Violation {
    /// An RFC 6901 pointer. For an unknown or missing field, the pointer of that field.
    pub pointer: String,
    pub kind: ViolationKind,
    /// What is wrong, without the path.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ViolationKind {
    /// The schema does not declare the field.
    UnknownField,
    /// A required field is missing.
    Required,
    /// The value has the wrong JSON type.
    Type,
    /// The value breaks a keyword such as `maximum`, `enum`, `pattern` or `format`.
    Constraint,
    /// The value has more characters, items or fields than the schema allows.
    TooLarge,
    /// A CEL rule is false, fails or does not compile.
    Rule,
    /// The check could not be made, or a limit was passed. Kubernetes might accept the value.
    Unsupported,
}

impl Violation {
    pub(crate) fn over_limit(limit: Exceeded) -> Self {
        Self {
            pointer: String::new(),
            kind: ViolationKind::Unsupported,
            message: format!("checking it passes {limit}"),
        }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pointer.as_str() {
            "" => f.write_str(&self.message),
            pointer => write!(f, "{pointer}: {}", self.message),
        }
    }
}

/// Takes an RFC 6901 pointer one level down.
pub fn push_key(pointer: &mut String, key: &str) {
    pointer.push('/');
    let mut copied = 0;
    for (at, byte) in key.bytes().enumerate() {
        let escape = match byte {
            b'~' => "~0",
            b'/' => "~1",
            _ => continue,
        };
        pointer.push_str(&key[copied..at]);
        pointer.push_str(escape);
        copied = at + 1;
    }
    pointer.push_str(&key[copied..]);
}

/// A position in a value. It borrows its parent, so that a JSON pointer is only built when there is a violation.
#[derive(Clone, Copy)]
pub(crate) enum Path<'a> {
    Root,
    Key(&'a Path<'a>, &'a str),
    Index(&'a Path<'a>, usize),
}

impl<'a> Path<'a> {
    pub(crate) fn key(&'a self, key: &'a str) -> Self {
        Path::Key(self, key)
    }

    pub(crate) fn index(&'a self, index: usize) -> Self {
        Path::Index(self, index)
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Path::Root => Ok(()),
            Path::Key(parent, key) => {
                let mut pointer = parent.to_string();
                push_key(&mut pointer, key);
                f.write_str(&pointer)
            }
            Path::Index(parent, index) => write!(f, "{parent}/{index}"),
        }
    }
}

/// The violations found so far, and the budget that is charged for finding them.
#[derive(Default)]
pub(crate) struct Report {
    pub(crate) violations: Vec<Violation>,
    pub(crate) budget: Budget,
    /// Kubernetes checks a default against a form of the schema in which `x-kubernetes-int-or-string` sets no type.
    pub(crate) is_checking_default: bool,
}

impl Report {
    pub(crate) fn within(budget: &Budget) -> Self {
        Self {
            violations: Vec::new(),
            budget: budget.clone(),
            is_checking_default: false,
        }
    }

    /// Charges for work, and returns false if that passes the work limit. The caller must then stop.
    pub(crate) fn try_spend(&self, steps: usize) -> bool {
        self.budget.work(steps).is_ok()
    }

    pub(crate) fn add(&mut self, at: &Path<'_>, kind: ViolationKind, message: impl Into<String>) {
        if self.budget.check().is_ok() {
            self.push(Violation {
                pointer: at.to_string(),
                kind,
                message: message.into(),
            });
        }
    }

    pub(crate) fn push(&mut self, violation: Violation) {
        const RECORD_BYTES: usize = 256;
        let bytes = RECORD_BYTES + violation.pointer.len() + violation.message.len();
        if self.budget.keep(bytes).is_ok() {
            self.violations.push(violation);
        }
    }

    pub(crate) fn constraint(&mut self, at: &Path<'_>, message: impl Into<String>) {
        self.add(at, ViolationKind::Constraint, message);
    }

    /// If the work limit cut the check short, the only violation is one that says so.
    pub(crate) fn into_sorted(mut self) -> Vec<Violation> {
        if let Err(limit) = self.budget.check() {
            return vec![Violation::over_limit(limit)];
        }
        self.violations.sort();
        self.violations.dedup();
        self.violations
    }

    pub(crate) fn into_result<T>(self, success: T) -> Result<T, Vec<Violation>> {
        let found = self.into_sorted();
        if found.is_empty() {
            Ok(success)
        } else {
            Err(found)
        }
    }
}
