//! Reads one file or builds one kustomization, and fills in the user's variables.

use std::{path::PathBuf, sync::Arc};

use capi_topology::Code;
use serde_json::Value;

use crate::{
    file::{File, Place},
    folder::{Form, Found},
    kustomize::{Build, Kustomization, NoProgram},
    side::Side,
    tree::Tree,
    unpacking::Contents,
    variables::Unfilled,
};

/// Fails if a file cannot be opened, or if kustomize is missing. What is wrong with the manifests is in the contents.
pub(crate) fn contents_of(found: &Found, side: &Side<'_>) -> anyhow::Result<Contents> {
    let tree = side.tree;
    match &found.form {
        Form::File | Form::FileInFolder => {
            let file = tree.read(&found.path)?;
            let is_in_folder = found.form == Form::FileInFolder;
            Ok(filled(&file, side, |file| Contents::of(file, is_in_folder)))
        }
        Form::Kustomization => match build(found, tree) {
            Ok(build) => Ok(filled(&build.output, side, |file| build.unpack(file, tree))),
            Err(error) if error.is::<NoProgram>() => Err(error),
            Err(error) => {
                let folder = tree.name_of(&found.path);
                let message = format!("kustomize cannot build {folder}: {error:#}");
                Ok(Contents::refused(Code::Unreadable.error(message)))
            }
        },
        Form::Choice(folders) => Ok(choice(found, folders, tree)),
    }
}

fn build(found: &Found, tree: Tree<'_>) -> anyhow::Result<Build> {
    let kustomization = Kustomization::read(&found.path, tree)?;
    let top = tree.top_of(&kustomization.folder);
    kustomization.build(top.as_deref(), tree)
}

fn choice(found: &Found, folders: &[PathBuf], tree: Tree<'_>) -> Contents {
    let names: Vec<String> = folders.iter().map(|it| tree.name_of(it)).collect();
    let message = format!(
        "the folder {} has no kustomization of its own, but has these below it: {}",
        tree.name_of(&found.path),
        names.join(", ")
    );
    let help = "which of them is applied? Name it with -f, or give the folder that Flux starts from with --flux";
    Contents::refused(Code::Unreadable.error(message).help(help.to_owned()))
}

fn filled(file: &Arc<File>, side: &Side<'_>, unpack: impl Fn(&Arc<File>) -> Contents) -> Contents {
    let variables = match side.variables {
        Some(variables) if is_template(file) => variables,
        _ => return unpack(file),
    };
    match variables.fill(&file.text) {
        Ok(text) => {
            let mut contents = unpack(&with_text(file, text));
            contents.uses_variables = file.text.contains("${");
            contents
        }
        Err(Unfilled::Missing(names)) => Contents {
            missing_variables: names,
            ..Contents::default()
        },
        Err(Unfilled::Malformed { message, offset }) => {
            let place = Place::new(file, offset..offset + 2);
            Contents::refused(place.with(Code::Unreadable.error(message)))
        }
    }
}

/// Other YAML is not applied, and an export has been filled in once already, so a `$` in those is text.
fn is_template(file: &Arc<File>) -> bool {
    if !file.text.contains('$') || !file.text.contains("apiVersion") {
        return false;
    }
    let is_stored = |object: &Value| object["metadata"]["uid"].is_string();
    let is_export = |document: &capi_yaml::Document| {
        is_stored(&document.value) || is_stored(&document.value["items"][0])
    };
    !file.text.contains("uid") || !file.documents().is_ok_and(|all| all.iter().all(is_export))
}

/// A value of several lines moves the lines below it, which are then no longer those of the file.
fn with_text(file: &File, text: String) -> Arc<File> {
    if text.lines().count() == file.text.lines().count() {
        return File::new(file.name.clone(), text, file.is_on_disk);
    }
    File::new(format!("{} (filled in)", file.name), text, false)
}
