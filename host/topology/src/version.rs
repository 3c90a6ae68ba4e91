//! Kubernetes versions, ordered as Cluster API orders them.

use std::cmp::Ordering;

pub(crate) use semver::Version;

/// Reads `v1.33.1`, and forgives leading zeros and a missing `v`, minor or patch.
pub(crate) fn parse(version: &str) -> Result<Version, String> {
    let trimmed = version.trim();
    let bare = trimmed.strip_prefix('v').unwrap_or(trimmed);
    let mut parts: Vec<&str> = bare.splitn(3, '.').map(without_leading_zeros).collect();
    parts.resize(3, "0");
    Version::parse(&parts.join(".")).map_err(|_| format!("{version:?} is not a semantic version"))
}

fn without_leading_zeros(mut part: &str) -> &str {
    while let Some(rest) = part.strip_prefix('0')
        && rest.starts_with(|c: char| c.is_ascii_digit())
    {
        part = rest;
    }
    part
}

/// Orders two versions, build tags included. Returns `None` if they differ only in build tags that are words, such as
/// `+a` and `+b`, which have no order.
pub(crate) fn compare(a: &Version, b: &Version) -> Option<Ordering> {
    let precedence = a.cmp_precedence(b);
    if precedence.is_ne() {
        return Some(precedence);
    }
    let is_word = |tag: &str| !tag.bytes().all(|byte| byte.is_ascii_digit());
    let mut tags = a.build.split('.').zip(b.build.split('.'));
    let first_difference = tags.find(|(tag_a, tag_b)| tag_a != tag_b);
    if let Some((tag_a, tag_b)) = first_difference
        && is_word(tag_a)
        && is_word(tag_b)
    {
        return None;
    }
    Some(a.build.cmp(&b.build))
}

/// Whether going from `b` to `a` is an upgrade. Between build tags that have no order, either direction is one.
pub(crate) fn is_after(a: &Version, b: &Version) -> bool {
    compare(a, b).is_none_or(Ordering::is_gt)
}
