//! Values that a variable's schema admits.

use capi_schema::Schema;
use capi_topology::json::{items, text};
use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::{Map, Value, json};

/// Of one schema, so that nesting cannot multiply them.
const MOST: usize = 64;
/// A schema may ask for any length, and no trial needs more.
const LONGEST: u64 = 256;
/// Patches parse these as what their name says. The first hint that the name or format holds counts.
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

/// The plainest comes first, and the one that sets most comes last. Empty if none was found.
pub(super) fn samples(name: &str, schema: &Value) -> Vec<Value> {
    let mut given: Vec<Value> = ["default", "example"].iter().filter_map(|key| schema.get(key)).cloned().collect();
    given.extend_from_slice(items(&schema["enum"]));
    let made = match text(&schema["type"]) {
        _ if schema.get("enum").is_some() => Vec::new(),
        "boolean" => vec![json!(false), json!(true)],
        "object" => objects(schema),
        "array" => lists(name, schema),
        // An author's value says more than an invented one.
        _ if given.iter().any(|value| value != "") => Vec::new(),
        _ => admitted(schema, scalars(name, schema)).into_iter().take(1).collect(),
    };
    let mut all = admitted(schema, [given, made].concat());
    if all.len() > MOST {
        all.drain(MOST - 1..all.len() - 1);
    }
    all
}

/// Without repeats, of which the first and the very last stay.
fn admitted(schema: &Value, values: Vec<Value>) -> Vec<Value> {
    let schema = Schema::for_variable(schema).ok();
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

fn objects(schema: &Value) -> Vec<Value> {
    let mut fields: Vec<(&str, Vec<Value>)> = Vec::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        fields.push((name, samples(name, field)));
    }
    fields.extend(schema.get("additionalProperties").map(|entry| ("example", samples("", entry))));
    let is_required = |name: &str| items(&schema["required"]).iter().any(|required| required == name);
    let with = |pick: &dyn Fn(&str, &[Value]) -> Option<Value>| -> Map<_, _> {
        fields.iter().filter_map(|(name, values)| Some((name.to_string(), pick(name, values)?))).collect()
    };
    let least = with(&|name, values| values.first().filter(|_| is_required(name)).cloned());
    let most = with(&|_, values| values.last().cloned());

    let mut all = vec![least];
    for (name, values) in &fields {
        let others = values.iter().take(MOST).map(Some).chain((!is_required(name)).then_some(None));
        all.extend(others.map(|value| {
            let mut varied = most.clone();
            match value {
                Some(value) => varied.insert(name.to_string(), value.clone()),
                None => varied.remove(*name),
            };
            varied
        }));
    }
    all.truncate(2 * MOST);
    all.into_iter().chain([most]).map(Value::Object).collect()
}

fn lists(name: &str, schema: &Value) -> Vec<Value> {
    let (entries, least) =
        (samples(name, &schema["items"]), schema["minItems"].as_u64().unwrap_or(0).clamp(1, LONGEST));
    let from = |first| entries.iter().cycle().skip(first).take(least as usize).cloned().collect();
    [json!([])].into_iter().chain((0..entries.len()).map(from)).collect()
}

fn scalars(name: &str, schema: &Value) -> Vec<Value> {
    if schema["type"] != "string" {
        let near = |bound: &str, step: i64| schema[bound].as_i64().map(|at| [at, at.saturating_add(step)]);
        let bounds = [near("minimum", 1), near("maximum", -1)].into_iter().flatten().flatten();
        return [1].into_iter().chain(bounds).map(Value::from).collect();
    }
    let purpose = format!("{} {}", text(&schema["format"]), name.to_lowercase());
    let hinted = HINTS.iter().filter(|(hint, _)| purpose.contains(hint)).map(|(_, value)| value.to_string());
    let length = schema["minLength"].as_u64().unwrap_or(1).min(LONGEST) as usize;
    let pattern = regex_syntax::parse(text(&schema["pattern"])).ok();
    let matching = pattern.iter().flat_map(|pattern| [1, length, 0].map(|repeats| matching(pattern, repeats)));
    let plain = ["example".to_owned(), "a".repeat(length)];
    hinted.chain(plain).chain(matching).chain(HINTS.map(|(_, value)| value.to_owned())).map(Value::from).collect()
}

/// A text that a pattern matches, with each open repetition taken so often.
fn matching(pattern: &Hir, repeats: usize) -> String {
    let mut text = match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => String::new(),
        HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).into_owned(),
        HirKind::Class(Class::Unicode(class)) => {
            let holds = |wanted: &char| class.iter().any(|range| (range.start()..=range.end()).contains(wanted));
            ['a', '1', 'A'].into_iter().find(holds).or(class.iter().next().map(|it| it.start())).into_iter().collect()
        }
        HirKind::Repetition(repetition) => {
            let times = repeats.clamp(repetition.min as usize, repetition.max.map_or(usize::MAX, |max| max as usize));
            matching(&repetition.sub, repeats).repeat(times.min(LONGEST as usize))
        }
        HirKind::Capture(group) => matching(&group.sub, repeats),
        HirKind::Concat(parts) => parts.iter().map(|part| matching(part, repeats)).collect(),
        HirKind::Alternation(choices) => matching(&choices[0], repeats),
    };
    text.truncate(text.floor_char_boundary(LONGEST as usize));
    text
}
