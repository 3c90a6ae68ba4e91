//! `${VAR}` as clusterctl and Flux fill it in. Both use the Go package envsubst, which follows the shell only loosely.

mod operators;
mod syntax;

use std::collections::BTreeSet;

use self::syntax::Piece;
pub(crate) use self::syntax::{Reference, SyntaxError};

/// A text, split into what stays and the references to variables.
pub(crate) struct Template<'a>(Vec<Piece<'a>>);

#[derive(Debug, thiserror::Error)]
#[error("with its variables filled in, it is larger than the limit of {} MiB", capi_yaml::MAX_BYTES >> 20)]
pub(crate) struct TooLarge;

impl<'a> Template<'a> {
    pub(crate) fn parse(text: &'a str) -> Result<Self, SyntaxError> {
        syntax::parse(text).map(Self)
    }

    /// Without those that are inside another.
    pub(crate) fn references(&self) -> impl Iterator<Item = &Reference<'a>> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Text(_) => None,
            Piece::Reference(reference) => Some(reference),
        })
    }

    /// A reference for which `value_of` gives nothing stays as it is written.
    pub(crate) fn fill(
        &self,
        value_of: &mut dyn FnMut(&Reference<'_>) -> Option<String>,
    ) -> Result<String, TooLarge> {
        fill_all(&self.0, value_of).map(|parts| parts.concat())
    }
}

fn fill_all(
    pieces: &[Piece<'_>],
    value_of: &mut dyn FnMut(&Reference<'_>) -> Option<String>,
) -> Result<Vec<String>, TooLarge> {
    let mut parts = Vec::new();
    let mut bytes = 0;
    for piece in pieces {
        let part = match piece {
            Piece::Text(text) => text.clone(),
            Piece::Reference(reference) => match value_of(reference) {
                Some(value) => {
                    let arguments = fill_all(&reference.arguments, value_of)?;
                    operators::apply(reference.operator, &value, &arguments).ok_or(TooLarge)?
                }
                None => reference.written.to_owned(),
            },
        };
        bytes += part.len();
        if bytes > capi_yaml::MAX_BYTES {
            return Err(TooLarge);
        }
        parts.push(part);
    }
    Ok(parts)
}

/// The variables that a text seems to refer to, even if it is no valid template.
pub(crate) fn names_in(text: &str) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    for rest in text.split("${").skip(1) {
        names.insert(syntax::leading_name(rest.trim_start_matches('#')));
    }
    names
}
