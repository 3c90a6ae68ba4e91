//! The copies of a class's variables that a patch keeps in its settings, so that its module may read them.

use anyhow::{Context, bail};
use capi_hooks::{VARIABLES_SETTING, VariableDefinition};
use capi_topology::{
    json::{items, text},
    suggestion,
};
use serde::Deserialize;
use serde_json::Value;

/// Every SDK logs a variable's name between these words when a module asks for one that it does not declare.
const BEFORE_UNDECLARED: &str = "warning: the variable ";
const AFTER_UNDECLARED: &str = " is not declared";

pub(crate) fn parse(setting: &str) -> anyhow::Result<Vec<VariableDefinition>> {
    serde_json::from_str(setting).with_context(|| {
        format!("the setting {VARIABLES_SETTING} is malformed; give --patch and the variables to write it anew")
    })
}

/// One keyword on each line, for the sake of diffs. It stays JSON, which is what the hosts in clusters read.
pub(crate) fn to_setting(copies: &[VariableDefinition]) -> String {
    serde_json::to_string_pretty(copies).expect("JSON values always serialise")
}

/// The variables of which a patch has copies.
pub(crate) fn shared_names(patch: &Value) -> anyhow::Result<Vec<String>> {
    let Some(setting) = patch["external"]["settings"][VARIABLES_SETTING].as_str() else {
        return Ok(Vec::new());
    };
    Ok(parse(setting)?.into_iter().map(|copy| copy.name).collect())
}

pub(crate) fn copies(class: &Value, names: &[String]) -> anyhow::Result<Vec<VariableDefinition>> {
    names.iter().map(|name| copy(class, name)).collect()
}

pub(crate) fn copy(class: &Value, name: &str) -> anyhow::Result<VariableDefinition> {
    let defined = items(&class["spec"]["variables"]);
    let Some(definition) = defined.iter().find(|variable| variable["name"] == name) else {
        let known = defined.iter().map(|variable| text(&variable["name"]));
        match suggestion(name, known) {
            Some(hint) => bail!("the class defines no variable {name:?}; {hint}"),
            None => bail!("the class defines no variable {name:?}"),
        }
    };
    VariableDefinition::deserialize(definition)
        .with_context(|| format!("variable {name:?} is malformed"))
}

/// The variables that a module asked for in vain, by what it printed.
pub(crate) fn undeclared_in(log: &str) -> impl Iterator<Item = &str> {
    log.lines().filter_map(|line| {
        let (_, rest) = line.split_once(BEFORE_UNDECLARED)?;
        let (name, _) = rest.split_once(AFTER_UNDECLARED)?;
        Some(name)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_sdk_warns_in_the_words_that_are_looked_for() {
        for (source, placeholder) in [
            (include_str!("../../../sdk/rust/src/request.rs"), "{name}"),
            (include_str!("../../../sdk/go/scope.go"), "%s"),
            (include_str!("../../../sdk/js/capi-wasm.js"), "${name}"),
            (
                include_str!("../../../sdk/python/capi_wasm_entry.py"),
                "{name}",
            ),
        ] {
            assert_eq!(Vec::from_iter(undeclared_in(source)), [placeholder]);
        }
    }
}
