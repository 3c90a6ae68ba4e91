//! Warnings that someone has read and accepted.

use std::str::FromStr;

use crate::{Code, Diagnostic, Severity, diagnostic::suggestion};

/// On a ClusterClass: allowances, separated by commas.
pub(crate) const ANNOTATION: &str = "capi-wasm/allow";

/// Written `CODE`, or `CODE:PATCH` for one patch alone.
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
        let (code, patch) = text.split_once(':').map_or((text, None), |(code, patch)| {
            (code, Some(patch.trim().into()))
        });
        let advice = || suggestion(code.trim(), Code::ALL.iter().copied()).unwrap_or_default();
        let code = code
            .trim()
            .parse()
            .map_err(|_| format!("{:?} is no diagnostic's code; {}", code.trim(), advice()))?;
        Ok(Self { code, patch })
    }
}
