//! Lends a module under development the variables of its class, as `host share-variables` would share them.

use std::collections::BTreeSet;

use capi_hooks::VARIABLES_SETTING;
use capi_topology::{
    Code, Diagnostic, Key, Location,
    json::{self, items, text},
};
use serde_json::Value;

use crate::{input::Input, sharing};

/// The variables that one patch gets for this run alone.
pub(super) struct Loan {
    class: Key,
    position: usize,
    patch: String,
    lent: Vec<String>,
    /// Those that the patch shares already, and then the lent ones.
    all: Vec<String>,
    lacked_discovery: bool,
}

/// Gives the patch at `position` those of `wanted` that its class defines. `None` if there is nothing to add.
pub(super) fn lend(
    class: &mut Value,
    position: usize,
    wanted: &BTreeSet<String>,
    extension: &str,
) -> Option<Loan> {
    let patch = &class["spec"]["patches"][position];
    // Rendering reports a setting that is malformed.
    let mut copies = match patch["external"]["settings"][VARIABLES_SETTING].as_str() {
        Some(setting) => sharing::parse(setting).ok()?,
        None => Vec::new(),
    };
    let mut lent = Vec::new();
    for name in wanted {
        if !copies.iter().any(|copy| copy.name == *name)
            && let Ok(copy) = sharing::copy(class, name)
        {
            copies.push(copy);
            lent.push(name.clone());
        }
    }
    if lent.is_empty() {
        return None;
    }
    let loan = Loan {
        class: Key::of(class),
        position,
        patch: text(&patch["name"]).to_owned(),
        lent,
        all: copies.iter().map(|copy| copy.name.clone()).collect(),
        lacked_discovery: !patch["external"]["discoverVariablesExtension"].is_string(),
    };

    let patch = &mut class["spec"]["patches"][position];
    json::set(
        patch,
        &["external", "settings", VARIABLES_SETTING],
        sharing::to_setting(&copies),
    );
    if loan.lacked_discovery {
        json::set(
            patch,
            &["external", "discoverVariablesExtension"],
            format!("discover.{extension}"),
        );
    }
    Some(loan)
}

impl Loan {
    /// Says what the class needs before a cluster does the same. `written` is the class as its file has it.
    pub(super) fn warning(&self, written: &Value, input: &Input, extension: &str) -> Diagnostic {
        let pointer = format!("/spec/patches/{}", self.position);
        let place = input.sources.place(&Location {
            object: self.class.clone(),
            pointer: pointer.clone(),
        });
        let file = place.filter(|place| place.file.is_on_disk);
        let file = file
            .as_ref()
            .map_or("FILE", |place| place.file.name.as_str());

        let has_patch = self.position < items(&written["spec"]["patches"]).len();
        let mut help = String::new();
        let mut patch = self.patch.as_str();
        if !has_patch {
            help += "add the module's patch to the class, and then ";
            patch = "PATCH";
        } else if self.lacked_discovery {
            help += &format!(
                "add `discoverVariablesExtension: discover.{extension}` to the patch, and then "
            );
        }
        let mut command = vec!["host", "share-variables", "-f", file, "--patch", patch];
        command.extend(self.all.iter().map(String::as_str));
        let command: Vec<String> = command.into_iter().map(shell_word).collect();
        help += &format!("run `{}`", command.join(" "));

        let message = format!(
            "the module reads the class's {}, which it gets here and would not get in a cluster",
            self.lent.join(", ")
        );
        Code::UnsharedVariable
            .warning(message)
            .help(help)
            .at(&self.class, pointer)
    }
}

fn shell_word(word: &str) -> String {
    if word
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
    {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}
