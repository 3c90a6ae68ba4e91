//! Versions and constraints by the rules of Masterminds/semver 3.4.

use std::cmp::Ordering;
use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

use crate::error::{Fallible, excerpt};

#[derive(Clone, PartialEq)]
pub(crate) struct Version {
    /// Major, minor and patch.
    pub(crate) numbers: [u64; 3],
    pub(crate) prerelease: String,
    pub(crate) metadata: String,
    pub(crate) original: String,
}

impl Version {
    /// Accepts a leading `v`, leading zeros and a missing minor or patch.
    pub(crate) fn parse(text: &[u8]) -> Fallible<Version> {
        str::from_utf8(text)
            .ok()
            .and_then(Version::read)
            .ok_or_else(|| format!("invalid semantic version \"{}\"", excerpt(text)))
    }

    fn read(original: &str) -> Option<Version> {
        let (core, prerelease, metadata) = split(original);
        if !prerelease.is_none_or(is_prerelease) || !metadata.is_none_or(is_metadata) {
            return None;
        }
        let mut numbers = [0; 3];
        for (index, part) in core.split('.').enumerate() {
            *numbers.get_mut(index)? = part.parse().ok()?;
        }
        Some(Version {
            numbers,
            prerelease: prerelease.unwrap_or_default().to_owned(),
            metadata: metadata.unwrap_or_default().to_owned(),
            original: original.to_owned(),
        })
    }

    /// A copy after `change`, spelled with a `v` if this one is.
    pub(crate) fn changed(&self, change: impl FnOnce(&mut Version)) -> Version {
        let mut next = self.clone();
        change(&mut next);
        let prefix = if self.original.starts_with('v') {
            "v"
        } else {
            ""
        };
        next.original = format!("{prefix}{next}");
        next
    }

    pub(crate) fn compare(&self, other: &Version) -> Ordering {
        fn identifiers(version: &Version) -> impl Iterator<Item = Result<u64, &str>> {
            // `Ok` sorts before `Err`, as numbers do before words.
            version
                .prerelease
                .split('.')
                .map(|part| part.parse().map_err(|_| part))
        }
        self.numbers
            .cmp(&other.numbers)
            // A release comes after all of its prereleases.
            .then(self.prerelease.is_empty().cmp(&other.prerelease.is_empty()))
            .then_with(|| identifiers(self).cmp(identifiers(other)))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.numbers;
        write!(formatter, "{major}.{minor}.{patch}")?;
        if !self.prerelease.is_empty() {
            write!(formatter, "-{}", self.prerelease)?;
        }
        if !self.metadata.is_empty() {
            write!(formatter, "+{}", self.metadata)?;
        }
        Ok(())
    }
}

/// The numbers, the prerelease and the metadata.
fn split(text: &str) -> (&str, Option<&str>, Option<&str>) {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (text, metadata) = split_suffix(text, '+');
    let (core, prerelease) = split_suffix(text, '-');
    (core, prerelease, metadata)
}

fn split_suffix(text: &str, mark: char) -> (&str, Option<&str>) {
    match text.split_once(mark) {
        Some((before, suffix)) => (before, Some(suffix)),
        None => (text, None),
    }
}

pub(crate) fn is_metadata(text: &str) -> bool {
    text.split('.').all(|part| {
        !part.is_empty()
            && part
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    })
}

pub(crate) fn is_prerelease(text: &str) -> bool {
    let is_padded = |part: &str| {
        part.len() > 1 && part.starts_with('0') && part.bytes().all(|b| b.is_ascii_digit())
    };
    is_metadata(text) && !text.split('.').any(is_padded)
}

struct Grammar {
    /// A range such as `1.2 - 1.4`.
    span: Regex,
    /// An operator and its version.
    comparison: Regex,
    /// A whole group of comparisons, as stands between `||`.
    comparisons: Regex,
}

static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| {
    let space = r"[ \t\n\f\r]";
    let part = r"[0-9xX*|]+";
    let word = "[0-9A-Za-z-]+";
    let words = format!(r"{word}(?:\.{word})*");
    let version = format!(r"v?{part}(?:\.{part}){{0,2}}(?:-{words})?(?:\+{words})?");
    let comparison = format!(r"(!=|[<>]=?|=[<>]?|~>?|\^|){space}*({version})");
    let compile = |pattern: &str| Regex::new(pattern).expect("the pattern is a constant");
    Grammar {
        span: compile(&format!(
            "{space}*({version}){space}+-{space}+({version}){space}*"
        )),
        comparisons: compile(&format!(
            "^{space}*{comparison}(?:(?:{space}+|{space}*,{space}*){comparison})*{space}*$"
        )),
        comparison: compile(&comparison),
    }
});

/// Whether `version` meets a constraint such as `>=1.30, <1.33 || 2.x`.
pub(crate) fn satisfies(constraint: &[u8], version: &[u8]) -> Fallible<bool> {
    let improper = || format!("improper constraint \"{}\"", excerpt(constraint));
    let text = str::from_utf8(constraint).map_err(|_| improper())?;
    let text = GRAMMAR.span.replace_all(text, ">= $1, <= $2 ");
    let mut groups = Vec::new();
    for group in text.split("||") {
        groups.push(parse_group(group).ok_or_else(improper)?);
    }
    let version = Version::parse(version)?;
    Ok(groups.iter().any(|group| group_holds(group, &version)))
}

fn parse_group(text: &str) -> Option<Vec<Comparison<'_>>> {
    if !GRAMMAR.comparisons.is_match(text) {
        return None;
    }
    let mut group = Vec::new();
    for found in GRAMMAR.comparison.captures_iter(text) {
        let (_, [operator, bound]) = found.extract();
        group.push(Comparison::new(operator, bound)?);
    }
    Some(group)
}

/// A prerelease can only meet a group that names a prerelease itself.
fn group_holds(group: &[Comparison<'_>], version: &Version) -> bool {
    let names_prerelease = group
        .iter()
        .any(|comparison| !comparison.bound.prerelease.is_empty());
    if !version.prerelease.is_empty() && !names_prerelease {
        return false;
    }
    group.iter().all(|comparison| comparison.holds(version))
}

struct Comparison<'a> {
    operator: &'a str,
    /// With zeros for wildcards.
    bound: Version,
    /// How many numbers come before the first wildcard or omission.
    given: usize,
}

impl<'a> Comparison<'a> {
    fn new(operator: &'a str, text: &str) -> Option<Self> {
        let (core, prerelease, _) = split(text);
        let numbers: Vec<&str> = core
            .split('.')
            .take_while(|part| !matches!(*part, "x" | "X" | "*"))
            .collect();
        let core = if numbers.is_empty() {
            "0".to_owned()
        } else {
            numbers.join(".")
        };
        let bound = match prerelease {
            Some(prerelease) => Version::read(&format!("{core}-{prerelease}"))?,
            None => Version::read(&core)?,
        };
        Some(Comparison {
            operator,
            bound,
            given: numbers.len(),
        })
    }

    fn holds(&self, version: &Version) -> bool {
        let order = version.compare(&self.bound);
        let order_of_first =
            |count: usize| version.numbers[..count].cmp(&self.bound.numbers[..count]);
        let [major, minor, _] = self.bound.numbers;
        // A lone `*` is not treated as "anything" by every operator, hence the cases for zero.
        match (self.operator, self.given) {
            ("<", _) => order.is_lt(),
            (">=" | "=>", _) => order.is_ge(),
            (">", 0 | 3) => order.is_gt(),
            (">", given) => order_of_first(given).is_gt(),
            ("<=" | "=<", 3) => order.is_le(),
            ("<=" | "=<", given) => order_of_first(if given == 1 { 1 } else { 2 }).is_le(),
            ("!=", 1) => order_of_first(1).is_ne(),
            ("!=", 2) => order_of_first(2).is_ne() || version.prerelease != self.bound.prerelease,
            ("!=", _) => order.is_ne(),
            ("" | "=", 3) => order.is_eq(),
            _ if order.is_lt() => false,
            ("^", given) if major > 0 || given == 1 => order_of_first(1).is_eq(),
            ("^", given) => order_of_first(if minor > 0 || given == 2 { 2 } else { 3 }).is_eq(),
            (_, 0 | 3) if self.bound.numbers == [0; 3] => true,
            (_, given) => order_of_first(given.min(2)).is_eq(),
        }
    }
}
