//! Rewrites the settings of a class's patches, and leaves every other byte of its file as it is.

use std::{
    fs,
    io::Write,
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
use capi_hooks::MODULE_SETTING;
use capi_topology::json::{child, items};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::{input::File, print, stand_in::stands_in_for};

const PIN_SETTING: &str = "sha256";

#[derive(clap::Args)]
pub(crate) struct PinFlag {
    /// Write the module's new address and digest into the class in this file, in place of printing a patch (repeatable)
    #[arg(long = "update", value_name = "FILE")]
    files: Vec<PathBuf>,
}

impl PinFlag {
    pub(crate) fn is_given(&self) -> bool {
        !self.files.is_empty()
    }

    /// Pins the module in each file. No file is written unless all of them can be edited.
    pub(crate) fn update(
        &self,
        module: &Path,
        patch: Option<&str>,
        reference: &str,
        digest: &str,
    ) -> anyhow::Result<()> {
        let settings = vec![
            (MODULE_SETTING, reference.to_owned()),
            (PIN_SETTING, digest.replacen("sha256:", "", 1)),
        ];
        let settings_for = |_class: &Value, candidate: &Value| {
            if stands_in_for(module, patch, candidate) {
                Ok(settings.clone())
            } else {
                Ok(Vec::new())
            }
        };
        let if_no_patch = "no patch there names this module; name the patch with --name";
        let mut edited_files = Vec::new();
        for path in &self.files {
            let file = File::read(path)?;
            let text = with_settings(&file.text, if_no_patch, settings_for)
                .with_context(|| format!("cannot update {}", path.display()))?;
            edited_files.push((path, text));
        }
        for (path, text) in edited_files {
            replace(path, &text).with_context(|| format!("cannot write {}", path.display()))?;
            print::aside(&print::plain(&format!(
                "# {} now pins {reference}",
                path.display()
            )));
        }
        Ok(())
    }
}

/// The keys and values to set in one patch's `settings`.
type NewSettings = Vec<(&'static str, String)>;

/// Replaces a range of a file's bytes by a text.
#[derive(PartialEq)]
struct Replacement {
    range: Range<usize>,
    text: String,
}

/// Returns `text` with new settings in its patches. `settings_for` gets each class with each of its patches, and
/// returns what to set there. If it never returns anything, the error is `if_no_patch`.
pub(crate) fn with_settings(
    text: &str,
    if_no_patch: &str,
    settings_for: impl Fn(&Value, &Value) -> anyhow::Result<NewSettings>,
) -> anyhow::Result<String> {
    let mut documents =
        capi_yaml::documents(text).map_err(|error| anyhow!("invalid YAML or JSON: {error}"))?;
    let mut replacements = Vec::new();
    for document in &mut documents {
        let index = capi_yaml::Index::new(text, document.range.clone());
        for pointer in object_pointers(&document.value) {
            if let Some(class) = document.value.pointer_mut(&pointer)
                && class["kind"] == "ClusterClass"
            {
                replacements.extend(edit_class(text, &index, &pointer, class, &settings_for)?);
            }
        }
    }
    ensure!(!replacements.is_empty(), "{if_no_patch}");
    replacements.sort_by_key(|replacement| (replacement.range.start, replacement.range.end));
    // Patches may share their settings through an alias.
    replacements.dedup();

    // Going backwards keeps the ranges that are still to come valid.
    let mut edited = text.to_owned();
    for replacement in replacements.into_iter().rev() {
        edited.replace_range(replacement.range, &replacement.text);
    }
    ensure!(
        parses_as(&edited, &documents),
        "the settings are not written as `module: VALUE` on one line, or other fields share them"
    );
    Ok(edited)
}

/// Where a document may hold an object: in each item if it is a List, and at its root.
fn object_pointers(document: &Value) -> Vec<String> {
    let mut pointers = Vec::new();
    for position in 0..items(&document["items"]).len() {
        pointers.push(format!("/items/{position}"));
    }
    pointers.push(String::new());
    pointers
}

/// Changes the settings in the parsed `class`, and returns the replacements that do the same to the file's `text`.
fn edit_class(
    text: &str,
    index: &capi_yaml::Index,
    class_pointer: &str,
    class: &mut Value,
    settings_for: impl Fn(&Value, &Value) -> anyhow::Result<NewSettings>,
) -> anyhow::Result<Vec<Replacement>> {
    let mut settings_by_patch = Vec::new();
    for patch in items(&class["spec"]["patches"]) {
        settings_by_patch.push(settings_for(class, patch)?);
    }

    let mut replacements = Vec::new();
    for (position, new_settings) in settings_by_patch.into_iter().enumerate() {
        let pointer = format!("{class_pointer}/spec/patches/{position}/external/settings");
        for (key, value) in new_settings {
            let settings = &mut class["spec"]["patches"][position]["external"]["settings"];
            ensure!(
                settings[MODULE_SETTING].is_string(),
                "its patch of that name runs no module"
            );
            if let Some(old_value) = settings.get(key) {
                let range = index.locate(&child(&pointer, key));
                let mut entry = text[range.clone()].to_owned();
                if *old_value != value {
                    entry = entry_like(&entry, key, &value);
                }
                replacements.push(Replacement { range, text: entry });
            } else {
                let module = index.locate(&child(&pointer, MODULE_SETTING));
                let entry = entry_like(&text[module.clone()], key, &value);
                replacements.push(insertion_after(text, &module, &entry));
            }
            settings[key] = value.into();
        }
    }
    Ok(replacements)
}

fn parses_as(text: &str, expected: &[capi_yaml::Document]) -> bool {
    let Ok(actual) = capi_yaml::documents(text) else {
        return false;
    };
    let actual_values = actual.iter().map(|document| &document.value);
    actual_values.eq(expected.iter().map(|document| &document.value))
}

/// `key: value`, quoted as the entry `like` is.
fn entry_like(like: &str, key: &str, value: &str) -> String {
    let quote = |end: Option<char>| match end {
        Some('"') => "\"",
        Some('\'') => "'",
        _ => "",
    };
    let around_key = quote(like.chars().next());
    let mut around_value = quote(like.chars().last());
    if value.contains(['"', '\'']) {
        let quoted = if around_key == "\"" {
            Value::from(value).to_string()
        } else {
            format!("'{}'", value.replace('\'', "''"))
        };
        return format!("{around_key}{key}{around_key}: {quoted}");
    }
    if around_value.is_empty() && capi_yaml::value(value).is_ok_and(|plain| !plain.is_string()) {
        // Without quotes, YAML would read this value as a number or a boolean.
        around_value = "\"";
    }
    format!("{around_key}{key}{around_key}: {around_value}{value}{around_value}")
}

/// Inserts `entry` on a new line below `sibling`, or right after it if the map is written in braces.
fn insertion_after(text: &str, sibling: &Range<usize>, entry: &str) -> Replacement {
    let indent = text[..sibling.start]
        .rsplit('\n')
        .next()
        .unwrap_or_default();
    let rest = text[sibling.end..].lines().next().unwrap_or_default();
    let is_flow = !indent.trim().is_empty()
        || rest.trim_start().starts_with([',', '}'])
        || entry.starts_with('"');
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    if is_flow {
        return Replacement {
            range: sibling.end..sibling.end,
            text: format!(", {entry}"),
        };
    }
    let end_of_line = sibling.end + rest.len();
    Replacement {
        range: end_of_line..end_of_line,
        text: format!("{line_end}{indent}{entry}"),
    }
}

/// A reader sees the old file or the new one, and never half of it.
pub(crate) fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let path = fs::canonicalize(path)?;
    let mut new = NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    new.write_all(text.as_bytes())?;
    new.as_file()
        .set_permissions(fs::metadata(&path)?.permissions())?;
    new.persist(&path).map_err(|failure| failure.error)?;
    Ok(())
}
