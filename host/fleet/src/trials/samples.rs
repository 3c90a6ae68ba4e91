//! Values that a variable's schema admits.

use capi_schema::Schema;
use capi_topology::json::{items, text};
use regex_syntax::hir::{Class, ClassUnicode, Hir, HirKind};
use serde_json::{Map, Value, json};

/// The most values that one schema gives, so that nesting cannot multiply them.
const MOST: usize = 128;
/// A schema may ask for any length, and no trial needs more.
const LONGEST: u64 = 256;
const MOST_LIST_BYTES: usize = 16_384;
/// Patches often parse a string as what its name says. Each hint is a schema's format or the end of a name, with a
/// value that would parse.
const HINTS: [(&str, &str); 14] = [
    ("cidr", "10.1.0.0/16"),
    ("version", "v1.34.0"),
    ("tag", "v1.34.0"),
    ("url", "https://example.com"),
    ("uri", "https://example.com"),
    ("duration", "10m"),
    ("timeout", "10m"),
    ("date-time", "2030-01-01T00:00:00Z"),
    ("date", "2030-01-01"),
    ("email", "trial@example.com"),
    ("uuid", "00000000-0000-4000-8000-000000000000"),
    ("ipv6", "2001:db8::1"),
    ("ipv4", "192.0.2.1"),
    ("mac", "00:00:5e:00:53:01"),
];

#[derive(Default)]
pub(super) struct Search {
    /// The conditions of the class's patches, with a space after each name in them.
    pub(super) conditions: Vec<String>,
    /// The names of the variables and fields for which no value was found.
    pub(super) unsampled: Vec<String>,
    /// How many values were dropped, as their schema had too many.
    pub(super) left_out: usize,
}

/// The values to try for a schema. The plainest comes first, and the [`fullest`] is the last that is not blank. The
/// list is empty if no value was found.
pub(super) fn samples(name: &str, schema: &Value, search: &mut Search) -> Vec<Value> {
    let mut given: Vec<Value> = ["default", "example"]
        .iter()
        .filter_map(|key| schema.get(key))
        .cloned()
        .collect();
    given.extend_from_slice(items(&schema["enum"]));
    let made = match text(&schema["type"]) {
        _ if schema.get("enum").is_some() => Vec::new(),
        "boolean" => vec![json!(false), json!(true)],
        "object" => objects(schema, search),
        "array" => lists(name, schema, search),
        // An author's value says more than an invented one.
        _ if given.iter().any(|value| !is_blank(value)) => Vec::new(),
        _ => admitted(schema, scalars(name, schema))
            .into_iter()
            .take(1)
            .collect(),
    };
    let mut all = [given, made].concat();
    if schema["type"] == "string" && schema.get("enum").is_none() {
        // The strings in a condition on this variable are the values that switch a patch on or off.
        let mention = format!(".{name} ");
        for condition in &search.conditions {
            if condition.contains(&mention) {
                let quoted = condition.split('"').skip(1).step_by(2);
                all.extend(quoted.map(Value::from));
            }
        }
    }
    let mut all = admitted(schema, all);
    if all.is_empty() {
        // An empty value alone would pass for having tried the variable.
        if !name.is_empty() {
            search.unsampled.push(name.to_owned());
        }
        return all;
    }
    if all.len() > MOST {
        search.left_out += all.len() - MOST;
        all.drain(MOST - 1..all.len() - 1);
    }
    for blank in admitted(schema, blanks(schema)) {
        if !all.contains(&blank) {
            all.push(blank);
        }
    }
    all
}

pub(super) fn fullest(values: &[Value]) -> Option<&Value> {
    values
        .iter()
        .rfind(|value| !is_blank(value))
        .or(values.last())
}

/// Whether a value is an empty text or zero. A template's `if` treats these as unset, but other code does not.
pub(super) fn is_blank(value: &Value) -> bool {
    value == "" || value.as_f64() == Some(0.0)
}

/// The empty values of a schema's type. Those of lists and maps are among their samples anyway.
fn blanks(schema: &Value) -> Vec<Value> {
    match text(&schema["type"]) {
        "string" => vec![json!("")],
        "integer" | "number" => vec![json!(0)],
        "" => vec![json!(""), json!(0)],
        _ => Vec::new(),
    }
}

/// The values that the schema admits, each once. A repeated value moves to its last position, unless it is the first of
/// all, so that the plainest stays first and the fullest stays last.
pub(super) fn admitted(schema: &Value, values: Vec<Value>) -> Vec<Value> {
    let schema = Schema::for_variable(schema, &Default::default()).ok();
    let is_admitted = |value: &Value| {
        schema.as_ref().is_none_or(|schema| {
            let mut value = value.clone();
            schema.apply_defaults(&mut value);
            schema.validate(&value, None).is_empty()
        })
    };
    let mut kept: Vec<Value> = Vec::new();
    for value in values.into_iter().filter(is_admitted) {
        match kept.iter().position(|known| *known == value) {
            Some(0) => {}
            Some(known) => kept[known..].rotate_left(1),
            None => kept.push(value),
        }
    }
    kept
}

fn objects(schema: &Value, search: &mut Search) -> Vec<Value> {
    let mut fields: Vec<(&str, Vec<Value>)> = Vec::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        fields.push((name, samples(name, field, search)));
    }
    if let Some(entry) = schema.get("additionalProperties") {
        fields.push(("example", samples("", entry, search)));
    }
    let is_required = |name: &str| {
        items(&schema["required"])
            .iter()
            .any(|required| required == name)
    };
    let mut least = Map::new();
    let mut most = Map::new();
    for (name, values) in &fields {
        if is_required(name)
            && let Some(plainest) = values.first()
        {
            least.insert(name.to_string(), plainest.clone());
        }
        if let Some(fullest) = fullest(values) {
            most.insert(name.to_string(), fullest.clone());
        }
    }

    let mut all = vec![least];
    for (name, values) in &fields {
        let mut others: Vec<Option<&Value>> = values.iter().map(Some).collect();
        if !is_required(name) {
            others.push(None);
        }
        others.retain(|other| *other != most.get(*name));
        for other in others {
            if all.len() >= MOST {
                search.left_out += 1;
                continue;
            }
            let mut varied = most.clone();
            match other {
                Some(value) => varied.insert(name.to_string(), value.clone()),
                None => varied.remove(*name),
            };
            all.push(varied);
        }
    }
    all.push(most);
    all.into_iter().map(Value::Object).collect()
}

fn lists(name: &str, schema: &Value, search: &mut Search) -> Vec<Value> {
    let mut entries = samples(name, &schema["items"], search);
    // A list is empty or it is not, whatever its entries are.
    if schema["items"].get("enum").is_none() && !entries.iter().all(is_blank) {
        entries.retain(|entry| !is_blank(entry));
    }
    let least = schema["minItems"].as_u64().unwrap_or(0).clamp(1, LONGEST) as usize;
    // Lists in lists would multiply.
    entries.retain(|entry| least == 1 || entry.to_string().len() * least <= MOST_LIST_BYTES);
    let mut lists = vec![json!([])];
    for first in 0..entries.len() {
        let list = entries.iter().cycle().skip(first).take(least);
        lists.push(list.cloned().collect());
    }
    lists
}

/// Candidates for a string or a number, the most likely first.
fn scalars(name: &str, schema: &Value) -> Vec<Value> {
    if schema["type"] == "string" {
        strings(name, schema)
    } else {
        numbers(schema)
    }
}

fn numbers(schema: &Value) -> Vec<Value> {
    let mut numbers = vec![json!(1)];
    // A bound may be exclusive, so its neighbour is a candidate too.
    if let Some(minimum) = schema["minimum"].as_i64() {
        numbers.push(json!(minimum));
        numbers.push(json!(minimum.saturating_add(1)));
    }
    if let Some(maximum) = schema["maximum"].as_i64() {
        numbers.push(json!(maximum));
        numbers.push(json!(maximum.saturating_sub(1)));
    }
    numbers
}

fn strings(name: &str, schema: &Value) -> Vec<Value> {
    let name = name.to_lowercase();
    let name = name.trim_end_matches('s').trim_end_matches("block");
    let length = schema["minLength"].as_u64().unwrap_or(1).min(LONGEST) as usize;

    let mut strings = Vec::new();
    for (hint, value) in HINTS {
        if schema["format"] == hint || name.ends_with(hint) {
            strings.push(json!(value));
        }
    }
    strings.push(json!("example"));
    strings.push(json!("a".repeat(length)));
    if let Ok(pattern) = regex_syntax::parse(text(&schema["pattern"])) {
        for repeats in [1, length, 0] {
            strings.push(json!(matching(&pattern, repeats)));
        }
    }
    for (_, value) in HINTS {
        strings.push(json!(value));
    }
    strings
}

/// A text that a pattern matches. Each repetition is taken `repeats` times, or as near to that as it allows.
fn matching(pattern: &Hir, repeats: usize) -> String {
    let mut text = match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => String::new(),
        HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).into_owned(),
        HirKind::Class(Class::Unicode(class)) => character_in(class),
        HirKind::Repetition(repetition) => {
            let times = repeats.clamp(
                repetition.min as usize,
                repetition.max.map_or(usize::MAX, |max| max as usize),
            );
            matching(&repetition.sub, repeats).repeat(times.min(LONGEST as usize))
        }
        HirKind::Capture(group) => matching(&group.sub, repeats),
        HirKind::Concat(parts) => parts.iter().map(|part| matching(part, repeats)).collect(),
        HirKind::Alternation(choices) => matching(&choices[0], repeats),
    };
    text.truncate(text.floor_char_boundary(LONGEST as usize));
    text
}

/// One character of a class, and a plain letter or digit if it has one.
fn character_in(class: &ClassUnicode) -> String {
    for plain in ['a', '1', 'A'] {
        if class
            .iter()
            .any(|range| (range.start()..=range.end()).contains(&plain))
        {
            return plain.to_string();
        }
    }
    match class.iter().next() {
        Some(range) => range.start().to_string(),
        None => String::new(),
    }
}
