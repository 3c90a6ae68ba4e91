//! From a Runtime SDK request to what a module sees: the same bytes, whoever sent it.

use std::collections::{BTreeMap, btree_map::Entry};

use capi_hooks::{
    Item, Settings, TopologyRequest, VARIABLES_SETTING, Variable, VariableDefinition,
};
use serde::Deserialize;

use crate::{
    Limits,
    error::{Cause, Fault},
    json::{Json, Object, Text},
    role::role,
    world::types,
};

const BUILTIN: &str = "builtin";
/// These say where the module is, which differs between a laptop and a cluster.
const HOST_SETTINGS: [&str; 2] = ["module", "sha256"];
/// The rest of a template's metadata is set by the API server or by controllers.
const AUTHORED_METADATA: [&str; 4] = ["annotations", "labels", "name", "namespace"];
const TOOL_ANNOTATIONS: [&str; 2] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "cluster.x-k8s.io/conversion-data",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Variables {
    Shown,
    /// Cluster API gives ValidateTopology the variables of whichever patch came last.
    Hidden,
}

pub(crate) struct Prepared<'a> {
    pub(crate) request: types::Request,
    /// The item behind each of the request's templates.
    pub(crate) items: Vec<&'a Item>,
}

pub(crate) fn settings(settings: &Settings) -> Result<types::Settings, Fault> {
    // A module is told only the names, so that an edit to a schema is no new input.
    let names = shared_variables(settings)?
        .into_iter()
        .map(|variable| variable.name)
        .collect::<Vec<_>>()
        .join(",");
    let own = settings
        .iter()
        .filter(|(key, _)| !HOST_SETTINGS.contains(&key.as_str()));
    Ok(own
        .map(|(key, value)| {
            (
                key.clone(),
                if key == VARIABLES_SETTING {
                    &names
                } else {
                    value
                }
                .clone(),
            )
        })
        .collect())
}

pub(crate) fn shared_variables(settings: &Settings) -> Result<Vec<VariableDefinition>, Fault> {
    let definitions = settings
        .get(VARIABLES_SETTING)
        .map(|text| serde_json::from_str(text))
        .transpose();
    let malformed = |error| {
        invalid(format!(
            "the setting {VARIABLES_SETTING} is not as `host share-variables` writes it: {error}"
        ))
    };
    definitions
        .map(Option::unwrap_or_default)
        .map_err(malformed)
}

pub(crate) fn prepare<'a>(
    request: &'a TopologyRequest,
    kinds: &[String],
    variables: Variables,
    limits: &Limits,
) -> Result<Prepared<'a>, Fault> {
    let globals = Scope::parse(&request.variables, variables).map_err(invalid)?;
    let global_variables = globals.variables.text();
    // Workers of one class start from the same template.
    let mut objects = BTreeMap::new();
    let mut templates = Vec::new();
    let mut bytes = 0;

    for item in &request.items {
        let holder = &item.holder_reference;
        let invalid = |problem: String| {
            invalid(format!(
                "the item for {} of {} {}: {problem}",
                holder.field_path, holder.kind, holder.name
            ))
        };
        let object = match objects.entry(item.object.get()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(TemplateObject::if_wanted(item.object.get(), kinds).map_err(invalid)?)
            }
        };
        let Some(object) = object else { continue };
        let role = role(item).ok_or_else(|| invalid("no template is held there".to_owned()))?;
        let own = Scope::parse(&item.variables, variables).map_err(invalid)?;
        let template = types::Template {
            role: role.to_wit(),
            api_version: object.api_version.clone(),
            kind: object.kind.clone(),
            object: object.text.clone(),
            variables: match own.variables.is_empty() {
                true => global_variables.clone(),
                false => globals.variables.text_beneath(&own.variables),
            },
            builtins: globals.builtins.text_beneath(&own.builtins),
        };
        // Every template repeats the globals, so a small request can make a huge one.
        bytes +=
            (template.object.len() + template.variables.len() + template.builtins.len()) as u64;
        if bytes > limits.memory_bytes {
            return Err(limits.memory_exceeded());
        }
        let worker = role.worker_builtin().map(|builtin| {
            let name = own
                .builtins
                .get(builtin)
                .and_then(|worker| worker.get("topologyName")?.as_str());
            (builtin, name.unwrap_or(&holder.name).to_owned())
        });
        templates.push(((worker, role), item, template));
    }

    // Everything but workers comes first, and "machineDeployment" sorts before "machinePool".
    templates.sort_by(|a, b| a.0.cmp(&b.0));
    let (items, templates) = templates
        .into_iter()
        .map(|(_, item, template)| (item, template))
        .unzip();
    let request = types::Request {
        settings: settings(&request.settings)?,
        variables: global_variables,
        builtins: globals.builtins.text(),
        templates,
    };
    Ok(Prepared { request, items })
}

fn invalid(problem: String) -> Fault {
    Fault::new(
        Cause::InvalidRequest,
        format!("was not called, because the request is invalid: {problem}"),
    )
}

/// The variables of a request or of one item.
struct Scope<'a> {
    variables: Object<'a>,
    builtins: Object<'a>,
}

impl<'a> Scope<'a> {
    fn parse(list: &'a [Variable], variables: Variables) -> Result<Self, String> {
        let (mut own, mut builtins) = (Vec::new(), Object::default());
        for Variable { name, value } in list
            .iter()
            .filter(|it| it.name == BUILTIN || variables == Variables::Shown)
        {
            match Json::parse(value.get()).map_err(|error| format!("variable {name}: {error}"))? {
                Json::Object(object) if name == BUILTIN => builtins = object,
                _ if name == BUILTIN => return Err(format!("variable {BUILTIN} is not an object")),
                value => own.push((Text::new(name), value)),
            }
        }
        Ok(Self {
            variables: Object::new(own),
            builtins,
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TemplateObject {
    api_version: String,
    kind: String,
    #[serde(skip)]
    text: String,
}

impl TemplateObject {
    fn if_wanted(text: &str, kinds: &[String]) -> Result<Option<Self>, String> {
        let unreadable = |error| format!("its object is not a template: {error}");
        let typed: Self = serde_json::from_str(text).map_err(unreadable)?;
        if !kinds.is_empty() && !kinds.contains(&typed.kind) {
            return Ok(None);
        }
        let Json::Object(mut object) = Json::parse(text).map_err(unreadable)? else {
            return Err("its object is a list".to_owned());
        };
        drop_server_state(&mut object);
        Ok(Some(Self {
            text: object.text(),
            ..typed
        }))
    }
}

fn drop_server_state(object: &mut Object<'_>) {
    object.retain(|key, _| key != "status");
    let Some(Json::Object(metadata)) = object.get_mut("metadata") else {
        return;
    };
    if let Some(Json::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.retain(|key, _| !TOOL_ANNOTATIONS.contains(&key));
    }
    // The API server stores no empty map here, though a file may have one.
    let is_empty = |value: &Json<'_>| {
        matches!(value, Json::Null) || matches!(value, Json::Object(it) if it.is_empty())
    };
    metadata.retain(|key, value| AUTHORED_METADATA.contains(&key) && !is_empty(value));
}
