//! What is wrong, and where.

use std::fmt;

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
    for (at, special) in key.bytes().enumerate().filter(|(_, byte)| matches!(byte, b'~' | b'/')) {
        pointer.extend([&key[copied..at], if special == b'~' { "~0" } else { "~1" }]);
        copied = at + 1;
    }
    pointer.push_str(&key[copied..]);
}

/// A position, linked through the stack so that a sound value allocates no pointers.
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

/// The violations found so far.
#[derive(Default)]
pub(crate) struct Report(pub(crate) Vec<Violation>);

impl Report {
    pub(crate) fn add(&mut self, at: &Path<'_>, kind: ViolationKind, message: impl Into<String>) {
        self.0.push(Violation { pointer: at.to_string(), kind, message: message.into() });
    }

    pub(crate) fn constraint(&mut self, at: &Path<'_>, message: impl Into<String>) {
        self.add(at, ViolationKind::Constraint, message);
    }

    pub(crate) fn into_sorted(mut self) -> Vec<Violation> {
        self.0.sort();
        self.0.dedup();
        self.0
    }

    pub(crate) fn into_result<T>(self, success: T) -> Result<T, Vec<Violation>> {
        if self.0.is_empty() { Ok(success) } else { Err(self.into_sorted()) }
    }
}
