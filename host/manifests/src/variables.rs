//! The values that the user gives for `${VAR}`, and clusterctl's way of filling them in.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, LazyLock},
};

use anyhow::{Context, anyhow, bail};
use capi_topology::json;
use regex::Regex;
use serde_json::Value;

use crate::{file::File, substitution::Template};

/// clusterctl still takes `${ VAR }` for `${VAR}`.
static SPACED_VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\{[\t\n\f\r ]*([A-Za-z0-9_$]+)[\t\n\f\r ]*\}").expect("the regex is valid")
});
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:export[ \t]+)?([A-Za-z_][A-Za-z0-9_]*)=(.*)$").expect("the regex is valid")
});

/// A later value replaces an earlier one. The environment is never read, so that a result depends on no machine.
#[derive(Default)]
pub struct Variables {
    /// By the name in capitals.
    values: BTreeMap<String, Vec<Assignment>>,
}

struct Assignment {
    /// `None` if the name may be written in any case, as in clusterctl's configuration file.
    exact_name: Option<String>,
    value: String,
}

/// Why a template could not be filled in.
#[derive(Debug)]
pub enum Unfilled {
    Missing(BTreeSet<String>),
    Malformed { message: String, offset: usize },
}

impl Variables {
    pub fn set(&mut self, name: &str, value: &str) {
        self.assign(name, value, true);
    }

    fn assign(&mut self, name: &str, value: &str, is_exact: bool) {
        let assignments = self.values.entry(name.to_uppercase()).or_default();
        assignments.push(Assignment {
            exact_name: is_exact.then(|| name.to_owned()),
            value: value.to_owned(),
        });
    }

    /// Takes lines of `NAME=VALUE`, or a YAML map such as clusterctl's configuration file.
    pub fn read(&mut self, file: &Arc<File>) -> anyhow::Result<()> {
        let mut lines = Vec::new();
        for (number, line) in (1..).zip(file.text.trim_start_matches('\u{feff}').lines()) {
            let line = line.trim();
            if !line.is_empty() && !line.starts_with('#') {
                lines.push((number, line));
            }
        }
        if !lines.first().is_some_and(|(_, it)| ASSIGNMENT.is_match(it)) {
            return self.read_yaml(file);
        }
        for (number, line) in lines {
            // The line itself is not shown, as it may hold a secret.
            let place = || format!("{}:{number}", file.name);
            let Some(parts) = ASSIGNMENT.captures(line) else {
                bail!("{}: write NAME=VALUE", place());
            };
            self.set(&parts[1], &shell_word(&parts[2]).with_context(place)?);
        }
        Ok(())
    }

    fn read_yaml(&mut self, file: &Arc<File>) -> anyhow::Result<()> {
        let documents = file.documents().map_err(|problem| {
            let (error, place) = *problem;
            anyhow!("{place}: {}", error.message)
        })?;
        for document in documents {
            let Value::Object(settings) = &document.value else {
                bail!(
                    "{} has neither lines of NAME=VALUE nor a YAML map",
                    file.name
                );
            };
            let index = capi_yaml::Index::new(&file.text, document.range.clone());
            for (name, value) in settings {
                let value = match value {
                    Value::String(text) => text.clone(),
                    Value::Number(number) => number.to_string(),
                    // To clusterctl, unlike to kubectl, yes and on are words.
                    Value::Bool(switch) => {
                        let entry = &file.text[index.locate(&json::child("", name))];
                        let word = entry.rsplit([' ', '\t']).next().unwrap_or_default();
                        let words = ["y", "n", "yes", "no", "on", "off"];
                        if words.iter().any(|it| word.eq_ignore_ascii_case(it)) {
                            word.to_owned()
                        } else {
                            switch.to_string()
                        }
                    }
                    // The file also holds clusterctl's own settings, such as its list of providers.
                    Value::Null | Value::Array(_) | Value::Object(_) => continue,
                };
                self.assign(name, &value, false);
            }
        }
        Ok(())
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        let assignments = self.values.get(&name.to_uppercase())?;
        let last = assignments
            .iter()
            .rfind(|it| it.exact_name.as_ref().is_none_or(|exact| exact == name))?;
        Some(&last.value)
    }

    /// Every name with every value that it was given.
    pub(crate) fn all(&self) -> Vec<(String, String)> {
        let mut all = Vec::new();
        for (name, assignments) in &self.values {
            for assignment in assignments {
                all.push((name.clone(), assignment.value.clone()));
            }
        }
        all
    }

    /// Fills in the text of a whole file, comments included.
    pub fn fill(&self, text: &str) -> Result<String, Unfilled> {
        let text = SPACED_VARIABLE.replace_all(text, "$${$1}");
        let template = Template::parse(&text).map_err(|error| Unfilled::Malformed {
            message: error.to_string(),
            offset: error.offset,
        })?;

        // For clusterctl, the first use of a variable decides whether it is required.
        let mut seen = BTreeSet::new();
        let mut missing = BTreeSet::new();
        for reference in template.references() {
            let is_first = seen.insert(reference.name);
            if is_first && !reference.has_arguments() && self.get(reference.name).is_none() {
                missing.insert(reference.name.to_owned());
            }
        }
        if !missing.is_empty() {
            return Err(Unfilled::Missing(missing));
        }

        let filled =
            template.fill(&mut |it| Some(self.get(it.name).unwrap_or_default().to_owned()));
        filled.map_err(|error| Unfilled::Malformed {
            message: error.to_string(),
            offset: 0,
        })
    }
}

/// What a shell makes of the text after `=`, if that needs no expansion. Spaces inside it need no quotes.
fn shell_word(written: &str) -> anyhow::Result<String> {
    let mut value = String::new();
    let mut quote = None;
    let mut rest = written.chars();
    while let Some(character) = rest.next() {
        match (character, quote) {
            _ if quote == Some(character) => quote = None,
            (_, Some('\'')) => value.push(character),
            ('\'' | '"', None) => quote = Some(character),
            ('\\', None) => value.extend(rest.next()),
            ('\\', _) if rest.as_str().starts_with(['"', '\\', '$', '`']) => {
                value.extend(rest.next())
            }
            ('$' | '`', _) => {
                bail!("nothing is expanded here; put a value with $ or ` in single quotes")
            }
            (' ' | '\t', None) if rest.as_str().trim_start().starts_with('#') => break,
            _ => value.push(character),
        }
    }
    if quote.is_some() {
        bail!("a quote is not closed; give a value of several lines in a YAML file");
    }
    Ok(value)
}
