//! What it means that a patch runs another module, in words and as JSON.

use capi_modules::Origin;
use capi_sandbox::Description;
use capi_topology::{Key, some_of};
use serde::Serialize;
use serde_json::{Value, json};

use super::variables::VariableChanges;
use crate::print::{Reporter, name};

/// Enough of a digest to tell two builds of one version apart.
const SHORT_DIGEST_BYTES: usize = "sha256:".len() + 12;

/// The same change of one patch's module, in one class or several.
pub(crate) struct ModuleChange {
    pub(crate) classes: Vec<Key>,
    pub(crate) patch: String,
    /// `None` if that side has no such patch, or the patch runs no module there.
    pub(crate) before: Option<ModuleSide>,
    pub(crate) after: Option<ModuleSide>,
}

pub(crate) struct ModuleSide {
    pub(crate) reference: String,
    /// Or why the module could not be loaded.
    pub(crate) facts: Result<ModuleFacts, String>,
}

pub(crate) struct ModuleFacts {
    pub(crate) digest: String,
    pub(crate) description: Description,
    pub(crate) origin: Origin,
    pub(crate) signature: Signature,
    /// Why the origin and the signature could not be looked up.
    pub(crate) lookup_error: Option<String>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Signature {
    /// A key of `--verify-key` made it.
    Verified,
    /// There is one, and no key was given to check it with.
    Unchecked,
    Unsigned,
    Unknown,
}

impl ModuleChange {
    pub(super) fn title(&self) -> String {
        let classes: Vec<String> = self.classes.iter().map(name).collect();
        format!("patch {} of {}", self.patch, some_of(&classes))
    }

    /// Each is one line, whatever the module has put into its texts.
    pub(super) fn lines(&self, reporter: &Reporter) -> Vec<String> {
        let mut lines = Vec::new();
        for (label, side) in [("before", &self.before), ("after", &self.after)] {
            let words = side
                .as_ref()
                .map_or("no module".to_owned(), ModuleSide::words);
            lines.push(format!("{label}: {words}"));
        }
        lines.extend(self.variable_lines());
        lines
            .iter()
            .map(|line| reporter.masked(line).replace('\n', " "))
            .collect()
    }

    fn variable_lines(&self) -> Vec<String> {
        let Some(changes) = self.variables() else {
            return vec!["variables: not compared".to_owned()];
        };
        let mut tightened = Vec::new();
        for entry in &changes.tightened {
            tightened.push(format!("{} ({})", entry.field, entry.keywords.join(", ")));
        }
        let mut lines = Vec::new();
        for (label, fields) in [
            ("added", &changes.added),
            ("removed", &changes.removed),
            ("tightened", &tightened),
            ("with another default", &changes.new_defaults),
        ] {
            if !fields.is_empty() {
                lines.push(format!("variables {label}: {}", fields.join(", ")));
            }
        }
        if lines.is_empty() {
            lines.push("variables: none added, removed or tightened".to_owned());
        }
        lines
    }

    /// `None` if a module could not be loaded.
    fn variables(&self) -> Option<VariableChanges> {
        let [before, after] = [&self.before, &self.after].map(|side| match side {
            Some(side) => side
                .facts
                .as_ref()
                .ok()
                .map(|facts| facts.description.variables.as_slice()),
            None => Some(&[][..]),
        });
        Some(VariableChanges::between(before?, after?))
    }

    pub(super) fn json(&self, reporter: &Reporter) -> Value {
        json!({
            "classes": self.classes.iter().map(name).collect::<Value>(),
            "patch": self.patch,
            "before": self.before.as_ref().map(|side| side.json(reporter)),
            "after": self.after.as_ref().map(|side| side.json(reporter)),
            "variables": self.variables(),
        })
    }
}

impl ModuleSide {
    fn words(&self) -> String {
        let facts = match &self.facts {
            Ok(facts) => facts,
            Err(why) => return format!("not loaded: {why}"),
        };
        let Description { name, version, .. } = &facts.description;
        let mut words = format!("{name} {version} ({})", &facts.digest[..SHORT_DIGEST_BYTES]);
        words += match facts.signature {
            Signature::Verified => ", signed by a key of --verify-key",
            Signature::Unchecked => ", has a signature that was not checked",
            Signature::Unsigned => ", not signed",
            Signature::Unknown => ", not known to be signed",
        };
        if let Some(source) = &facts.origin.source {
            words += &format!(", source {source}");
        }
        if let Some(revision) = &facts.origin.revision {
            words += &format!(", revision {revision}");
        }
        if let Some(why) = &facts.lookup_error {
            words += &format!("; the look-up of its source and signature failed: {why}");
        }
        words
    }

    fn json(&self, reporter: &Reporter) -> Value {
        let facts = match &self.facts {
            Ok(facts) => facts,
            Err(why) => return json!({"reference": self.reference, "error": reporter.masked(why)}),
        };
        let masked = |text: &Option<String>| text.as_ref().map(|text| reporter.masked(text));
        json!({
            "reference": self.reference,
            "name": facts.description.name,
            "version": facts.description.version,
            "digest": facts.digest,
            "source": masked(&facts.origin.source),
            "revision": masked(&facts.origin.revision),
            "signature": facts.signature,
            "error": masked(&facts.lookup_error),
        })
    }
}
