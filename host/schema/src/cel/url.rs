//! URLs as Go reads them. `kube-cel` reads them as browsers do, dropping default ports and the like.

use std::collections::BTreeMap;

use capi_go::url::{self, is_request_uri};

use super::value::Key;
use super::{CostLimit, Fault, Val};
use crate::wording::quote;

/// The text of a valid URL, with its scheme in lower case. Two URLs are equal if their texts are.
#[derive(Debug, PartialEq)]
pub(crate) struct Url(String);

/// Evaluates a call, or returns `None` if this file has no such function for these arguments.
pub(super) fn apply<'a>(
    name: &str,
    args: &[Val<'a>],
    cost_limit: &mut CostLimit,
) -> Result<Option<Val<'a>>, Fault> {
    match (name, args) {
        ("isURL", [Val::Text(text)]) => Ok(Some(Val::Bool(is_request_uri(text)))),
        ("url", [Val::Text(text)]) => match url::Url::parse(text.as_bytes()) {
            Ok(parsed) if is_request_uri(text) => {
                let (scheme, rest) = text.split_at(parsed.scheme.len());
                Ok(Some(Val::Url(
                    Url(scheme.to_ascii_lowercase() + rest).into(),
                )))
            }
            _ => Err(Fault::Error(format!(
                "{} is not an absolute URL or path",
                quote(text)
            ))),
        },
        (_, [Val::Url(url)]) => {
            cost_limit.spend_bytes(url.len())?;
            Ok(url.part(name))
        }
        _ => Ok(None),
    }
}

impl Url {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    fn part<'a>(&self, getter: &str) -> Option<Val<'a>> {
        let url = url::Url::parse(self.0.as_bytes()).ok()?;
        Some(match getter {
            "getScheme" => text(&url.scheme),
            "getHost" => text(&url.host),
            "getHostname" => text(url.hostname()),
            "getPort" => text(url.port()),
            "getEscapedPath" => text(&url.escaped_path()),
            "getQuery" => parameters(&url),
            _ => return None,
        })
    }
}

fn text<'a>(bytes: &[u8]) -> Val<'a> {
    Val::text(&String::from_utf8_lossy(bytes))
}

fn parameters<'a>(url: &url::Url) -> Val<'a> {
    let mut values = BTreeMap::<_, Vec<_>>::new();
    for (name, value) in url.parameters() {
        values
            .entry(Key::Text(String::from_utf8_lossy(&name).into()))
            .or_default()
            .push(text(&value));
    }
    Val::Map(
        values
            .into_iter()
            .map(|(name, values)| (name, Val::list(values)))
            .collect::<BTreeMap<_, _>>()
            .into(),
    )
}
