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
        let [prerelease, metadata] =
            [prerelease, metadata].map(|part| part.unwrap_or_default().to_owned());
        Some(Version {
            numbers,
            prerelease,
            metadata,
            original: original.to_owned(),
        })
    }

    /// A copy after `change`, spelled with a `v` if this one is.
    pub(crate) fn changed(&self, change: impl FnOnce(&mut Version)) -> Version {
        let mut next = self.clone();
        change(&mut next);
        next.original = format!(
            "{}{next}",
            if self.original.starts_with('v') {
                "v"
            } else {
                ""
            }
        );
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
        (self.numbers, self.prerelease.is_empty())
            .cmp(&(other.numbers, other.prerelease.is_empty()))
            .then_with(|| identifiers(self).cmp(identifiers(other)))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.numbers;
        write!(formatter, "{major}.{minor}.{patch}")?;
        [('-', &self.prerelease), ('+', &self.metadata)]
            .iter()
            .filter(|(_, part)| !part.is_empty())
            .try_for_each(|(mark, part)| write!(formatter, "{mark}{part}"))
    }
}

/// The numbers, the prerelease and the metadata.
fn split(text: &str) -> (&str, Option<&str>, Option<&str>) {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (text, metadata) = text
        .split_once('+')
        .map_or((text, None), |(text, metadata)| (text, Some(metadata)));
    let (core, prerelease) = text
        .split_once('-')
        .map_or((text, None), |(core, prerelease)| (core, Some(prerelease)));
    (core, prerelease, metadata)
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
    span: Regex,
    comparison: Regex,
    comparisons: Regex,
}

static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| {
    let (space, part, word) = (r"[ \t\n\f\r]", r"[0-9xX*|]+", "[0-9A-Za-z-]+");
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
    let groups = text.split("||").map(|group| {
        let found = GRAMMAR
            .comparisons
            .is_match(group)
            .then(|| GRAMMAR.comparison.captures_iter(group))?;
        found
            .map(|found| found.extract())
            .map(|(_, [operator, bound])| Comparison::new(operator, bound))
            .collect()
    });
    let groups: Vec<Vec<Comparison>> = groups.collect::<Option<_>>().ok_or_else(improper)?;
    let version = Version::parse(version)?;
    Ok(groups.iter().any(|group| {
        let admits_prereleases = group
            .iter()
            .any(|comparison| !comparison.bound.prerelease.is_empty());
        (admits_prereleases || version.prerelease.is_empty())
            && group.iter().all(|each| each.holds(&version))
    }))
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
        let bound = Version::read(
            &prerelease.map_or(core.clone(), |prerelease| format!("{core}-{prerelease}")),
        )?;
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
