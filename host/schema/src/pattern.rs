//! Text that may be used as a regular expression, and is then compiled once.

use std::sync::OnceLock;

use capi_go::regexp;
use regex::Regex;

#[derive(Debug)]
pub(crate) struct Pattern {
    source: String,
    compiled: OnceLock<Result<Box<Regex>, String>>,
}

impl Pattern {
    pub(crate) fn new(source: &str) -> Self {
        Self { source: source.to_owned(), compiled: OnceLock::new() }
    }

    pub(crate) fn source(&self) -> &str {
        &self.source
    }

    pub(crate) fn regex(&self) -> Result<&Regex, &str> {
        let compile = || regexp::compile(&self.source).map(|it| Box::new(it.regex)).map_err(|why| why.to_string());
        self.compiled.get_or_init(compile).as_deref().map_err(String::as_str)
    }
}
