//! Addresses and names, as Go's parsers accept them.

use std::net::IpAddr;

use super::is_hex;

/// Kubernetes still accepts the leading zeros that Go's own parser came to refuse.
fn sloppy_ip(text: &str) -> Option<IpAddr> {
    let groups = text.split_inclusive(['.', ':']).map(|mut group| {
        while matches!(group.as_bytes(), [b'0', next, ..] if next.is_ascii_hexdigit()) {
            group = &group[1..];
        }
        group
    });
    groups.collect::<String>().parse().ok()
}

pub(super) fn is_ipv4(text: &str) -> bool {
    text.contains('.') && sloppy_ip(text).is_some()
}

pub(super) fn is_cidr(text: &str) -> bool {
    let Some((address, prefix)) = text.split_once('/') else {
        return false;
    };
    let Some(address) = sloppy_ip(address) else {
        return false;
    };
    let bits = if address.is_ipv4() { 32 } else { 128 };
    !prefix.starts_with('+') && prefix.parse::<u8>().is_ok_and(|prefix| prefix <= bits)
}

pub(super) fn is_mac(text: &str) -> bool {
    let has_groups = |separator: char, width: usize| {
        let digits = text.split(separator).count() * width;
        matches!(digits, 12 | 16 | 40)
            && text
                .split(separator)
                .all(|group| group.len() == width && is_hex(group))
    };
    // The last form is one group of digits, without any separator.
    has_groups(':', 2) || has_groups('-', 2) || has_groups('.', 4) || has_groups(':', text.len())
}

fn is_dns_word(text: &str) -> bool {
    !text.is_empty()
        && text.trim_matches('-') == text
        && text
            .bytes()
            .all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

pub(crate) fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_dns_word(text)
}

pub(crate) fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_word)
}

/// A name without dots may have a dash only as its second character; Kubernetes has that quirk.
pub(super) fn is_hostname(text: &str) -> bool {
    const SYMBOL: &str = r"[0-9\pL\pS]";
    text.len() <= 255
        && text.split('.').all(|label| label.len() <= 63)
        && is_match!(
            format!(r"^({SYMBOL}-?{SYMBOL}*|({SYMBOL}(-*{SYMBOL})*\.)+\pL\pL+)$"),
            text
        )
}

/// One RFC 5322 mailbox, bare or with a display name.
pub(super) fn is_email(text: &str) -> bool {
    const ATOM: &str = r#"[^\x00-\x20\x7f()<>\[\]:;@\\,".]+"#;
    const QUOTED: &str = r#""([^\x00-\x08\x0a-\x1f\x7f"\\]|\\[^\x00-\x08\x0a-\x1f\x7f])+""#;
    const SPACE: &str = r"[ \t]*";
    is_match!(
        {
            let dotted = format!(r"{ATOM}(\.{ATOM})*");
            let address = format!(r"({dotted}|{QUOTED})@{SPACE}({dotted}|\[[0-9a-fA-F:.]+\])");
            let name = format!(r#"(({ATOM}|\.|""|{QUOTED}){SPACE})"#);
            let comments = format!(r"{SPACE}(\([^()]*\){SPACE})*");
            format!("^{SPACE}({address}|({name}+{comments})?<{SPACE}{address}>){comments}$")
        },
        text
    )
}
