//! Sprig's functions for paths and URLs. The `os` variants act as on Linux, where Cluster API runs.

use bstr::ByteSlice;
use capi_go::url::Url;

use super::Parameter::{Dict, Str};
use super::signature::{Call, Function, function};
use crate::error::{Fallible, excerpt};
use crate::value::Value;

pub(super) const FUNCTIONS: &[Function] = &[
    function(&["base", "osBase"], &[Str], |call| {
        call.new_text(base(call.str(0)))
    }),
    function(&["dir", "osDir"], &[Str], |call| {
        let (directory, _) = split_name(call.str(0));
        call.new_text(clean(directory))
    }),
    function(&["clean", "osClean"], &[Str], |call| {
        call.new_text(clean(call.str(0)))
    }),
    function(&["ext", "osExt"], &[Str], |call| {
        let (_, name) = split_name(call.str(0));
        call.new_text(&name[name.rfind_byte(b'.').unwrap_or(name.len())..])
    }),
    function(&["isAbs", "osIsAbs"], &[Str], |call| {
        Ok(Value::Bool(call.str(0).starts_with(b"/")))
    }),
    function(&["urlParse"], &[Str], parse_url),
    function(&["urlJoin"], &[Dict], join_url),
];

/// Splits after the last slash.
fn split_name(path: &[u8]) -> (&[u8], &[u8]) {
    path.split_at(path.rfind_byte(b'/').map_or(0, |slash| slash + 1))
}

fn base(path: &[u8]) -> &[u8] {
    path.rsplit_str("/")
        .find(|name| !name.is_empty())
        .unwrap_or(if path.is_empty() { b"." } else { b"/" })
}

fn clean(path: &[u8]) -> Vec<u8> {
    let is_absolute = path.starts_with(b"/");
    let mut names: Vec<&[u8]> = Vec::new();
    for name in path.split_str("/") {
        match name {
            b".." if names.last().is_some_and(|last| *last != b"..") => {
                names.pop();
            }
            b".." if is_absolute => {}
            b"" | b"." => {}
            _ => names.push(name),
        }
    }
    if is_absolute {
        [b"/", &names.join(&b'/')[..]].concat()
    } else if names.is_empty() {
        b".".to_vec()
    } else {
        names.join(&b'/')
    }
}

fn read_url(text: &[u8]) -> Fallible<Url> {
    Url::parse_strictly(text)
        .map_err(|why| format!("unable to parse url \"{}\": {why}", excerpt(text)))
}

fn parse_url(call: &Call) -> Fallible<Value> {
    let url = read_url(call.str(0))?;
    let parts: [(&str, &[u8]); 8] = [
        ("scheme", &url.scheme),
        ("opaque", &url.opaque),
        ("userinfo", url.userinfo.as_deref().unwrap_or_default()),
        ("host", &url.host),
        ("hostname", url.hostname()),
        ("path", &url.path),
        ("query", &url.query),
        ("fragment", &url.fragment),
    ];
    let entries = parts
        .iter()
        .map(|(key, part)| Ok((key.as_bytes().into(), call.new_text(part)?)));
    call.new_dict(entries.collect::<Fallible<Vec<_>>>()?)
}

fn join_url(call: &Call) -> Fallible<Value> {
    let part = |key: &str| match call.dict(0).get(key.as_bytes()) {
        None => Ok(Vec::new()),
        Some(Value::Text(text)) => {
            call.context.read(text.len())?;
            Ok(text.to_vec())
        }
        Some(other) => Err(format!(
            "\"{key}\" must be a string; got {}",
            other.type_name()
        )),
    };
    let written_userinfo = part("userinfo")?;
    let userinfo = if written_userinfo.is_empty() {
        None
    } else {
        // Sprig checks and normalises the user by parsing a made-up URL around it.
        read_url(&[b"proto://", &written_userinfo[..], b"@host"].concat())?.userinfo
    };
    let url = Url {
        scheme: part("scheme")?,
        opaque: part("opaque")?,
        userinfo,
        host: part("host")?,
        path: part("path")?,
        query: part("query")?,
        fragment: part("fragment")?,
        ..Url::default()
    };
    call.new_text(url.join())
}
