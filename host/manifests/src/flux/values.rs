//! A Kustomization's `postBuild`: where its values come from, and filling them in.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::{Context, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use capi_topology::{Key, json::text};
use serde_json::Value;

use super::spec::PostBuild;
use crate::{
    gaps,
    substitution::{Reference, Template, TooLarge},
    variables::Variables,
};

/// A label or annotation with which an object opts out.
const SUBSTITUTE_KEY: &str = "kustomize.toolkit.fluxcd.io/substitute";
/// kustomize prints this between documents, and indents whatever could look like it.
const SEPARATOR: &str = "\n---\n";

#[derive(PartialEq)]
pub(super) enum Setting {
    Plain(String),
    Secret(String),
    /// It is in this object, and cannot be read.
    Encrypted(Key),
}

#[derive(Default)]
pub(super) struct Values {
    pub(super) by_name: BTreeMap<String, Setting>,
    /// The ConfigMaps and Secrets that were found.
    pub(super) sources: Vec<Key>,
    /// Those that are required and were not found. They must come from outside the repository.
    pub(super) missing: Vec<Key>,
    pub(super) missing_optional: Vec<Key>,
    is_always_on: bool,
}

/// What filling in a build showed about the variables in it.
#[derive(Default)]
pub(super) struct Findings {
    /// The variables whose values are not known. They stay as they are written.
    pub(super) open: BTreeSet<String>,
    /// Those that surely have no value, and no default either.
    pub(super) unset: BTreeSet<String>,
    /// The encrypted objects whose values are used.
    pub(super) encrypted: BTreeSet<Key>,
    pub(super) secrets: BTreeSet<String>,
    pub(super) uses_given_values: bool,
}

impl Values {
    /// A later source overrides an earlier one, and `substitute` overrides all.
    pub(super) fn of(
        post_build: &PostBuild,
        namespace: &str,
        find: impl Fn(&Key) -> Option<Arc<Value>>,
    ) -> Self {
        let mut values = Self {
            is_always_on: post_build.substitute_strategy == "Always",
            ..Self::default()
        };
        for reference in &post_build.substitute_from {
            let key = reference.key(namespace);
            match find(&key) {
                Some(object) => {
                    values.by_name.extend(settings_in(&key, &object));
                    values.sources.push(key);
                }
                None if reference.optional => values.missing_optional.push(key),
                None => values.missing.push(key),
            }
        }
        for (name, value) in &post_build.substitute {
            values
                .by_name
                .insert(name.clone(), Setting::Plain(value.clone()));
        }
        values
    }

    /// Fills in each document that kustomize printed. `given` serves where the repository has no readable value.
    pub(super) fn fill(
        &self,
        build: &str,
        given: Option<&Variables>,
    ) -> anyhow::Result<(String, Findings)> {
        let mut findings = Findings::default();
        let may_get_given = given.is_some() && !self.missing_optional.is_empty();
        let has_values = !self.by_name.is_empty() || !self.missing.is_empty() || may_get_given;
        if !has_values && !self.is_always_on {
            return Ok((build.to_owned(), findings));
        }
        for name in self.by_name.keys() {
            let is_word = name
                .bytes()
                .all(|it| it.is_ascii_alphanumeric() || it == b'_');
            let is_valid = is_word && name.starts_with(|it: char| !it.is_ascii_digit());
            ensure!(is_valid, "{name:?} is not a valid name for a variable");
        }

        let mut filled = String::new();
        for document in build.split_inclusive(SEPARATOR) {
            if !document.contains('$') || opts_out(document) {
                filled += document;
                continue;
            }
            let name = || Key::of(&capi_yaml::value(document).unwrap_or_default());
            let template = Template::parse(document).with_context(name)?;
            let mut value_of = |it: &Reference<'_>| self.value_of(it, given, &mut findings);
            filled += &template.fill(&mut value_of).with_context(name)?;
            ensure!(filled.len() <= capi_yaml::MAX_BYTES, TooLarge);
        }
        Ok((filled, findings))
    }

    fn value_of(
        &self,
        reference: &Reference<'_>,
        given: Option<&Variables>,
        findings: &mut Findings,
    ) -> Option<String> {
        let name = reference.name;
        let setting = self.by_name.get(name);
        match setting {
            Some(Setting::Plain(value)) => return Some(value.replace('\n', "")),
            Some(Setting::Secret(value)) => {
                let value = value.replace('\n', "");
                findings.secrets.insert(value.clone());
                return Some(value);
            }
            Some(Setting::Encrypted(source)) => {
                findings.encrypted.insert(source.clone());
            }
            None => {}
        }
        if let Some(value) = given.and_then(|given| given.get(name)) {
            findings.uses_given_values = true;
            let value = value.replace('\n', "");
            if setting.is_some() {
                findings.secrets.insert(value.clone());
            }
            return Some(value);
        }

        if setting.is_none() && reference.has_default() {
            return Some(String::new());
        }
        if setting.is_none() && self.missing.is_empty() && self.missing_optional.is_empty() {
            findings.unset.insert(name.to_owned());
            return Some(String::new());
        }
        findings.open.insert(name.to_owned());
        None
    }
}

/// The values of a ConfigMap or a Secret.
pub(super) fn settings_in(key: &Key, object: &Value) -> BTreeMap<String, Setting> {
    let is_secret = key.kind == "Secret";
    let mut settings = BTreeMap::new();
    for field in ["data", "stringData"] {
        for (name, value) in object[field].as_object().into_iter().flatten() {
            let mut value = match value {
                Value::String(_) | Value::Null => text(value).to_owned(),
                other => other.to_string(),
            };
            // kustomize breaks long base64 into lines. It also encodes the ciphertext of an encrypted file of values.
            if is_secret
                && field == "data"
                && let Ok(bytes) = STANDARD.decode(value.replace('\n', ""))
            {
                value = String::from_utf8_lossy(&bytes).into_owned();
            }
            let setting = if gaps::has_ciphertext(&value) {
                Setting::Encrypted(key.clone())
            } else if is_secret {
                Setting::Secret(value)
            } else {
                Setting::Plain(value)
            };
            settings.insert(name.clone(), setting);
        }
    }
    // An encrypted file of values has SOPS's own settings among them, which are gone once it is decrypted.
    if settings.contains_key("sops_mac") {
        settings.retain(|name, _| !name.starts_with("sops_"));
    }
    settings
}

fn opts_out(document: &str) -> bool {
    if !document.contains(SUBSTITUTE_KEY) {
        return false;
    }
    let object = capi_yaml::value(document).unwrap_or_default();
    let metadata = &object["metadata"];
    ["labels", "annotations"]
        .iter()
        .any(|it| metadata[it][SUBSTITUTE_KEY] == "disabled")
}
