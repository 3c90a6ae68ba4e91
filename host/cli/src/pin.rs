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
    /// Rewrite the module and its pin in this class file, in place of printing a patch (repeatable)
    #[arg(long = "update", value_name = "FILE")]
    files: Vec<PathBuf>,
}

impl PinFlag {
    /// Says whether any file was named. None is written unless all can be.
    pub(crate) fn update(
        &self,
        module: &Path,
        patch: Option<&str>,
        reference: &str,
        digest: &str,
    ) -> anyhow::Result<bool> {
        let settings = vec![
            (MODULE_SETTING, reference.to_owned()),
            (PIN_SETTING, digest.replacen("sha256:", "", 1)),
        ];
        let if_ours = |_: &Value, it: &Value| {
            Ok(if stands_in_for(module, patch, it) {
                settings.clone()
            } else {
                Vec::new()
            })
        };
        let edit = |path: &PathBuf| {
            let none = "no patch there names this module; name the patch with --name";
            let text = with_settings(&File::read(&path.as_path().into())?.text, none, if_ours);
            text.with_context(|| format!("cannot update {}", path.display()))
        };
        for (path, text) in self.files.iter().zip(
            self.files
                .iter()
                .map(edit)
                .collect::<anyhow::Result<Vec<_>>>()?,
        ) {
            replace(path, &text).with_context(|| format!("cannot write {}", path.display()))?;
            print::aside(&print::plain(&format!(
                "# {} now pins {reference}",
                path.display()
            )));
        }
        Ok(!self.files.is_empty())
    }
}

/// `settings` gets each class with each of its patches, and gives what to set there. `none` is the error if that is
/// never anything.
pub(crate) fn with_settings(
    text: &str,
    none: &str,
    settings: impl Fn(&Value, &Value) -> anyhow::Result<Vec<(&'static str, String)>>,
) -> anyhow::Result<String> {
    let read = |text: &str| {
        capi_yaml::documents(text).map_err(|error| anyhow!("invalid YAML or JSON: {error}"))
    };
    let (mut documents, mut edits) = (read(text)?, Vec::<(Range<usize>, String)>::new());
    for document in &mut documents {
        let index = capi_yaml::Index::new(text, document.range.clone());
        let listed = (0..items(&document.value["items"]).len()).map(|at| format!("/items/{at}"));
        for object in listed.chain([String::new()]).collect::<Vec<_>>() {
            let Some(class) = document
                .value
                .pointer_mut(&object)
                .filter(|it| it["kind"] == "ClusterClass")
            else {
                continue;
            };
            let wanted = items(&class["spec"]["patches"])
                .iter()
                .map(|patch| settings(class, patch));
            for (at, settings) in wanted
                .collect::<anyhow::Result<Vec<_>>>()?
                .into_iter()
                .enumerate()
            {
                let place = |key: &str| {
                    index.locate(&child(
                        &format!("{object}/spec/patches/{at}/external/settings"),
                        key,
                    ))
                };
                for (key, value) in settings {
                    let (written, module) = (
                        &mut class["spec"]["patches"][at]["external"]["settings"],
                        place(MODULE_SETTING),
                    );
                    ensure!(
                        written[MODULE_SETTING].is_string(),
                        "its patch of that name runs no module"
                    );
                    let entry = |like: &Range<usize>| entry_like(&text[like.clone()], key, &value);
                    edits.push(match written.get(key) {
                        Some(same) if *same == value => (place(key), text[place(key)].to_owned()),
                        Some(_) => (place(key), entry(&place(key))),
                        None => inserted_after(text, &module, &entry(&module)),
                    });
                    written[key] = value.into();
                }
            }
        }
    }
    ensure!(!edits.is_empty(), "{none}");
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    // Patches may share their settings through an alias.
    edits.dedup();
    let mut edited = text.to_owned();
    edits
        .into_iter()
        .rev()
        .for_each(|(range, entry)| edited.replace_range(range, &entry));
    let is_as_meant = read(&edited).is_ok_and(|new| {
        new.iter()
            .map(|it| &it.value)
            .eq(documents.iter().map(|it| &it.value))
    });
    ensure!(
        is_as_meant,
        "the settings are not written as `module: VALUE` on one line, or other fields share them"
    );
    Ok(edited)
}

/// `key: value`, quoted as the entry `like` is.
fn entry_like(like: &str, key: &str, value: &str) -> String {
    let quote = |end: Option<char>| {
        end.filter(|it| ['"', '\''].contains(it))
            .map(String::from)
            .unwrap_or_default()
    };
    let (around_key, mut around_value) = (quote(like.chars().next()), quote(like.chars().last()));
    if value.contains(['"', '\'']) {
        let quoted = if around_key == "\"" {
            Value::from(value).to_string()
        } else {
            format!("'{}'", value.replace('\'', "''"))
        };
        return format!("{around_key}{key}{around_key}: {quoted}");
    }
    if around_value.is_empty() && capi_yaml::value(value).is_ok_and(|plain| !plain.is_string()) {
        around_value = "\"".to_owned();
    }
    format!("{around_key}{key}{around_key}: {around_value}{value}{around_value}")
}

/// On a line of its own below `sibling`, if that has one.
fn inserted_after(text: &str, sibling: &Range<usize>, entry: &str) -> (Range<usize>, String) {
    let indent = text[..sibling.start]
        .rsplit('\n')
        .next()
        .unwrap_or_default();
    let rest = text[sibling.end..].lines().next().unwrap_or_default();
    let is_flow = !indent.trim().is_empty()
        || rest.trim_start().starts_with([',', '}'])
        || entry.starts_with('"');
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let (at, separator) = match is_flow {
        true => (sibling.end, ", ".to_owned()),
        false => (sibling.end + rest.len(), format!("{line_end}{indent}")),
    };
    (at..at, separator + entry)
}

/// A reader sees the old file or the new one, and never half of it.
pub(crate) fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let path = fs::canonicalize(path)?;
    let mut new = NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    new.write_all(text.as_bytes())?;
    new.as_file()
        .set_permissions(fs::metadata(&path)?.permissions())?;
    new.persist(&path)
        .map(drop)
        .map_err(|failure| failure.error)
}
