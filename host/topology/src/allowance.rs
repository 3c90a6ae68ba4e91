//! Warnings that someone has read and accepted.

use std::str::FromStr;

use crate::{Code, Diagnostic, Severity, diagnostic::suggestion};

/// The annotation of a ClusterClass that lists its allowances, separated by commas.
pub(crate) const ANNOTATION: &str = "capi-wasm/allow";

/// An accepted warning. It is written `CODE`, or `CODE:PATCH` to accept it for one patch only.
#[derive(Clone, Debug)]
pub struct Allowance {
    code: Code,
    patch: Option<String>,
}

impl Allowance {
    /// An error is never covered.
    pub fn covers(&self, diagnostic: &Diagnostic) -> bool {
        diagnostic.severity == Severity::Warning
            && diagnostic.code == self.code
            && (self.patch.is_none() || self.patch == diagnostic.patch)
    }
}

impl FromStr for Allowance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut name = text;
        let mut patch = None;
        if let Some((before, after)) = text.split_once(':') {
            name = before;
            patch = Some(after.trim().to_owned());
        }
        let name = name.trim();
        let Ok(code) = name.parse() else {
            let advice = suggestion(name, Code::ALL.iter().copied()).unwrap_or_default();
            return Err(format!("{name:?} is no diagnostic's code; {advice}"));
        };
        Ok(Self { code, patch })
    }
}
