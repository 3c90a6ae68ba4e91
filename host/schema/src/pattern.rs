//! Text that may be used as a regular expression, and is then compiled once.

use std::sync::OnceLock;

use capi_budget::{Budget, Exceeded};
use capi_go::regexp::{self, Regexp};
use regex::Regex;

// What the regex crate takes to compile any expression, and at most for each of the expression's states.
const BASE_BYTES: usize = 16 << 10;
const BYTES_PER_STATE: usize = 400;
const BASE_STEPS: usize = 5_000;
const STEPS_PER_STATE: usize = 100;
/// About where the crate gives up. A pattern that does not compile may have got this far.
const LARGEST_SIZE: usize = 30_000;

#[derive(Debug)]
pub(crate) struct Pattern {
    source: String,
    compiled: OnceLock<Result<Box<Regexp>, String>>,
}

impl Pattern {
    pub(crate) fn new(source: &str) -> Self {
        Self {
            source: source.to_owned(),
            compiled: OnceLock::new(),
        }
    }

    pub(crate) fn source(&self) -> &str {
        &self.source
    }

    pub(crate) fn regex(&self) -> Result<&Regex, &str> {
        self.compiled().map(|compiled| &compiled.regex)
    }

    /// Compiles the pattern and charges for that. A budget that is spent already fails before the compiler runs.
    pub(crate) fn pay_to_compile(&self, budget: &Budget) -> Result<(), Exceeded> {
        budget.work(BASE_STEPS + self.source.len())?;
        budget.work(STEPS_PER_STATE * self.size())?;
        match self.compiled() {
            Ok(compiled) => budget.keep(BASE_BYTES + BYTES_PER_STATE * compiled.size),
            Err(_) => Ok(()),
        }
    }

    /// At worst, a search visits every state for every byte.
    pub(crate) fn pay_to_search(&self, text: &str, budget: &Budget) -> Result<(), Exceeded> {
        budget.check()?;
        budget.work(text.len().saturating_mul(self.size()) / 8)
    }

    fn size(&self) -> usize {
        self.compiled()
            .map_or(LARGEST_SIZE, |compiled| compiled.size)
    }

    fn compiled(&self) -> Result<&Regexp, &str> {
        let compile = || {
            regexp::compile(&self.source)
                .map(Box::new)
                .map_err(|why| why.to_string())
        };
        self.compiled
            .get_or_init(compile)
            .as_deref()
            .map_err(String::as_str)
    }
}
