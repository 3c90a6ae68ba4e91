//! Static types, and the types and sizes that a schema gives its values.

use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;

use crate::formats::Format;
use crate::node::{JsonType, Node, Resource};

/// Kubernetes assumes that a value without limits fills a whole request.
pub(crate) const MAX_REQUEST_BYTES: u64 = 3 * 1024 * 1024;

#[derive(Clone, Debug)]
pub(crate) enum Type<'a> {
    Dyn,
    /// A type without parameters, such as `int` or `Quantity`.
    Named(&'static str),
    /// `list`, `map` or `optional`, with its parameters.
    Generic(&'static str, Vec<Type<'a>>),
    Object(&'a Node),
    /// A type variable in a signature, or the item type of an empty literal.
    Variable(char),
}

impl<'a> Type<'a> {
    pub(crate) const BOOL: Self = Self::Named("bool");
    pub(crate) const INT: Self = Self::Named("int");
    pub(crate) const STRING: Self = Self::Named("string");
    pub(super) const UNDECIDED: Self = Self::Variable('_');

    pub(super) fn list(item: Self) -> Self {
        Self::Generic("list", vec![item])
    }

    pub(super) fn map(key: Self, value: Self) -> Self {
        Self::Generic("map", vec![key, value])
    }

    pub(super) fn optional(value: Self) -> Self {
        Self::Generic("optional", vec![value])
    }

    /// The type of the values of `node`, or `None` if rules cannot see them, because they or their items have no type.
    pub(crate) fn of(node: &'a Node) -> Option<Self> {
        if node.int_or_string {
            return Some(Self::Dyn);
        }
        Some(match node.json_type? {
            JsonType::Array => Self::list(Self::of(node.items.as_ref()?)?),
            JsonType::Object => match node.values() {
                Some(values) => Self::map(Self::STRING, Self::of(values)?),
                None => Self::Object(node),
            },
            JsonType::Boolean => Self::BOOL,
            JsonType::Integer => Self::INT,
            JsonType::Number => Self::Named("double"),
            JsonType::String => Self::Named(match node.format.and_then(Format::exact_name) {
                Some("byte") => "bytes",
                Some("date" | "date-time") => "timestamp",
                Some("duration") => "duration",
                _ => "string",
            }),
        })
    }

    pub(crate) fn is(&self, name: &str) -> bool {
        matches!(self, Self::Named(own) | Self::Generic(own, _) if *own == name)
    }

    /// Whether the type is only known at run time, so that the checker must let anything pass.
    pub(super) fn is_unknown(&self) -> bool {
        matches!(self, Self::Dyn | Self::Variable(_))
    }

    /// The parameters if this is the generic type `name`, and otherwise none.
    pub(super) fn parameters(&self, name: &str) -> &[Self] {
        match self {
            Self::Generic(own, parameters) if *own == name => parameters,
            _ => &[],
        }
    }

    /// The type that covers both, if they are compatible.
    pub(super) fn join(&self, other: &Self) -> Option<Self> {
        let takes_null = |other: &Self| {
            matches!(other, Self::Object(_))
                || matches!(other, Self::Named(name) if name.starts_with(char::is_uppercase))
                || ["duration", "optional", "timestamp"]
                    .iter()
                    .any(|name| other.is(name))
        };
        match (self, other) {
            (Self::Variable(_), known) | (known, Self::Variable(_)) => Some(known.clone()),
            (Self::Dyn, _) | (_, Self::Dyn) => Some(Self::Dyn),
            (Self::Named("null"), other) | (other, Self::Named("null")) if takes_null(other) => {
                Some(other.clone())
            }
            (Self::Named(a), Self::Named(b)) if a == b => Some(self.clone()),
            (Self::Object(a), Self::Object(b)) if std::ptr::eq(*a, *b) => Some(self.clone()),
            (Self::Generic(a, mine), Self::Generic(b, theirs)) if a == b => Some(Self::Generic(
                a,
                mine.iter()
                    .zip(theirs)
                    .map(|(a, b)| a.join(b))
                    .collect::<Option<_>>()?,
            )),
            _ => None,
        }
    }

    /// How many names it takes to write the type.
    pub(super) fn complexity(&self) -> usize {
        match self {
            Self::Generic(_, parameters) => {
                1 + parameters.iter().map(Self::complexity).sum::<usize>()
            }
            _ => 1,
        }
    }
}

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dyn | Self::Variable(_) => f.write_str("dyn"),
            Self::Named(name) => f.write_str(name),
            Self::Object(_) => f.write_str("object"),
            Self::Generic(name, parameters) => {
                let parameters: Vec<_> = parameters.iter().map(Self::to_string).collect();
                write!(f, "{name}<{}>", parameters.join(", "))
            }
        }
    }
}

/// The type that an identifier such as `int` stands for.
pub(super) fn type_constant(name: &str) -> Option<&'static str> {
    const NAMES: &str = "bool bytes double int list map null_type optional_type string type uint \
                         google.protobuf.Duration google.protobuf.Timestamp net.CIDR net.IP";
    NAMES.split(' ').find(|known| *known == name)
}

/// An object's field. Rules see the apiVersion, kind and name of any whole resource.
pub(super) fn declared_field<'a>(node: &'a Node, name: &str) -> Option<&'a Node> {
    fn string() -> Node {
        Node {
            json_type: Some(JsonType::String),
            ..Node::default()
        }
    }
    static STRING: LazyLock<Node> = LazyLock::new(string);
    static METADATA: LazyLock<Node> = LazyLock::new(|| Node {
        json_type: Some(JsonType::Object),
        properties: ["generateName", "name"]
            .map(|name| (name.to_owned(), Box::new(string())))
            .into(),
        ..Node::default()
    });
    match name {
        "apiVersion" | "kind" if node.resource != Resource::No => Some(&STRING),
        "metadata" if node.resource != Resource::No => Some(&METADATA),
        _ => node.properties.get(name).map(Box::as_ref),
    }
}

const ESCAPES: [(&str, &str); 4] = [
    ("underscores", "__"),
    ("dot", "."),
    ("dash", "-"),
    ("slash", "/"),
];
pub(super) const KEYWORDS: &str = "as break const continue else false for function if import in let loop namespace null package return true var void while";

/// How a rule spells a field's name.
pub(super) fn escape(name: &str) -> String {
    let mut escaped = name.to_owned();
    for (word, symbol) in ESCAPES {
        escaped = escaped.replace(symbol, &format!("__{word}__"));
    }
    escaped
}

/// The field that a rule means by `name`.
pub(super) fn unescape(name: &str) -> Cow<'_, str> {
    let bare = name
        .strip_prefix("__")
        .and_then(|rest| rest.strip_suffix("__"));
    if let Some(keyword) = bare.filter(|bare| KEYWORDS.split(' ').any(|keyword| keyword == *bare)) {
        return keyword.into();
    }
    let mut field = String::new();
    let mut rest = name;
    while let Some((before, after)) = rest.split_once("__") {
        let escape = ESCAPES.iter().find_map(|(word, symbol)| {
            Some((*symbol, after.strip_prefix(word)?.strip_prefix("__")?))
        });
        // Where no escape starts, the first underscore is a plain one, and the second may still start an escape.
        let (symbol, after) = escape.unwrap_or(("_", &rest[before.len() + 1..]));
        field.extend([before, symbol]);
        rest = after;
    }
    if field.is_empty() {
        name.into()
    } else {
        (field + rest).into()
    }
}

/// The fewest bytes of JSON in a valid value.
pub(crate) fn min_json_size(node: &Node) -> u64 {
    match Type::of(node) {
        Some(Type::Named("bool")) => 4,
        Some(Type::Named("duration")) => 3,
        Some(Type::Named("timestamp"))
            if node.format.and_then(Format::exact_name) == Some("date") =>
        {
            12
        }
        Some(Type::Named("timestamp")) => 21,
        Some(Type::Named("int" | "double") | Type::Dyn) => 1,
        Some(Type::Object(_)) => {
            let mut size = "{}".len() as u64;
            for (name, field) in &node.properties {
                if node.required.contains(name)
                    && field.default.is_none()
                    && Type::of(field).is_some()
                {
                    // A field also takes two quotes, a colon and a comma.
                    size += name.len() as u64 + min_json_size(field) + 4;
                }
            }
            size
        }
        _ => 2,
    }
}

/// The most bytes in a string, or items in a list or map. Kubernetes counts other values as 0.
pub(super) fn max_size(node: &Node) -> u64 {
    // Two bytes of the request go to the quotes or brackets around the value.
    const MAX_CONTENT_BYTES: u64 = MAX_REQUEST_BYTES - 2;
    let stated = |max: Option<i64>| max.map(|max| max.max(0).unsigned_abs());
    let longest_member = || {
        node.enum_values
            .iter()
            .map(|member| member.as_str().map_or(0, str::len) as u64)
            .max()
    };
    match (Type::of(node), &node.items, node.values()) {
        (Some(Type::Generic("list", _)), Some(items), _) => {
            stated(node.item_count.max).unwrap_or(MAX_CONTENT_BYTES / (min_json_size(items) + 1))
        }
        (Some(Type::Generic(..)), _, Some(values)) => stated(node.property_count.max)
            .unwrap_or(MAX_CONTENT_BYTES / (min_json_size(values) + 6)),
        (Some(Type::Named("bytes")), ..) => stated(node.length.max).unwrap_or(MAX_CONTENT_BYTES),
        (Some(Type::Named("duration" | "timestamp")), ..) => 32,
        (Some(found @ (Type::Named("string") | Type::Dyn)), ..) => match stated(node.length.max) {
            // A character takes up to four bytes.
            Some(characters) => characters.saturating_mul(4),
            None if found.is("string") => longest_member().unwrap_or(MAX_CONTENT_BYTES),
            None => MAX_CONTENT_BYTES,
        },
        _ => 0,
    }
}
