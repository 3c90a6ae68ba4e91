//! Kubernetes versions, ordered as Cluster API orders them.

use std::cmp::Ordering;

pub(crate) use semver::Version;

/// Reads `v1.33.1`, and forgives leading zeros and a missing `v`, minor or patch.
pub(crate) fn parse(version: &str) -> Result<Version, String> {
    let bare = version.trim().strip_prefix('v').unwrap_or(version.trim());
    let mut parts: Vec<&str> = bare.splitn(3, '.').map(without_leading_zeros).collect();
    parts.resize(3, "0");
    Version::parse(&parts.join(".")).map_err(|_| format!("{version:?} is not a semantic version"))
}

fn without_leading_zeros(mut part: &str) -> &str {
    while let Some(rest) = part
        .strip_prefix('0')
        .filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    {
        part = rest;
    }
    part
}

/// Build tags count. `None` if they differ only in words, such as `+a` and `+b`, which have no order.
pub(crate) fn compare(a: &Version, b: &Version) -> Option<Ordering> {
    let precedence = a.cmp_precedence(b);
    if precedence.is_ne() {
        return Some(precedence);
    }
    let is_word = |tag: &str| !tag.bytes().all(|byte| byte.is_ascii_digit());
    match a
        .build
        .split('.')
        .zip(b.build.split('.'))
        .find(|(a, b)| a != b)
    {
        Some((a, b)) if is_word(a) && is_word(b) => None,
        _ => Some(a.build.cmp(&b.build)),
    }
}

pub(crate) fn is_after(a: &Version, b: &Version) -> bool {
    compare(a, b).is_none_or(Ordering::is_gt)
}
