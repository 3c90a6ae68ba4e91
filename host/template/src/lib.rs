//! Go's `text/template` with Sprig's hermetic functions, as Cluster API runs them.
//!
//! # Data model
//!
//! - A [`Template`] is a syntax tree whose functions were looked up while parsing.
//! - A render walks that tree over *values* that carry Go's types: strings are bytes, `int` is not `int64`, `[]string`
//!   is not `[]interface {}`, and maps are shared and mutable.
//! - Each render has a *context*, which owns its values and counts its work against the limits for one render. The
//!   total is then charged to the caller's [`Budget`].
//! - The result is [`Rendered`]: the text, and a [`Note`] for any output that is probably a mistake.
//!
//! A render gives the same text as Go does, or else an [`Error`]. It never gives different text.
//!
//! | Module | Job |
//! |---|---|
//! | `syntax` | Source to tree |
//! | `exec` | Tree to text |
//! | `functions` | Go's builtins and Sprig |
//! | `go` | The parts of Go's standard library whose behaviour shows in the output |
//!
//! The `gotmpl` crate is not used. Its values are immutable, have one signed integer type and hold only UTF-8, and it
//! has no methods, so `set`, `typeOf`, `trunc` and `(semver .v).Minor` could not agree with Go. Its parser keeps one
//! type for a number, whereas in Go the type of a constant depends on the parameter that receives it.

mod context;
mod error;
mod exec;
mod functions;
mod go;
mod limits;
mod reads;
mod syntax;
mod value;

use std::collections::BTreeSet;

use capi_budget::Budget;
use serde_json::{Map, Value};

pub use crate::error::Error;
use crate::exec::MissingKey;
use crate::functions::Library;

/// A parsed template, which any number of threads may render at once.
#[derive(Debug)]
pub struct Template {
    tree: syntax::Tree,
}

/// What a render produced.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rendered {
    pub text: String,
    /// In source order, without repeats.
    pub notes: Vec<Note>,
}

/// Output that Go produces silently and that is rarely meant. `expression` is the action's source.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Note {
    /// A list or map with entries was printed as `[a b]` or `map[a:b]`.
    CollectionPrinted { expression: String },
    /// `<no value>` was printed.
    NoValue { expression: String },
}

impl Template {
    /// Parses a patch's template, which may call Go's builtins and Sprig's hermetic functions.
    pub fn parse(source: &str) -> Result<Template, Error> {
        Ok(Template {
            tree: syntax::parse(source, Library::Sprig)?,
        })
    }

    /// Parses a naming template, which may call only Go's builtins.
    pub fn parse_without_sprig(source: &str) -> Result<Template, Error> {
        Ok(Template {
            tree: syntax::parse(source, Library::Builtins)?,
        })
    }

    /// The paths into the data that it names, as far as that shows without running it.
    pub fn reads(&self) -> Vec<Vec<String>> {
        reads::reads(&self.tree)
    }

    /// All the keys at the top of the data that it may read. `None` if it may read any, as `toJson .` does.
    pub fn top_level_keys(&self) -> Option<BTreeSet<String>> {
        reads::top_level_keys(&self.tree)
    }

    /// Renders with `data` as the dot. Every number in it is a `float64`.
    pub fn render(&self, data: &Map<String, Value>, budget: &Budget) -> Result<Rendered, Error> {
        exec::render(&self.tree, data, MissingKey::NoValue, budget)
    }

    /// Renders like Go with `missingkey=error`.
    pub fn render_strict(
        &self,
        data: &Map<String, Value>,
        budget: &Budget,
    ) -> Result<Rendered, Error> {
        exec::render(&self.tree, data, MissingKey::Error, budget)
    }
}
