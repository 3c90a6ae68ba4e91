//! The changes of CoreDNS's version that the kubeadm control plane admits.
//!
//! It rewrites the Corefile with the library corefile-migration, which goes only upwards, and only between the versions
//! that it lists.

use std::fmt;

use crate::{Backport, Release};

/// For each minor version of CoreDNS 1, the patch versions in the library's `versions.go`.
const LISTED: [(u64, &[u64]); 14] = [
    (1, &[3, 4]),
    (2, &[0, 1, 2, 3, 4, 5, 6]),
    (3, &[0, 1]),
    (4, &[0]),
    (5, &[0, 1, 2]),
    (6, &[0, 1, 2, 3, 4, 5, 6, 7, 9]),
    (7, &[0, 1]),
    (8, &[0, 3, 4, 5, 6, 7]),
    (9, &[0, 1, 2, 3, 4]),
    (10, &[0, 1]),
    (11, &[0, 1, 3, 4]),
    (12, &[0, 1, 2, 3, 4]),
    (13, &[0, 1, 2]),
    (14, &[0, 1, 2, 3, 4, 6, 7]),
];

/// Major, minor and patch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Version(u64, u64, u64);

/// Why the image tag cannot change from `old` to `new`. A tag that is no version is not judged here.
pub(super) fn objection(old: &str, new: &str, release: Release) -> Option<String> {
    let from = Version::of_tag(old)?;
    let to = Version::of_tag(new)?;
    if from == to {
        return None;
    }
    if to < from {
        return Some(format!("CoreDNS cannot go down from {old} to {new}"));
    }
    let newest = newest_listed(release);
    if to > newest {
        return Some(format!(
            "CoreDNS cannot go to {new}, as Cluster API {release} can migrate it only up to {newest}, unless a later patch release has raised that"
        ));
    }
    let unlisted = [from, to].into_iter().find(|it| !it.is_listed())?;
    Some(format!(
        "CoreDNS cannot go from {old} to {new}, as Cluster API has no migration for {unlisted}"
    ))
}

/// Cluster API 1.13.4 has the library's v1.0.32, and 1.14.0 has v1.0.34.
fn newest_listed(release: Release) -> Version {
    if release.has(Backport::CoreDns1_14_7) {
        Version(1, 14, 7)
    } else if release >= Release::V1_14 {
        Version(1, 14, 6)
    } else {
        Version(1, 14, 3)
    }
}

impl Version {
    /// Reads a tag such as `v1.11.3_vendor.1`, whose suffix does not count. A missing number is zero.
    fn of_tag(tag: &str) -> Option<Self> {
        let bare = tag.strip_prefix('v').unwrap_or(tag);
        let mut numbers = bare.split(['-', '_', '+']).next()?.splitn(3, '.');
        let major = numbers.next()?.parse().ok()?;
        let minor = numbers.next().unwrap_or("0").parse().ok()?;
        let patch = numbers.next().unwrap_or("0").parse().ok()?;
        Some(Self(major, minor, patch))
    }

    fn is_listed(self) -> bool {
        let Self(major, minor, patch) = self;
        major == 1
            && LISTED
                .iter()
                .any(|(listed, patches)| *listed == minor && patches.contains(&patch))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(major, minor, patch) = self;
        write!(formatter, "v{major}.{minor}.{patch}")
    }
}
