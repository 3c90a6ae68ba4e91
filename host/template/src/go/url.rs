//! URLs as Go's `net/url` splits and joins them, which is without normalising.

use std::net::Ipv6Addr;

use bstr::ByteSlice;

use crate::error::{Fallible, excerpt};

/// The punctuation that each part of a URL leaves unescaped, besides `-_.~`.
const PATH: &str = "$&+,/:;=@";
const USER: &str = "$&+,;=";
const HOST: &str = "!$&'()*+,;=:[]<>\"";
const FRAGMENT: &str = "$&+,/:;=?@!()*";

/// The host, path and fragment are decoded; the other parts are not.
#[derive(Default)]
pub(crate) struct Url {
    pub(crate) scheme: Vec<u8>,
    pub(crate) opaque: Vec<u8>,
    pub(crate) userinfo: Option<Vec<u8>>,
    pub(crate) host: Vec<u8>,
    pub(crate) path: Vec<u8>,
    pub(crate) query: Vec<u8>,
    pub(crate) fragment: Vec<u8>,
}

impl Url {
    pub(crate) fn parse(text: &[u8]) -> Fallible<Url> {
        Url::read(text).map_err(|why| format!("unable to parse url \"{}\": {why}", excerpt(text)))
    }

    fn read(text: &[u8]) -> Fallible<Url> {
        let (text, fragment) = text.split_once_str("#").unwrap_or((text, b""));
        if text.iter().any(u8::is_ascii_control) {
            return Err("invalid control character".into());
        }
        let (scheme, text) = text.split_once_str(":").filter(|(scheme, _)| is_scheme(scheme)).unwrap_or((b"", text));
        let (mut path, query) = text.split_once_str("?").unwrap_or((text, b""));
        let mut url = Url { scheme: scheme.to_ascii_lowercase(), query: query.into(), ..Url::default() };
        url.fragment = unescape(fragment)?;
        if !scheme.is_empty() && !path.starts_with(b"/") {
            url.opaque = path.into();
            return Ok(url);
        }
        if first_segment_has_colon(path) {
            return Err("first path segment in URL cannot contain colon".into());
        }
        if let Some(after) = path.strip_prefix(b"//").filter(|after| !scheme.is_empty() || !after.starts_with(b"/")) {
            let authority;
            (authority, path) = after.split_at(after.find_byte(b'/').unwrap_or(after.len()));
            let parts = authority.rsplit_once_str("@");
            url.userinfo = parts.map(|(userinfo, _)| normalize_userinfo(userinfo)).transpose()?;
            url.host = read_host(parts.map_or(authority, |(_, host)| host), &url.scheme)?;
        }
        url.path = unescape(path)?;
        Ok(url)
    }

    pub(crate) fn hostname(&self) -> &[u8] {
        let without_port = self.host.rsplit_once_str(":").filter(|(_, port)| is_port(port));
        let name = without_port.map_or(self.host.as_slice(), |(name, _)| name);
        name.strip_prefix(b"[").and_then(|inside| inside.strip_suffix(b"]")).unwrap_or(name)
    }

    pub(crate) fn join(&self) -> Vec<u8> {
        let mut text = if self.scheme.is_empty() { Vec::new() } else { [&self.scheme[..], b":"].concat() };
        text.extend(&self.opaque);
        if self.opaque.is_empty() {
            if !self.host.is_empty() || self.userinfo.is_some() || !(self.scheme.is_empty() || self.path.is_empty()) {
                text.extend(b"//");
                text.extend(self.userinfo.iter().flat_map(|userinfo| userinfo.iter().chain(b"@")));
                text.extend(escape(&self.host, HOST));
            }
            if !self.host.is_empty() && !self.path.is_empty() && !self.path.starts_with(b"/") {
                text.push(b'/');
            } else if text.is_empty() && first_segment_has_colon(&self.path) {
                text.extend(b"./");
            }
            text.extend(escape(&self.path, if self.path == b"*" { "*" } else { PATH }));
        }
        for (mark, part) in [(b'?', &self.query), (b'#', &escape(&self.fragment, FRAGMENT))] {
            if !part.is_empty() {
                text.push(mark);
                text.extend(part);
            }
        }
        text
    }
}

fn is_scheme(text: &[u8]) -> bool {
    text.first().is_some_and(u8::is_ascii_alphabetic)
        && text.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte))
}

fn is_port(text: &[u8]) -> bool {
    text.iter().all(u8::is_ascii_digit)
}

fn first_segment_has_colon(path: &[u8]) -> bool {
    path.iter().take_while(|byte| **byte != b'/').any(|byte| *byte == b':')
}

fn normalize_userinfo(text: &[u8]) -> Fallible<Vec<u8>> {
    if !text.iter().all(|byte| is_kept(*byte, ":!$&'()*+,;=%@")) {
        return Err("invalid userinfo".into());
    }
    let parts = text.splitn_str(2, ":").map(|part| Ok(escape(&unescape(part)?, USER)));
    Ok(parts.collect::<Fallible<Vec<_>>>()?.join(&b':'))
}

fn read_host(text: &[u8], scheme: &[u8]) -> Fallible<Vec<u8>> {
    let invalid = || format!("invalid host or port \"{}\"", excerpt(text));
    let host = unescape(text)?;
    let zone = text.find("%25").filter(|_| text.starts_with(b"[")).unwrap_or(text.len());
    // ASCII may be escaped only in the zone of an IPv6 address.
    let is_allowed = |at: usize| match (text[at], decode_escape(&text[at..])) {
        (_, Some(b'%')) => true,
        (_, Some(byte)) if at > zone => byte == b' ' || is_kept(byte, HOST),
        (_, Some(byte)) => !byte.is_ascii(),
        (byte, None) => !byte.is_ascii() || is_kept(byte, HOST),
    };
    let is_well_formed = match text.rfind_byte(b'[') {
        Some(0) => text[1..].rsplit_once_str("]").is_some_and(|(address, port)| {
            let (address, zone) = address.split_once_str("%25").unwrap_or((address, b"absent"));
            let is_address = address.to_str().is_ok_and(|address| address.parse::<Ipv6Addr>().is_ok());
            is_address && !zone.is_empty() && (port.is_empty() || port.strip_prefix(b":").is_some_and(is_port))
        }),
        Some(_) => false,
        None if matches!(scheme, b"http" | b"https") => text.split_once_str(":").is_none_or(|(_, port)| is_port(port)),
        None => text.rsplit_once_str(":").is_none_or(|(_, port)| is_port(port)),
    };
    if is_well_formed && (0..text.len()).all(is_allowed) { Ok(host) } else { Err(invalid()) }
}

fn is_kept(byte: u8, punctuation: &str) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) || punctuation.as_bytes().contains(&byte)
}

fn escape(text: &[u8], punctuation: &str) -> Vec<u8> {
    let mut escaped = Vec::with_capacity(text.len());
    for byte in text {
        if is_kept(*byte, punctuation) { escaped.push(*byte) } else { escaped.extend(format!("%{byte:02X}").bytes()) }
    }
    escaped
}

pub(crate) fn escape_query(text: &[u8]) -> Vec<u8> {
    escape(text, " ").replace(" ", "+")
}

fn decode_escape(text: &[u8]) -> Option<u8> {
    hex::decode(text.strip_prefix(b"%")?.get(..2)?).ok()?.pop()
}

fn unescape(mut text: &[u8]) -> Fallible<Vec<u8>> {
    let mut bytes = Vec::with_capacity(text.len());
    while let Some(at) = text.find_byte(b'%') {
        bytes.extend(&text[..at]);
        bytes.push(decode_escape(&text[at..]).ok_or("invalid URL escape")?);
        text = &text[at + 3..];
    }
    bytes.extend(text);
    Ok(bytes)
}
