//! A rule's `fieldPath`, such as `.labels['app.kubernetes.io/name']`.

use crate::node::Node;
use crate::violation::Path;
use crate::wording::{quote, suggestion};

/// The JSON pointer, relative to `node`, of the field that `path` names.
pub(super) fn pointer(path: &str, mut node: &Node) -> Result<String, String> {
    let (mut pointer, mut rest) = (String::new(), path);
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

fn first_step(path: &str) -> Option<(String, &str)> {
    if let Some(rest) = path.strip_prefix('.') {
        let (name, after) = rest.split_at(rest.find(['.', '[', ']']).unwrap_or(rest.len()));
        return (!name.is_empty()).then(|| (name.to_owned(), after));
    }
    let mut characters = path.strip_prefix("['")?.chars();
    let mut name = String::new();
    loop {
        name.push(match characters.next()? {
            '\'' => return Some((name, characters.as_str().strip_prefix(']')?)),
            '\\' => match characters.next()? {
                quoted @ ('\'' | '\\') => quoted,
                // These stand for the consecutive codes from BEL to CR.
                control => char::from(7 + "abtnvfr".find(control)? as u8),
            },
            plain => plain,
        });
    }
}
