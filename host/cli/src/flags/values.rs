//! Parsers for flag values.

use std::{
    fmt::Display,
    net::{SocketAddr, ToSocketAddrs},
    str::FromStr,
    time::Duration,
};

/// A number of bytes, in units as Kubernetes writes them, with or without a `B`.
pub(crate) fn size(text: &str) -> Result<u64, String> {
    let (number, unit) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit())
            .unwrap_or(text.len()),
    );
    let factor = match unit.trim().to_ascii_lowercase().trim_end_matches('b') {
        "" => Some(1),
        "k" => Some(1_000),
        "m" => Some(1_000_000),
        "g" => Some(1_000_000_000),
        "ki" => Some(1 << 10),
        "mi" => Some(1 << 20),
        "gi" => Some(1 << 30),
        _ => None,
    };
    let bytes = number
        .parse::<u64>()
        .ok()
        .zip(factor)
        .and_then(|(number, factor)| number.checked_mul(factor));
    bytes.ok_or_else(|| {
        "write a whole number of bytes, or a size such as 64KiB or 128MiB".to_owned()
    })
}

/// A duration as Go and Kubernetes write it.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    // The parser reads an empty text as zero, and keeps a sign.
    let is_unsigned = text.starts_with(|c: char| c.is_ascii_digit() || c == '.');
    let duration = text
        .parse::<kube::core::Duration>()
        .ok()
        .filter(|_| is_unsigned);
    duration
        .map(Duration::from)
        .ok_or_else(|| "write a duration such as 500ms, 2s or 1m30s".to_owned())
}

/// `HOST:PORT`, or `:PORT` for every IPv4 interface.
pub(crate) fn listen_address(text: &str) -> Result<SocketAddr, String> {
    let text = if text.starts_with(':') {
        &format!("0.0.0.0{text}")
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
