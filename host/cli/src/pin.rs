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
            let map = WrittenSettings {
                text,
                index,
                pointer: &pointer,
            };
            let (replacement, value) = map.set(key, settings.get(key), value);
            replacements.push(replacement);
            settings[key] = value.into();
        }
    }
    Ok(replacements)
}

/// One patch's `settings`, in the text of its file.
struct WrittenSettings<'a> {
    text: &'a str,
    index: &'a capi_yaml::Index,
    pointer: &'a str,
}

impl WrittenSettings<'_> {
    /// The edit that sets a key, and the value that a parser will then find there.
    fn set(&self, key: &str, old_value: Option<&Value>, value: String) -> (Replacement, String) {
        let text = self.text;
        let pointer = child(self.pointer, key);
        let module = self.index.locate(&child(self.pointer, MODULE_SETTING));
        let mut range = self.index.locate(&pointer);
        if old_value.is_some_and(|old_value| *old_value == value) {
            let text = text[range.clone()].to_owned();
            return (Replacement { range, text }, value);
        }

        let (entry, value) = if value.contains('\n') {
            range.end = text[..self.index.locate_whole(&pointer).end]
                .trim_end()
                .len();
            entry_of_lines(text, &module, key, &value)
        } else if old_value.is_some() {
            (entry_like(&text[range.clone()], key, &value), value)
        } else {
            (entry_like(&text[module.clone()], key, &value), value)
        };
        if old_value.is_none() {
            return (insertion_after(text, &module, &entry), value);
        }
        (Replacement { range, text: entry }, value)
    }
}

/// The entry for a value of several lines, beside `sibling`, and the value as it will be read. Only a map without braces
/// keeps the line breaks, so the value must mean the same with spaces in their place.
fn entry_of_lines(text: &str, sibling: &Range<usize>, key: &str, value: &str) -> (String, String) {
    let line = text[..sibling.start]
        .rsplit('\n')
        .next()
        .unwrap_or_default();
    let depth = line.len() - line.trim_start_matches([' ', '-']).len();
    let line_break = format!("{}{}", line_end(text), " ".repeat(depth + 2));
    if !is_in_braces(text, sibling) {
        let entry = format!("{key}: |-\n{value}").replace('\n', &line_break);
        return (entry, value.to_owned());
    }
    let lines: Vec<&str> = value.lines().map(str::trim).collect();
    let folded = lines.join(" ");
    let sibling = &text[sibling.clone()];
    if sibling.starts_with('"') {
        // This is JSON, where a string cannot go on in the next line.
        return (entry_like(sibling, key, &folded), folded);
    }
    let quoted = value.replace('\'', "''").replace('\n', &line_break);
    (format!("{key}: '{quoted}'"), folded)
}

fn is_in_braces(text: &str, entry: &Range<usize>) -> bool {
    let before = text[..entry.start].rsplit('\n').next().unwrap_or_default();
    let after = text[entry.end..].trim_start();
    !before.trim().is_empty()
        || after.starts_with([',', '}'])
        || text[entry.clone()].starts_with('"')
}

fn line_end(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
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
    if is_in_braces(text, sibling) {
        return Replacement {
            range: sibling.end..sibling.end,
            text: format!(", {entry}"),
        };
    }
    let end_of_line = sibling.end + rest.len();
    Replacement {
        range: end_of_line..end_of_line,
        text: format!("{}{indent}{entry}", line_end(text)),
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
