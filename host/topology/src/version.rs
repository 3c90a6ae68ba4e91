//! Kubernetes versions, ordered as Cluster API orders them.

use std::cmp::Ordering;

pub(crate) use semver::Version;

/// Reads `v1.33.1`, and forgives a missing `v`, minor or patch.
pub(crate) fn parse(version: &str) -> Result<Version, String> {
    let bare = version.trim().strip_prefix('v').unwrap_or(version.trim());
    let padding = ".0".repeat(2_usize.saturating_sub(bare.matches('.').count()));
    Version::parse(&format!("{bare}{padding}")).map_err(|_| format!("{version:?} is not a semantic version"))
}

/// Build tags count. `None` if they differ only in words, such as `+a` and `+b`, which have no order.
pub(crate) fn compare(a: &Version, b: &Version) -> Option<Ordering> {
    let precedence = a.cmp_precedence(b);
    if precedence.is_ne() {
        return Some(precedence);
    }
    let is_word = |tag: &str| !tag.bytes().all(|byte| byte.is_ascii_digit());
    match a.build.split('.').zip(b.build.split('.')).find(|(a, b)| a != b) {
        Some((a, b)) if is_word(a) && is_word(b) => None,
        _ => Some(a.build.cmp(&b.build)),
    }
}

pub(crate) fn is_after(a: &Version, b: &Version) -> bool {
    compare(a, b).is_none_or(Ordering::is_gt)
}
