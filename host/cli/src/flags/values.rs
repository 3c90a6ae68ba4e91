//! Parsers for flag values.

use std::{
    fmt::Display,
    net::{SocketAddr, ToSocketAddrs},
    str::FromStr,
    time::Duration,
};

/// A number of bytes, in units as Kubernetes writes them, with or without a `B`.
pub(crate) fn size(text: &str) -> Result<u64, String> {
    const HELP: &str = "write a whole number of bytes, or a size such as 64KiB or 128MiB";
    let unit_start = text
        .find(|c: char| !c.is_ascii_digit())
        .unwrap_or(text.len());
    let (number, unit) = text.split_at(unit_start);
    let factor: u64 = match unit.trim().to_ascii_lowercase().trim_end_matches('b') {
        "" => 1,
        "k" => 1_000,
        "m" => 1_000_000,
        "g" => 1_000_000_000,
        "ki" => 1 << 10,
        "mi" => 1 << 20,
        "gi" => 1 << 30,
        _ => return Err(HELP.to_owned()),
    };
    let number: u64 = number.parse().map_err(|_| HELP)?;
    number.checked_mul(factor).ok_or_else(|| HELP.to_owned())
}

/// A duration as Go and Kubernetes write it.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    // The parser reads an empty text as zero, and keeps a sign.
    let is_unsigned = text.starts_with(|c: char| c.is_ascii_digit() || c == '.');
    match text.parse::<kube::core::Duration>() {
        Ok(duration) if is_unsigned => Ok(duration.into()),
        _ => Err("write a duration such as 500ms, 2s or 1m30s".to_owned()),
    }
}

/// `HOST:PORT`, or `:PORT` for every interface, over IPv4 and IPv6.
pub(crate) fn listen_address(text: &str) -> Result<SocketAddr, String> {
    let text = if text.starts_with(':') {
        &format!("[::]{text}")
    } else {
        text
    };
    let address = text
        .to_socket_addrs()
        .ok()
        .and_then(|mut addresses| addresses.next());
    address.ok_or_else(|| "write an address and a port, such as 127.0.0.1:9443 or :9443".to_owned())
}

/// `NAME=VALUE`.
pub(crate) fn pair<T: FromStr<Err: Display>>(text: &str) -> Result<(String, T), String> {
    let (name, value) = text
        .split_once('=')
        .filter(|(name, _)| !name.is_empty())
        .ok_or("write a name, = and a value")?;
    Ok((
        name.to_owned(),
        value.parse().map_err(|error: T::Err| error.to_string())?,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_decimal_and_binary_units_and_nothing_else() {
        let sizes = [
            ("17", 17),
            ("64KiB", 65_536),
            ("128Mi", 128 << 20),
            ("2MB", 2_000_000),
            ("1 GiB", 1 << 30),
        ];
        for (text, bytes) in sizes {
            assert_eq!(size(text), Ok(bytes), "{text}");
        }
        for text in ["", "MiB", "-1", "1.5GiB", "1TiB", "99999999999GiB"] {
            assert!(size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_duration_needs_a_unit_and_is_not_negative() {
        assert_eq!(duration("1m30s"), Ok(Duration::from_secs(90)));
        for text in ["", "2", "-1s", "soon"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
