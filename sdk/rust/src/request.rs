//! One call's input.

use std::{
    collections::BTreeMap,
    fmt::Display,
    str::FromStr,
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::{
    Builtins, Description, Module, Template, guest::bindings::capi_wasm::patch::types as wit,
};

/// One Cluster's templates and the settings of the patch that names the module.
#[derive(Debug)]
pub struct Request {
    /// The patch's `settings` in the ClusterClass.
    pub settings: Settings,
    /// The templates of the wanted kinds: the infrastructure cluster, the control plane and its machine, then
    /// deployments and pools by topology name.
    pub templates: Box<[Template]>,
    pub(crate) scope: Scope,
}

impl Request {
    pub(crate) fn new<M: Module>(request: wit::Request, hook: Hook) -> Self {
        let settings = Settings::new(request.settings);
        let declared = Arc::new(Declared {
            describe: M::describe,
            settings: settings.clone(),
            names: Mutex::default(),
        });
        let scope = Scope {
            hook,
            declared,
            variables: request.variables,
            builtins: request.builtins,
        };
        Self {
            settings,
            templates: Template::all(request.templates, &scope).into(),
            scope,
        }
    }

    /// The Cluster's value of a variable, without overrides. To patch a template, use [`Template::variable`].
    pub fn variable<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.scope.variable(name)
    }

    /// The builtins that belong to no template: only `cluster`.
    pub fn builtins(&self) -> Result<Builtins> {
        self.scope.builtins()
    }
}

/// The `settings` of the patch in its ClusterClass.
#[derive(Clone, Debug)]
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    pub(crate) fn new(settings: wit::Settings) -> Self {
        Self(settings.into_iter().collect())
    }

    /// A setting's text.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// A setting as a number, a boolean or anything else that parses from text.
    pub fn parse<T: FromStr<Err: Display>>(&self, key: &str) -> Result<Option<T>> {
        let parse = |text: &str| {
            text.parse()
                .map_err(|error| anyhow!("setting {key} is {text:?}: {error}"))
        };
        self.get(key).map(parse).transpose()
    }

    /// The class's variables that the host declares on the module's behalf.
    pub(crate) fn shared_variables(&self) -> impl Iterator<Item = &str> {
        self.get("capi-wasm/variables")
            .into_iter()
            .flat_map(|names| names.split(','))
    }

    /// Every setting, sorted by key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Hook {
    Generate,
    Validate,
}

/// The variables and builtins of a request or a template, still as JSON text.
#[derive(Debug)]
pub(crate) struct Scope {
    pub(crate) hook: Hook,
    pub(crate) declared: Arc<Declared>,
    pub(crate) variables: String,
    pub(crate) builtins: String,
}

impl Scope {
    pub(crate) fn variable<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        // "Not set" would let a check pass without having looked.
        ensure!(
            self.hook == Hook::Generate,
            "validate is given no variables: check {name} in generate or its schema"
        );
        let all: BTreeMap<String, &RawValue> =
            serde_json::from_str(&self.variables).context("reading variables")?;
        let Some(value) = all.get(name) else {
            self.declared.warn_unless_it_has(name);
            return Ok(None);
        };
        serde_json::from_str(value.get()).with_context(|| format!("variable {name}"))
    }

    pub(crate) fn builtins<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.builtins).context("reading builtins")
    }
}

/// The variables that a module can be given. They are looked up only once one is absent.
#[derive(Debug)]
pub(crate) struct Declared {
    describe: fn(&Settings) -> Result<Description>,
    settings: Settings,
    /// With those that have been warned of.
    names: Mutex<Option<Vec<String>>>,
}

impl Declared {
    #[allow(clippy::print_stderr, reason = "that is the module's log")]
    fn warn_unless_it_has(&self, name: &str) {
        let mut names = self.names.lock().unwrap_or_else(PoisonError::into_inner);
        let names = names.get_or_insert_with(|| {
            let own = (self.describe)(&self.settings)
                .map(|description| description.variables)
                .unwrap_or_default();
            let shared = self.settings.shared_variables();
            own.iter()
                .filter_map(|variable| variable["name"].as_str())
                .chain(shared)
                .map(str::to_owned)
                .collect()
        });
        if !names.iter().any(|known| known == name) {
            names.push(name.to_owned());
            eprintln!(
                "warning: the variable {name} is not declared, so it is never set: add it to describe, \
                or share the class's with `host share-variables`"
            );
        }
    }
}
