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
    let mut current: Option<&Value> = None;
    let mut end = 0;
    for segment in path.split('.') {
        let (name, index) = split_index(segment)
            .ok_or_else(|| fail(format!("{segment:?} is not NAME or NAME[INDEX]")))?;
        let walked = &path[..end + name.len()];
        let field = match current {
            None => variables.get(name),
            Some(Value::Object(fields)) => fields.get(name),
            // Go's JSON reader takes a number after a dot as an index, too.
            Some(Value::Array(items)) => {
                name.parse().ok().and_then(|index: usize| items.get(index))
            }
            Some(_) => None,
        };
        let mut field = field.ok_or_else(|| {
            fail(format!("{walked} is not set")).help(help(current, walked, name))
        })?;
        if let Some(index) = index {
            let items = field
                .as_array()
                .ok_or_else(|| fail(format!("{walked} is {}, not a list", type_name(field))))?;
            field = items
                .get(index)
                .ok_or_else(|| fail(format!("{walked} has {} entries", items.len())))?;
        }
        current = Some(field);
        end += segment.len() + 1;
    }
    current.ok_or_else(|| fail("the path is empty".into()))
}

fn split_index(segment: &str) -> Option<(&str, Option<usize>)> {
    match (segment.find('['), segment.find(']')) {
        (None, None) => Some((segment, None)),
        (Some(open), Some(close)) => {
            let index: i64 = segment.get(open + 1..close)?.parse().ok()?;
            Some((&segment[..open], Some(index.try_into().ok()?)))
        }
        _ => None,
    }
}

fn help(parent: Option<&Value>, walked: &str, name: &str) -> Option<String> {
    match parent {
        None => Some("give the variable a default, or guard the patch with enabledIf".into()),
        Some(_) if walked.strip_prefix("builtin.") == Some(name) => {
            Some(format!("only the templates of a {name} have {walked}"))
        }
        Some(parent) => suggestion(name, parent.as_object()?.keys().map(String::as_str)),
    }
}
