//! The string formats that Kubernetes checks. It ignores every other `format`.

/// Whether a regular expression, compiled once, matches.
macro_rules! is_match {
    ($pattern:expr, $text:expr) => {{
        static REGEX: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new(&$pattern).expect("a built-in pattern is valid")
        });
        REGEX.is_match($text)
    }};
}

mod network;
pub(crate) mod time;

use std::fmt;

pub(crate) use network::{is_dns_label, is_dns_subdomain};

/// A format's name, what a valid value is, and the test for one.
type Entry = (&'static str, &'static str, fn(&str) -> bool);

const FORMATS: &[Entry] = &[
    ("bsonobjectid", "24 hexadecimal digits", |text| {
        text.len() == 24 && is_hex(text)
    }),
    ("byte", "base64 text", is_base64),
    ("cidr", "a network such as 10.0.0.0/16", network::is_cidr),
    ("creditcard", "a credit card number", is_credit_card),
    ("date", "a date such as 2030-01-31", |text| {
        time::date(text).is_some()
    }),
    (
        "date-time",
        "a time such as 2030-01-31T12:00:00Z",
        time::is_date_time,
    ),
    ("duration", "a duration such as 1h30m", |text| {
        time::loose_duration(text).is_some()
    }),
    ("email", "an email address", network::is_email),
    ("hexcolor", "a colour such as #ff8800", is_hex_colour),
    ("hostname", "a host name", network::is_hostname),
    ("ipv4", "an IPv4 address", network::is_ipv4),
    ("ipv6", "an IPv6 address", |text| {
        text.parse::<std::net::Ipv6Addr>().is_ok()
    }),
    ("isbn", "an ISBN", |text| is_isbn10(text) || is_isbn13(text)),
    ("isbn10", "a 10-digit ISBN", is_isbn10),
    ("isbn13", "a 13-digit ISBN", is_isbn13),
    ("k8s-long-name", "a lower-case DNS name", is_dns_subdomain),
    ("k8s-short-name", "a lower-case DNS label", is_dns_label),
    ("mac", "a MAC address", network::is_mac),
    ("password", "a string", |_| true),
    ("rgbcolor", "a colour such as rgb(255,136,0)", is_rgb_colour),
    ("ssn", "a US social security number", is_ssn),
    (
        "uri",
        "an absolute URI or path",
        capi_go::url::is_request_uri,
    ),
    ("uuid", "a UUID", |text| uuid_digits(text).is_some()),
    ("uuid3", "a version 3 UUID", |text| {
        uuid_digits(text).is_some_and(|digits| digits[12] == b'3')
    }),
    ("uuid4", "a version 4 UUID", |text| is_rfc_uuid(text, b'4')),
    ("uuid5", "a version 5 UUID", |text| is_rfc_uuid(text, b'5')),
];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Format {
    name: &'static str,
    description: &'static str,
    is_valid: fn(&str) -> bool,
    /// Validation ignores dashes in a format's name; CEL's typing does not.
    spelled_exactly: bool,
}

impl Format {
    pub(crate) fn named(name: &str) -> Option<Self> {
        fn letters(name: &str) -> impl Iterator<Item = u8> {
            name.bytes().filter(|b| *b != b'-')
        }
        let &(known_name, description, is_valid) = FORMATS
            .iter()
            .find(|(known_name, ..)| letters(known_name).eq(letters(name)))?;
        Some(Self {
            name: known_name,
            description,
            is_valid,
            spelled_exactly: known_name == name,
        })
    }

    pub(crate) fn exact_name(self) -> Option<&'static str> {
        if self.spelled_exactly {
            Some(self.name)
        } else {
            None
        }
    }

    pub(crate) fn admits(self, text: &str) -> bool {
        (self.is_valid)(text)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (format {})", self.description, self.name)
    }
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|b| b.is_ascii_hexdigit())
}

fn is_base64(text: &str) -> bool {
    let digits = text.trim_end_matches('=');
    !text.is_empty()
        && text.len().is_multiple_of(4)
        && text.len() - digits.len() <= 2
        && digits
            .bytes()
            .all(|b| b.is_ascii_alphanumeric() || b == b'+' || b == b'/')
}

fn is_hex_colour(text: &str) -> bool {
    let digits = text.strip_prefix('#').unwrap_or(text);
    matches!(digits.len(), 3 | 6) && is_hex(digits)
}

fn is_rgb_colour(text: &str) -> bool {
    let is_byte = |part: &str| {
        part.parse::<u8>()
            .is_ok_and(|byte| byte.to_string() == part)
    };
    text.strip_prefix("rgb(")
        .and_then(|rest| rest.strip_suffix(')'))
        .is_some_and(|parts| {
            parts.split(',').count() == 3 && parts.split(',').all(|part| is_byte(part.trim_ascii()))
        })
}

fn is_ssn(text: &str) -> bool {
    text.split(['-', ' ']).map(str::len).eq([3, 2, 4])
        && text.bytes().filter(u8::is_ascii_digit).count() == 9
}

/// The 32 digits of a UUID, in which each dash is optional.
fn uuid_digits(text: &str) -> Option<Vec<u8>> {
    let mut rest = text;
    for length in [8, 4, 4, 4] {
        let (group, after) = rest.split_at_checked(length)?;
        if !is_hex(group) {
            return None;
        }
        rest = after.strip_prefix('-').unwrap_or(after);
    }
    if rest.len() != 12 || !is_hex(rest) {
        return None;
    }
    Some(text.replace('-', "").into_bytes())
}

fn is_rfc_uuid(text: &str, version: u8) -> bool {
    uuid_digits(text).is_some_and(|digits| digits[12] == version && b"89abAB".contains(&digits[16]))
}

fn isbn_digits(text: &str, length: usize) -> Option<Vec<u32>> {
    let symbols = text
        .chars()
        .filter(|c| *c != '-' && !c.is_ascii_whitespace());
    let digits = symbols
        .enumerate()
        .map(|(index, c)| match (length, index, c) {
            (10, 9, 'X') => Some(10),
            _ => c.to_digit(10),
        });
    digits
        .collect::<Option<Vec<_>>>()
        .filter(|digits| digits.len() == length)
}

fn weighted_sum(digits: &[u32], weights: impl Iterator<Item = u32>) -> u32 {
    digits
        .iter()
        .zip(weights)
        .map(|(digit, weight)| digit * weight)
        .sum()
}

fn is_isbn10(text: &str) -> bool {
    isbn_digits(text, 10).is_some_and(|digits| weighted_sum(&digits, 1..).is_multiple_of(11))
}

fn is_isbn13(text: &str) -> bool {
    let weights = [1, 3].into_iter().cycle();
    isbn_digits(text, 13).is_some_and(|digits| weighted_sum(&digits, weights).is_multiple_of(10))
}

fn is_credit_card(text: &str) -> bool {
    let digits: Vec<u32> = text.chars().filter_map(|c| c.to_digit(10)).collect();
    let known_issuer = matches!(
        (digits.len(), digits.as_slice()),
        (13, [4, ..])
            | (14, [3, 0, 0..=5, ..] | [3, 6 | 8, ..])
            | (15, [3, 4 | 7, ..] | [2, 1, 3, 1, ..] | [1, 8, 0, 0, ..])
            | (
                16,
                [4, ..] | [5, 1..=5, ..] | [6, 0, 1, 1, ..] | [6, 5, ..] | [3, 5, ..]
            )
    );
    // Luhn's checksum doubles every second digit from the right, and adds up the digits of the results.
    let mut checksum: u32 = 0;
    for (index, &digit) in digits.iter().rev().enumerate() {
        let weighted = if index % 2 == 1 { 2 * digit } else { digit };
        checksum += weighted / 10 + weighted % 10;
    }
    known_issuer && checksum.is_multiple_of(10)
}
