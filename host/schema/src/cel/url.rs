//! URLs as Go reads them. `kube-cel` reads them as browsers do, dropping default ports and the like.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::value::Key;
use super::{Budget, Fault, Val};
use crate::formats::{is_request_uri, split_scheme};
use crate::wording::quote;

const UNSAFE_IN_A_PATH: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');

#[derive(Debug, PartialEq)]
pub(crate) struct Url {
    scheme: String,
    /// Everything after the scheme.
    rest: String,
}

/// The result, or nothing if the call is not one of these.
pub(super) fn apply<'a>(name: &str, args: &[Val<'a>], budget: &mut Budget) -> Result<Option<Val<'a>>, Fault> {
    match (name, args) {
        ("isURL", [Val::Text(text)]) => Ok(Some(Val::Bool(is_request_uri(text)))),
        ("url", [Val::Text(text)]) if is_request_uri(text) => {
            let (scheme, rest) = split_scheme(text).unwrap_or(("", text));
            Ok(Some(Val::Url(Url { scheme: scheme.to_ascii_lowercase(), rest: rest.to_owned() }.into())))
        }
        ("url", [Val::Text(text)]) => Err(Fault::Error(format!("{} is not an absolute URL or path", quote(text)))),
        (_, [Val::Url(url)]) => budget.spend_bytes(url.len()).map(|()| url.part(name)),
        _ => Ok(None),
    }
}

impl Url {
    pub(super) fn len(&self) -> usize {
        self.scheme.len() + self.rest.len()
    }

    fn part<'a>(&self, getter: &str) -> Option<Val<'a>> {
        let rest = self.rest.split('#').next().unwrap_or_default();
        let (target, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = match target.strip_prefix("//") {
            Some(located) => located.split_at(located.find('/').unwrap_or(located.len())),
            None => ("", if target.starts_with('/') { target } else { "" }),
        };
        let host = authority.rsplit('@').next().unwrap_or_default();
        let (hostname, port) = host.rsplit_once(':').filter(|_| !host.ends_with(']')).unwrap_or((host, ""));
        Some(match getter {
            "getScheme" => Val::text(&self.scheme),
            "getHost" => Val::text(&decode(host)),
            "getHostname" => Val::text(&decode(hostname.trim_matches(['[', ']']))),
            "getPort" => Val::text(port),
            "getEscapedPath" => Val::text(&utf8_percent_encode(path, UNSAFE_IN_A_PATH).to_string()),
            "getQuery" => parameters(query),
            _ => return None,
        })
    }
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn parameters<'a>(query: &str) -> Val<'a> {
    let mut values = BTreeMap::<_, Vec<_>>::new();
    for pair in query.replace('+', " ").split('&').filter(|pair| !pair.is_empty() && !pair.contains(';')) {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        values.entry(Key::Text(decode(name).into())).or_default().push(Val::text(&decode(value)));
    }
    Val::Map(values.into_iter().map(|(name, values)| (name, Val::list(values))).collect::<BTreeMap<_, _>>().into())
}
