//! A rule's `fieldPath`, such as `.labels['app.kubernetes.io/name']`.

use capi_go::strconv::CONTROL_ESCAPES;

use crate::node::Node;
use crate::violation::Path;
use crate::wording::{quote, suggestion};

/// The JSON pointer, relative to `node`, of the field that `path` names.
pub(super) fn pointer(path: &str, mut node: &Node) -> Result<String, String> {
    let mut pointer = String::new();
    let mut rest = path;
    while !rest.is_empty() {
        let (name, after) =
            first_step(rest).ok_or("must be a series of .name and ['name'] steps")?;
        node = node.field(&name).ok_or_else(|| {
            let hint = suggestion(&name, node.properties.keys().map(String::as_str));
            format!("the schema has no field {}{hint}", quote(&name))
        })?;
        pointer += &Path::Root.key(&name).to_string();
        rest = after;
    }
    Ok(pointer)
}

/// The name in the first step of `path`, and the steps after it.
fn first_step(path: &str) -> Option<(String, &str)> {
    if let Some(rest) = path.strip_prefix('.') {
        let (name, after) = rest.split_at(rest.find(['.', '[', ']']).unwrap_or(rest.len()));
        if name.is_empty() {
            return None;
        }
        return Some((name.to_owned(), after));
    }
    let mut characters = path.strip_prefix("['")?.chars();
    let mut name = String::new();
    loop {
        match characters.next()? {
            '\'' => return Some((name, characters.as_str().strip_prefix(']')?)),
            '\\' => name.push(unescape(characters.next()?)?),
            plain => name.push(plain),
        }
    }
}

fn unescape(letter: char) -> Option<char> {
    if matches!(letter, '\'' | '\\') {
        return Some(letter);
    }
    let (_, control) = CONTROL_ESCAPES.iter().find(|(known, _)| *known == letter)?;
    Some(*control)
}
