//! The releases of Cluster API whose behaviour can be chosen.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

const SUPPORTED_MINORS: RangeInclusive<u32> = 13..=15;

/// A release of Cluster API, written `1.14` or `1.14.2`.
///
/// A release without a patch number has none of the changes that its patch releases brought, and sorts before them all.
/// So `release >= Release::V1_14` holds for every 1.14, while `==` needs [`Self::without_patch`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Release {
    minor: u32,
    patch: Option<u32>,
}

/// A change that 1.15 has from the start, and that older releases got in a patch. The numbers are its pull request's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backport {
    /// A control plane of the v1beta1 contract gets its taints in `machineTemplate.taints` (#13984).
    TaintsFollowContract,
    /// A control plane machine counts as joined if its `joinConfiguration` has kubelet arguments (#14167).
    JoinedByKubeletArgs,
    /// The hooks that follow a control plane's step are marked after its version is written, and restored (#14171).
    HookMarksRestored,
    /// The first machine is compared with joined ones without the phases that only `kubeadm init` has (#14362).
    InitOnlyPhasesIgnored,
    /// The control plane can migrate CoreDNS to 1.14.7, as it has corefile-migration v1.0.35.
    CoreDns1_14_7,
}

impl Backport {
    const ALL: [Self; 5] = [
        Self::TaintsFollowContract,
        Self::JoinedByKubeletArgs,
        Self::HookMarksRestored,
        Self::InitOnlyPhasesIgnored,
        Self::CoreDns1_14_7,
    ];

    /// The first release that has the change, for each minor release before 1.15 that got it.
    fn first_releases(self) -> Vec<Release> {
        match self {
            Self::TaintsFollowContract => vec![Release::patch(13, 5), Release::V1_14],
            Self::JoinedByKubeletArgs | Self::HookMarksRestored | Self::CoreDns1_14_7 => {
                vec![Release::patch(13, 6), Release::patch(14, 2)]
            }
            Self::InitOnlyPhasesIgnored => vec![Release::patch(14, 4)],
        }
    }
}

impl Release {
    pub const V1_13: Self = Self::minor(13);
    pub const V1_14: Self = Self::minor(14);
    pub const V1_15: Self = Self::minor(15);

    const fn minor(minor: u32) -> Self {
        Self { minor, patch: None }
    }

    const fn patch(minor: u32, patch: u32) -> Self {
        Self {
            minor,
            patch: Some(patch),
        }
    }

    /// The release that a tag such as `v1.15.0-rc.0` names, whether or not it is supported.
    pub fn of_tag(tag: &str) -> Option<Self> {
        let numbers = tag.split(['-', '+', '_']).next()?;
        Self::of_numbers(numbers)
    }

    fn of_numbers(text: &str) -> Option<Self> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let numbers = text.strip_prefix("1.")?;
        match numbers.split_once('.') {
            Some((minor, patch)) => Some(Self::patch(number(minor)?, number(patch)?)),
            None => Some(Self::minor(number(numbers)?)),
        }
    }

    pub fn without_patch(self) -> Self {
        Self::minor(self.minor)
    }

    pub fn is_supported(self) -> bool {
        SUPPORTED_MINORS.contains(&self.minor)
    }

    /// Whether what we do for it only follows its source, and was never compared with its controllers.
    pub fn is_untested(self) -> bool {
        self >= Self::V1_15
    }

    pub fn has(self, backport: Backport) -> bool {
        let mut firsts = backport.first_releases().into_iter();
        self >= Self::V1_15 || firsts.any(|first| first.minor == self.minor && first <= self)
    }

    /// Whether choosing the other release would change nothing that we do.
    pub fn behaves_like(self, other: Self) -> bool {
        let mut backports = Backport::ALL.into_iter();
        self.minor == other.minor && backports.all(|it| self.has(it) == other.has(it))
    }
}

/// Rust also reads a number with a plus sign, which no version has.
fn number(digits: &str) -> Option<u32> {
    if digits.starts_with('+') {
        return None;
    }
    digits.parse().ok()
}

/// The default never changes, because the release decides the output.
impl Default for Release {
    fn default() -> Self {
        Self::V1_14
    }
}

impl FromStr for Release {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match Self::of_numbers(text) {
            Some(release) if release.is_supported() => Ok(release),
            _ => Err(format!(
                "Cluster API {text:?} is not supported; use 1.13, 1.14 or 1.15, or a patch release such as 1.14.2"
            )),
        }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let minor = self.minor;
        match self.patch {
            Some(patch) => formatter.pad(&format!("1.{minor}.{patch}")),
            None => formatter.pad(&format!("1.{minor}")),
        }
    }
}
