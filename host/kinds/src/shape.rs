//! The notation of the files in `shapes/`, and its meaning as an OpenAPI schema.
//!
//! | Written | Means |
//! |---|---|
//! | a map | An object with these fields. `name!` is required; `(nonEmpty): true` demands at least one field |
//! | `(either): a b` | In a map: exactly one of these two fields must be set |
//! | `name since 1.15`, `name before 1.15` | In a map: a key that only those releases have |
//! | `[1..32 by name, ITEM]` | A list of 1 to 32 items, each with a different `name` |
//! | `map ITEM` | An object with any keys |
//! | `string 1..63 label` | A string of 1 to 63 characters that matches a named pattern |
//! | `text 1..256` | A string of free text, in which `${VAR}` is not a leftover placeholder |
//! | `int32 0..`, `int64` | An integer, with its bounds |
//! | `one of A =B` | One of these words, `B` by default |
//! | `schema`, `schemaList`, `schemaMap` | Variable schemas, which the CRD leaves to Cluster API's webhook |
//! | `boolean`, `intOrString`, `timestamp`, `duration`, `any` | What they say |
//!
//! The files are part of the program, so a mistake in them causes a panic, which the tests would show.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::Release;

const LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const QUALIFIED: &str = "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]";
const RESERVED_CONDITIONS: [&str; 5] = [
    "Ready",
    "Available",
    "HealthCheckSucceeded",
    "OwnerRemediated",
    "ExternallyRemediated",
];

pub(crate) struct Shape {
    pub(crate) form: Form,
    /// The OpenAPI keywords of this node alone.
    keywords: Value,
}

pub(crate) enum Form {
    Object(BTreeMap<String, Shape>),
    List(Box<Shape>),
    Map(Box<Shape>),
    Scalar,
    Text,
    Duration,
    Int32,
    Any,
    Schema,
    SchemaList,
    SchemaMap,
}

impl Shape {
    pub(crate) fn parse(notation: &Value) -> Self {
        match notation {
            Value::Object(fields) => Self::object(fields),
            Value::Array(parts) => Self::list(&words(&parts[0]), &parts[1]),
            _ => Self::leaf(&words(notation)),
        }
    }

    pub(crate) fn to_openapi(&self) -> Value {
        self.openapi(&Value::clone)
    }

    /// The schema without its constraints: all that decoding into a Go struct checks.
    pub(crate) fn to_openapi_types(&self) -> Value {
        self.openapi(&|keywords| {
            let mut keywords = keywords.as_object().cloned().unwrap_or_default();
            keywords.retain(|name, _| {
                matches!(
                    name.as_str(),
                    "type" | "x-kubernetes-preserve-unknown-fields"
                )
            });
            keywords.into()
        })
    }

    fn openapi(&self, select: &dyn Fn(&Value) -> Value) -> Value {
        let mut schema = select(&self.keywords);
        match &self.form {
            Form::Object(fields) => {
                schema["properties"] = fields
                    .iter()
                    .map(|(name, field)| (name, field.openapi(select)))
                    .collect();
            }
            Form::List(item) => schema["items"] = item.openapi(select),
            Form::Map(item) => schema["additionalProperties"] = item.openapi(select),
            _ => {}
        }
        schema
    }

    fn object(notation: &Map<String, Value>) -> Self {
        let mut keywords = json!({"type": "object"});
        let mut fields = BTreeMap::new();
        for (name, field) in notation {
            if name == "(nonEmpty)" {
                keywords["minProperties"] = 1.into();
            } else if name == "(either)" {
                keywords["x-kubernetes-validations"] = either(&words(field));
            } else {
                fields.insert(name.trim_end_matches('!').to_owned(), Self::parse(field));
            }
        }
        let required: Vec<_> = notation
            .keys()
            .filter_map(|name| name.strip_suffix('!'))
            .collect();
        if !required.is_empty() {
            keywords["required"] = required.into();
        }
        Self {
            form: Form::Object(fields),
            keywords,
        }
    }

    fn list(words: &[&str], item: &Value) -> Self {
        let mut keywords = json!({"type": "array"});
        set_bounds(&mut keywords, words[0], "minItems", "maxItems");
        if let [_, "by", keys @ ..] = words {
            keywords["x-kubernetes-list-type"] = "map".into();
            keywords["x-kubernetes-list-map-keys"] = keys.into();
        }
        Self {
            form: Form::List(Self::parse(item).into()),
            keywords,
        }
    }

    fn leaf(words: &[&str]) -> Self {
        let shape = |form, keywords| Self { form, keywords };
        let unchecked = |form| shape(form, json!({"x-kubernetes-preserve-unknown-fields": true}));
        match words {
            ["map", item @ ..] => {
                let form = Form::Map(Self::leaf(item).into());
                shape(form, json!({"type": "object"}))
            }
            ["string", constraints @ ..] => shape(Form::Scalar, string(constraints)),
            ["text", constraints @ ..] => shape(Form::Text, string(constraints)),
            ["duration"] => shape(Form::Duration, string(&[])),
            ["timestamp"] => shape(
                Form::Scalar,
                json!({"type": "string", "format": "date-time"}),
            ),
            ["one", "of", choices @ ..] => shape(Form::Scalar, choice(choices)),
            ["int32", ranges @ ..] => shape(Form::Int32, integer("int32", ranges)),
            ["int64", ranges @ ..] => shape(Form::Scalar, integer("int64", ranges)),
            ["boolean"] => shape(Form::Scalar, json!({"type": "boolean"})),
            ["intOrString"] => shape(Form::Int32, json!({"x-kubernetes-int-or-string": true})),
            ["any"] => unchecked(Form::Any),
            ["schema"] => unchecked(Form::Schema),
            ["schemaList"] => unchecked(Form::SchemaList),
            ["schemaMap"] => unchecked(Form::SchemaMap),
            _ => panic!("{words:?} is not a shape"),
        }
    }
}

/// The notation with only the keys that a release has, and without their conditions.
pub(crate) fn for_release(notation: &Value, release: Release) -> Value {
    let Value::Object(fields) = notation else {
        return match notation {
            Value::Array(parts) => parts.iter().map(|it| for_release(it, release)).collect(),
            _ => notation.clone(),
        };
    };
    let parse = |text: &str| {
        text.parse::<Release>()
            .expect("a condition names a release")
    };
    let mut kept = Map::new();
    for (key, field) in fields {
        let name = match Vec::from_iter(key.split(' '))[..] {
            [name] => name,
            [name, "since", first] if release >= parse(first) => name,
            [name, "before", first] if release < parse(first) => name,
            _ => continue,
        };
        kept.insert(name.to_owned(), for_release(field, release));
    }
    kept.into()
}

fn either(names: &[&str]) -> Value {
    let [first, second] = names else {
        panic!("{names:?} are not two fields");
    };
    json!([{
        "rule": format!("has(self.{first}) != has(self.{second})"),
        "message": format!("must have either {first} or {second}, and not both"),
    }])
}

fn words(notation: &Value) -> Vec<&str> {
    notation
        .as_str()
        .expect("a shape is a map, a list or words")
        .split(' ')
        .collect()
}

fn set_bounds(keywords: &mut Value, range: &str, min_keyword: &str, max_keyword: &str) {
    let (low, high) = range
        .split_once("..")
        .expect("bounds are written LOW..HIGH");
    for (keyword, limit) in [(min_keyword, low), (max_keyword, high)] {
        if !limit.is_empty() {
            keywords[keyword] = limit.parse::<u32>().expect("a bound is a number").into();
        }
    }
}

fn integer(format: &str, ranges: &[&str]) -> Value {
    let mut keywords = json!({"type": "integer", "format": format});
    for range in ranges {
        set_bounds(&mut keywords, range, "minimum", "maximum");
    }
    keywords
}

fn string(constraints: &[&str]) -> Value {
    let mut keywords = json!({"type": "string"});
    for &constraint in constraints {
        match constraint {
            "unreserved" => {
                keywords["x-kubernetes-validations"] = json!([{
                    "rule": format!("!(self in ['{}'])", RESERVED_CONDITIONS.join("','")),
                    "message": format!("cannot be a reserved condition: {}", RESERVED_CONDITIONS.join(", ")),
                }]);
            }
            range if range.contains("..") => {
                set_bounds(&mut keywords, range, "minLength", "maxLength")
            }
            name => keywords["pattern"] = pattern(name).into(),
        }
    }
    keywords
}

fn pattern(name: &str) -> String {
    let subdomain = format!(r"{LABEL}(\.{LABEL})*");
    match name {
        "label" => format!("^{LABEL}$"),
        "subdomain" => format!("^{subdomain}$"),
        "apiVersion" => format!("^{subdomain}/[a-z]([-a-z0-9]*[a-z0-9])?$"),
        "kind" => "^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$".into(),
        "conditionType" => format!("^({subdomain}/)?({QUALIFIED})$"),
        "qualifiedName" => format!("^({subdomain}/)?{QUALIFIED}$"),
        "labelValue" => format!("^({QUALIFIED})?$"),
        "range" => r"^\[[0-9]+-[0-9]+\]$".into(),
        _ => panic!("{name} is not a pattern"),
    }
}

fn choice(choices: &[&str]) -> Value {
    let words: Vec<_> = choices
        .iter()
        .map(|word| word.trim_start_matches('='))
        .collect();
    let mut keywords = json!({"type": "string", "enum": words});
    if let Some(default) = choices.iter().find_map(|word| word.strip_prefix('=')) {
        keywords["default"] = default.into();
    }
    keywords
}
