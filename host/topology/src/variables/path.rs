//! `valueFrom.variable`: a path such as `network.subnets[0].cidr`.

use serde_json::{Map, Value};

use crate::{Code, Diagnostic, diagnostic::suggestion, json::type_name};

/// The variable that a path starts from.
pub(crate) fn root(path: &str) -> &str {
    path.split(['.', '['])
        .find(|name| !name.is_empty())
        .unwrap_or_default()
}

pub(crate) fn look_up<'a>(
    variables: &'a Map<String, Value>,
    path: &str,
) -> Result<&'a Value, Diagnostic> {
    let fail =
        |cause: String| Code::PatchFailed.error(format!("variable {path:?} has no value: {cause}"));
    // This is `None` until the first segment has chosen a variable.
    let mut current: Option<&Value> = None;
    let mut start = 0;
    for text in path.split('.') {
        let Some(segment) = Segment::parse(text) else {
            return Err(fail(format!("{text:?} is not NAME or NAME[INDEX]")));
        };
        let walked = &path[..start + segment.name.len()];
        let field = match current {
            None => variables.get(segment.name),
            Some(parent) => child(parent, segment.name),
        };
        let Some(mut field) = field else {
            let error = fail(format!("{walked} is not set"));
            return Err(error.help(help(current, walked, segment.name)));
        };
        if let Some(index) = segment.index {
            let Some(items) = field.as_array() else {
                return Err(fail(format!(
                    "{walked} is {}, not a list",
                    type_name(field)
                )));
            };
            let Some(item) = items.get(index) else {
                return Err(fail(format!("{walked} has {} entries", items.len())));
            };
            field = item;
        }
        current = Some(field);
        start += text.len() + 1;
    }
    current.ok_or_else(|| fail("the path is empty".into()))
}

fn child<'a>(parent: &'a Value, name: &str) -> Option<&'a Value> {
    match parent {
        Value::Object(fields) => fields.get(name),
        // Go's JSON reader takes a number after a dot as an index, too.
        Value::Array(items) => items.get(name.parse::<usize>().ok()?),
        _ => None,
    }
}

/// The part of a path between two dots: `NAME` or `NAME[INDEX]`.
struct Segment<'a> {
    name: &'a str,
    index: Option<usize>,
}

impl<'a> Segment<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        if !text.contains(['[', ']']) {
            return Some(Self {
                name: text,
                index: None,
            });
        }
        let open = text.find('[')?;
        let close = text.find(']')?;
        // Go reads a signed number here, so `-0` is an index.
        let number: i64 = text.get(open + 1..close)?.parse().ok()?;
        Some(Self {
            name: &text[..open],
            index: Some(usize::try_from(number).ok()?),
        })
    }
}

/// Advice for a path whose start, `walked`, leads to nothing because `parent` lacks the field `name`.
fn help(parent: Option<&Value>, walked: &str, name: &str) -> Option<String> {
    match parent {
        None => Some("give the variable a default, or guard the patch with enabledIf".into()),
        Some(_) if walked.strip_prefix("builtin.") == Some(name) => {
            Some(format!("only the templates of a {name} have {walked}"))
        }
        Some(parent) => suggestion(name, parent.as_object()?.keys().map(String::as_str)),
    }
}
