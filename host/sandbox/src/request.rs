//! From a Runtime SDK request to what a module sees: the same bytes, whoever sent it.

use std::collections::{BTreeMap, btree_map::Entry};

use capi_hooks::{
    Item, ROLLOUT_ANNOTATIONS, Settings, TOKEN_SETTING, TopologyRequest, VARIABLES_SETTING,
    Variable, VariableDefinition,
};
use serde::Deserialize;

use crate::{
    error::{Cause, Fault},
    json::{Json, Member, Object, Text},
    limits::Limits,
    role::{Role, role},
    world::types,
};

const BUILTIN: &str = "builtin";
/// The first two say where the module is, which differs between a laptop and a cluster. The last is a secret.
const HOST_SETTINGS: [&str; 3] = ["module", "sha256", TOKEN_SETTING];
/// The rest of a template's metadata is set by the API server or by controllers.
const AUTHORED_METADATA: [&str; 4] = ["annotations", "labels", "name", "namespace"];
/// Tools add these on the way into a cluster, so the same template has none in a file.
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

/// Where a template goes in the request. Those of no worker come first, then deployments and then pools by name.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SortKey {
    /// The worker's builtin and its topology name. "machineDeployment" sorts before "machinePool".
    worker: Option<(&'static str, String)>,
    role: Role,
}

/// The settings as a module sees them.
pub(crate) fn settings(settings: &Settings) -> Result<types::Settings, Fault> {
    let mut seen = Vec::new();
    for (key, value) in settings {
        if key == VARIABLES_SETTING {
            // A module is told only the names, so that an edit to a schema is no new input.
            let variables = shared_variables(settings)?;
            let names: Vec<_> = variables.into_iter().map(|it| it.name).collect();
            seen.push((key.clone(), names.join(",")));
        } else if !HOST_SETTINGS.contains(&key.as_str()) {
            seen.push((key.clone(), value.clone()));
        }
    }
    Ok(seen)
}

/// The class's variables that the host declares on the module's behalf.
pub(crate) fn shared_variables(settings: &Settings) -> Result<Vec<VariableDefinition>, Fault> {
    let Some(text) = settings.get(VARIABLES_SETTING) else {
        return Ok(Vec::new());
    };
    serde_json::from_str(text).map_err(|error| {
        invalid(format!(
            "the setting {VARIABLES_SETTING} is not as `host share-variables` writes it: {error}"
        ))
    })
}

/// The request for a module that wants templates of these kinds.
pub(crate) fn prepare<'a>(
    request: &'a TopologyRequest,
    kinds: &[String],
    variables: Variables,
    limits: &Limits,
) -> Result<Prepared<'a>, Fault> {
    let mut globals = Scope::parse(&request.variables, variables).map_err(invalid)?;
    drop_rollout_state(&mut globals.builtins);
    let global_variables = globals.variables.text();
    // Workers of one class start from the same template, so each text is parsed only once.
    let mut objects = BTreeMap::new();
    let mut wanted = Vec::new();
    let mut bytes = 0;

    for item in &request.items {
        let invalid = |problem: String| invalid_item(item, &problem);
        let text = item.object.get();
        let object = match objects.entry(text) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(TemplateObject::if_wanted(text, kinds).map_err(invalid)?)
            }
        };
        let Some(object) = object else { continue };
        let role = role(item).ok_or_else(|| invalid("no template is held there".to_owned()))?;
        let own = Scope::parse(&item.variables, variables).map_err(invalid)?;
        let template_variables = if own.variables.is_empty() {
            global_variables.clone()
        } else {
            globals.variables.text_with(&own.variables)
        };
        let template = types::Template {
            role: role.to_wit(),
            api_version: object.api_version.clone(),
            kind: object.kind.clone(),
            object: object.text.clone(),
            variables: template_variables,
            builtins: globals.builtins.text_with(&own.builtins),
        };
        // Every template repeats the globals, so a small request can make a huge one.
        bytes += template.object.len() + template.variables.len() + template.builtins.len();
        if bytes as u64 > limits.memory_bytes {
            return Err(limits.memory_exceeded());
        }
        wanted.push((sort_key(item, role, &own), item, template));
    }

    wanted.sort_by(|(a, ..), (b, ..)| a.cmp(b));
    let mut items = Vec::new();
    let mut templates = Vec::new();
    for (_, item, template) in wanted {
        items.push(item);
        templates.push(template);
    }
    let request = types::Request {
        settings: settings(&request.settings)?,
        variables: global_variables,
        builtins: globals.builtins.text(),
        templates,
    };
    Ok(Prepared { request, items })
}

fn sort_key(item: &Item, role: Role, own: &Scope<'_>) -> SortKey {
    let Some(builtin) = role.worker_builtin() else {
        return SortKey { worker: None, role };
    };
    let topology_name = own
        .builtins
        .get(builtin)
        .and_then(|worker| worker.get("topologyName"))
        .and_then(Json::as_str);
    let name = topology_name.unwrap_or(&item.holder_reference.name);
    let worker = Some((builtin, name.to_owned()));
    SortKey { worker, role }
}

fn invalid_item(item: &Item, problem: &str) -> Fault {
    let holder = &item.holder_reference;
    invalid(format!(
        "the item for {} of {} {}: {problem}",
        holder.field_path, holder.kind, holder.name
    ))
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
        let mut own = Vec::new();
        let mut builtins = Object::default();
        for Variable { name, value } in list {
            let is_builtin = name == BUILTIN;
            if !is_builtin && variables == Variables::Hidden {
                continue;
            }
            let value =
                Json::parse(value.get()).map_err(|error| format!("variable {name}: {error}"))?;
            if !is_builtin {
                let key = Text::new(name);
                own.push(Member { key, value });
            } else if let Json::Object(object) = value {
                builtins = object;
            } else {
                return Err(format!("variable {BUILTIN} is not an object"));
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
    /// `None` if the module does not want templates of its kind.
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

/// Stock Cluster API sends all of a Cluster's annotations.
fn drop_rollout_state(builtins: &mut Object<'_>) {
    let Some(Json::Object(cluster)) = builtins.get_mut("cluster") else {
        return;
    };
    let Some(Json::Object(metadata)) = cluster.get_mut("metadata") else {
        return;
    };
    let Some(Json::Object(annotations)) = metadata.get_mut("annotations") else {
        return;
    };
    let had_any = !annotations.is_empty();
    annotations.retain(|key, _| !ROLLOUT_ANNOTATIONS.contains(&key));
    // Without ours there would have been no such field.
    if had_any && annotations.is_empty() {
        metadata.retain(|key, _| key != "annotations");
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
    let is_empty = |value: &Json<'_>| match value {
        Json::Null => true,
        Json::Object(object) => object.is_empty(),
        _ => false,
    };
    metadata.retain(|key, value| AUTHORED_METADATA.contains(&key) && !is_empty(value));
}
