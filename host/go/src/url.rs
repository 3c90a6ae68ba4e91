//! URLs as Go's `net/url` splits and joins them, which is without normalising.

use std::net::Ipv6Addr;

use bstr::ByteSlice;

/// The error says what is wrong, without quoting the URL.
type Fallible<T> = Result<T, &'static str>;

/// The punctuation that each part of a URL leaves unescaped, besides `-_.~`.
const PATH: &str = "$&+,/:;=@";
const WRITTEN_PATH: &str = "$&+,/:;=@!'()*[]%";
const USER: &str = "$&+,;=";
const HOST: &str = "!$&'()*+,;=:[]<>\"";
const FRAGMENT: &str = "$&+,/:;=?@!()*";

const BAD_HOST: &str = "invalid host or port";

/// The host, path and fragment are decoded; the other parts are not.
#[derive(Default)]
pub struct Url {
    pub scheme: Vec<u8>,
    pub opaque: Vec<u8>,
    pub userinfo: Option<Vec<u8>>,
    pub host: Vec<u8>,
    pub path: Vec<u8>,
    /// The path as it was written, if it was parsed.
    pub raw_path: Vec<u8>,
    pub query: Vec<u8>,
    pub fragment: Vec<u8>,
}

impl Url {
    pub fn parse(text: &[u8]) -> Fallible<Url> {
        let (text, fragment) = text.split_once_str("#").unwrap_or((text, b""));
        Ok(Url {
            fragment: unescape(fragment)?,
            ..Url::without_fragment(text)?
        })
    }

    /// With the rule that Go 1.26 added: a web host has one colon outside brackets.
    pub fn parse_strictly(text: &[u8]) -> Fallible<Url> {
        let url = Url::parse(text)?;
        let is_web = matches!(&url.scheme[..], b"http" | b"https");
        if is_web && !url.host.starts_with(b"[") && url.hostname().contains(&b':') {
            Err(BAD_HOST)
        } else {
            Ok(url)
        }
    }

    fn without_fragment(text: &[u8]) -> Fallible<Url> {
        if text.iter().any(u8::is_ascii_control) {
            return Err("invalid control character");
        }
        let (scheme, text) = text
            .split_once_str(":")
            .filter(|(scheme, _)| is_scheme(scheme))
            .unwrap_or((b"", text));
        let (mut path, query) = text.split_once_str("?").unwrap_or((text, b""));
        let mut url = Url {
            scheme: scheme.to_ascii_lowercase(),
            query: query.into(),
            ..Url::default()
        };
        if !scheme.is_empty() && !path.starts_with(b"/") {
            url.opaque = path.into();
            return Ok(url);
        }
        if first_segment_has_colon(path) {
            return Err("first path segment in URL cannot contain colon");
        }
        // Without a scheme, three slashes start a path and not an empty host.
        if let Some(after) = path.strip_prefix(b"//")
            && (!scheme.is_empty() || !after.starts_with(b"/"))
        {
            let path_start = after.find_byte(b'/').unwrap_or(after.len());
            url.read_authority(&after[..path_start])?;
            path = &after[path_start..];
        }
        url.path = unescape(path)?;
        url.raw_path = path.into();
        Ok(url)
    }

    fn read_authority(&mut self, authority: &[u8]) -> Fallible<()> {
        let mut host = authority;
        if let Some((userinfo, after)) = authority.rsplit_once_str("@") {
            self.userinfo = Some(normalize_userinfo(userinfo)?);
            host = after;
        }
        self.host = read_host(host)?;
        Ok(())
    }

    pub fn hostname(&self) -> &[u8] {
        let (name, _) = self.split_port();
        name.strip_prefix(b"[")
            .and_then(|inside| inside.strip_suffix(b"]"))
            .unwrap_or(name)
    }

    pub fn port(&self) -> &[u8] {
        let (_, port) = self.split_port();
        port
    }

    fn split_port(&self) -> (&[u8], &[u8]) {
        self.host
            .rsplit_once_str(":")
            .filter(|(_, port)| is_port(port))
            .unwrap_or((&self.host, b""))
    }

    /// The path as it was written, unless some of that needs escaping.
    pub fn escaped_path(&self) -> Vec<u8> {
        let is_usable = !self.raw_path.is_empty()
            && self
                .raw_path
                .iter()
                .all(|byte| stays_unescaped(*byte, WRITTEN_PATH));
        if is_usable {
            self.raw_path.clone()
        } else {
            escape(&self.path, PATH)
        }
    }

    /// The query's decoded names and values. Malformed pairs are left out.
    pub fn parameters(&self) -> impl Iterator<Item = (Vec<u8>, Vec<u8>)> {
        let decode = |text: &[u8]| unescape(&text.replace("+", " ")).ok();
        self.query
            .split_str("&")
            .filter(|pair| !pair.is_empty() && !pair.contains(&b';'))
            .filter_map(move |pair| {
                let (name, value) = pair.split_once_str("=").unwrap_or((pair, b""));
                decode(name).zip(decode(value))
            })
    }

    /// Go's `URL.String`.
    pub fn join(&self) -> Vec<u8> {
        let mut text = self.scheme.clone();
        if !self.scheme.is_empty() {
            text.push(b':');
        }
        if self.opaque.is_empty() {
            self.write_authority(&mut text);
            self.write_path(&mut text);
        } else {
            text.extend(&self.opaque);
        }
        if !self.query.is_empty() {
            text.push(b'?');
            text.extend(&self.query);
        }
        if !self.fragment.is_empty() {
            text.push(b'#');
            text.extend(escape(&self.fragment, FRAGMENT));
        }
        text
    }

    fn write_authority(&self, text: &mut Vec<u8>) {
        let has_scheme_and_path = !self.scheme.is_empty() && !self.path.is_empty();
        if self.host.is_empty() && self.userinfo.is_none() && !has_scheme_and_path {
            return;
        }
        text.extend(b"//");
        if let Some(userinfo) = &self.userinfo {
            text.extend(userinfo);
            text.push(b'@');
        }
        text.extend(escape(&self.host, HOST));
    }

    fn write_path(&self, text: &mut Vec<u8>) {
        if !self.host.is_empty() && !self.path.is_empty() && !self.path.starts_with(b"/") {
            text.push(b'/');
        } else if text.is_empty() && first_segment_has_colon(&self.path) {
            // Otherwise the first segment would be read as a scheme.
            text.extend(b"./");
        }
        let unescaped = if self.path == b"*" { "*" } else { PATH };
        text.extend(escape(&self.path, unescaped));
    }
}

/// Whether `ParseRequestURI` accepts it: an absolute URL or path, in which `#` starts no fragment.
pub fn is_request_uri(text: &str) -> bool {
    if text.starts_with('/') {
        // Here even `//` starts a path. An empty host in front makes the parser read it that way.
        return Url::without_fragment(format!("//{text}").as_bytes()).is_ok();
    }
    text == "*" || Url::without_fragment(text.as_bytes()).is_ok_and(|url| !url.scheme.is_empty())
}

fn is_scheme(text: &[u8]) -> bool {
    text.first().is_some_and(u8::is_ascii_alphabetic)
        && text
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte))
}

fn is_port(text: &[u8]) -> bool {
    text.iter().all(u8::is_ascii_digit)
}

fn first_segment_has_colon(path: &[u8]) -> bool {
    path.iter()
        .take_while(|byte| **byte != b'/')
        .any(|byte| *byte == b':')
}

fn normalize_userinfo(text: &[u8]) -> Fallible<Vec<u8>> {
    if !text
        .iter()
        .all(|byte| stays_unescaped(*byte, ":!$&'()*+,;=%@"))
    {
        return Err("invalid userinfo");
    }
    let parts = text
        .splitn_str(2, ":")
        .map(|part| Ok(escape(&unescape(part)?, USER)));
    Ok(parts.collect::<Fallible<Vec<_>>>()?.join(&b':'))
}

fn read_host(text: &[u8]) -> Fallible<Vec<u8>> {
    let host = unescape(text)?;
    let zone = match text.find("%25") {
        Some(start) if text.starts_with(b"[") => start,
        _ => text.len(),
    };
    // ASCII may be escaped only in the zone of an IPv6 address.
    let is_allowed = |at: usize| match (text[at], decode_escape(&text[at..])) {
        (_, Some(b'%')) => true,
        (_, Some(byte)) if at > zone => byte == b' ' || stays_unescaped(byte, HOST),
        (_, Some(byte)) => !byte.is_ascii(),
        (byte, None) => !byte.is_ascii() || stays_unescaped(byte, HOST),
    };
    let is_well_formed = match text.rfind_byte(b'[') {
        Some(0) => is_bracketed_host(&text[1..]),
        Some(_) => false,
        None => text
            .rsplit_once_str(":")
            .is_none_or(|(_, port)| is_port(port)),
    };
    if is_well_formed && (0..text.len()).all(is_allowed) {
        Ok(host)
    } else {
        Err(BAD_HOST)
    }
}

/// Whether the text after a `[` is an IPv6 address with an optional zone, then `]` and an optional port.
fn is_bracketed_host(text: &[u8]) -> bool {
    let Some((inside, after)) = text.rsplit_once_str("]") else {
        return false;
    };
    let address = match inside.split_once_str("%25") {
        Some((_, [])) => return false,
        Some((address, _zone)) => address,
        None => inside,
    };
    let is_address = address
        .to_str()
        .is_ok_and(|address| address.parse::<Ipv6Addr>().is_ok());
    is_address && (after.is_empty() || after.strip_prefix(b":").is_some_and(is_port))
}

fn stays_unescaped(byte: u8, punctuation: &str) -> bool {
    byte.is_ascii_alphanumeric()
        || b"-_.~".contains(&byte)
        || punctuation.as_bytes().contains(&byte)
}

fn escape(text: &[u8], punctuation: &str) -> Vec<u8> {
    let mut escaped = Vec::with_capacity(text.len());
    for byte in text {
        if stays_unescaped(*byte, punctuation) {
            escaped.push(*byte)
        } else {
            escaped.extend(format!("%{byte:02X}").bytes())
        }
    }
    escaped
}

pub fn escape_query(text: &[u8]) -> Vec<u8> {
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
