//! Errors and warnings that point at a field of an object.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    hash::{DefaultHasher, Hash, Hasher},
};

use crate::{Code, Group, Key, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

/// A field of an input object. Pointers into a Cluster or ClusterClass are those of v1beta2.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub object: Key,
    pub pointer: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    pub severity: Severity,
    pub code: Code,
    /// Leaves out the Cluster's name where it can, so that a fleet's identical problems are told once.
    pub message: String,
    pub location: Option<Location>,
    pub help: Option<String>,
    /// The name of the patch at fault.
    pub patch: Option<String>,
    /// `None` if the problem is the class's, whatever the Cluster.
    pub cluster: Option<Key>,
    /// The first part of that Cluster in which the problem showed.
    pub part: Option<Group>,
    /// Tells it from others at its place, where the message would not do as it quotes one Cluster's values.
    pub subject: Option<String>,
    /// How to make it show, if no given Cluster does.
    pub example: Option<String>,
    /// What a failing module printed. It may hold variable values, so `Display` leaves it out.
    pub log: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cause(Severity, Code, Option<String>, Option<Key>, String);

impl Diagnostic {
    pub(crate) fn new(severity: Severity, code: Code, message: String) -> Self {
        let (location, help, patch, cluster, part, subject, example, log) = Default::default();
        Self {
            severity,
            code,
            message,
            location,
            help,
            patch,
            cluster,
            part,
            subject,
            example,
            log,
        }
    }

    pub fn at(self, object: &Key, pointer: impl Into<String>) -> Self {
        Self {
            location: Some(Location {
                object: object.clone(),
                pointer: pointer.into(),
            }),
            ..self
        }
    }

    pub fn help(self, help: impl Into<Option<String>>) -> Self {
        Self {
            help: help.into(),
            ..self
        }
    }

    pub(crate) fn on(self, subject: impl Into<String>) -> Self {
        Self {
            subject: Some(subject.into()),
            ..self
        }
    }

    /// Equal for the same mistake in different Clusters, and after an edit that moves it in its file.
    pub fn cause(&self) -> Cause {
        let text = self.subject.as_ref().unwrap_or(&self.message).clone();
        let object = self
            .location
            .as_ref()
            .map(|location| location.object.clone())
            .filter(|key| !key.is("Cluster"));
        Cause(self.severity, self.code, self.patch.clone(), object, text)
    }

    /// Puts words before the message.
    pub(crate) fn led_by(self, words: impl fmt::Display) -> Self {
        Self {
            message: format!("{words}{}", self.message),
            ..self
        }
    }

    /// Names the patch at fault. The message must read on from `patch "name"`.
    pub(crate) fn of_patch(self, name: &str) -> Self {
        Self {
            patch: Some(name.to_owned()),
            ..self.led_by(format_args!("patch {name:?}"))
        }
    }

    pub(crate) fn part(self, part: &Group) -> Self {
        Self {
            part: Some(part.clone()),
            ..self
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.object)?;
        if self.pointer.is_empty() {
            Ok(())
        } else {
            write!(f, ", {}", json::field_path(&self.pointer))
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.part
            .iter()
            .try_for_each(|part| write!(f, " (for {part})"))?;
        self.location
            .iter()
            .try_for_each(|location| write!(f, " [{location}]"))?;
        self.help.iter().try_for_each(|help| write!(f, "; {help}"))
    }
}

/// So many problems of one sort are told; the rest are counted.
const TOLD_OF_A_SORT: usize = 10;
/// And so many in all, whatever their sorts.
pub const TOLD_IN_ALL: usize = 500;
const LEFT_OUT: &str = "left out";

/// Problems in the order found, each once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnostics {
    told: Vec<Diagnostic>,
    /// For each diagnostic that counts others, by its position: a hash of each of those.
    left_out: BTreeMap<usize, BTreeSet<u64>>,
}

impl Diagnostic {
    /// Whether both have one code and one patch, and concern one variable, patch or other top-level entry.
    fn is_like(&self, other: &Self) -> bool {
        fn entry(it: &Diagnostic) -> impl Iterator<Item = &str> {
            let pointer = it
                .location
                .as_ref()
                .map_or("", |location| &location.pointer);
            let first_index = pointer
                .split('/')
                .position(|token| token.parse::<usize>().is_ok());
            pointer
                .split('/')
                .take(first_index.map_or(3, |position| position + 1))
        }
        let object = |it: &Self| it.location.as_ref().map(|location| location.object.clone());
        // Each of these is an entry of its own, so all in one object are alike.
        let is_about_a_key =
            [Code::UnknownField, Code::UnknownKey, Code::DuplicateKey].contains(&self.code);
        (self.severity, self.code, &self.patch) == (other.severity, other.code, &other.patch)
            && (is_about_a_key || entry(self).eq(entry(other)))
            && object(self) == object(other)
    }

    fn counts_others(&self) -> bool {
        self.subject.as_deref() == Some(LEFT_OUT)
    }
}

impl Diagnostics {
    pub fn push(&mut self, new: Diagnostic) {
        if self
            .iter()
            .any(|known| known.message == new.message && known.location == new.location)
        {
            return;
        }
        let is_full = self.told.len() >= TOLD_IN_ALL;
        if new.counts_others()
            || !is_full && self.iter().filter(|known| known.is_like(&new)).count() < TOLD_OF_A_SORT
        {
            return self.told.push(new);
        }
        let mut hasher = DefaultHasher::new();
        (&new.message, &new.location).hash(&mut hasher);
        let counts_it = |known: &Diagnostic| {
            known.is_like(&new)
                || is_full && (known.severity, known.code) == (new.severity, new.code)
        };
        let position = self
            .left_out
            .keys()
            .copied()
            .find(|&position| counts_it(&self.told[position]));
        let position = position.unwrap_or_else(|| {
            self.told.push(Diagnostic {
                help: None,
                log: String::new(),
                ..new.on(LEFT_OUT)
            });
            self.told.len() - 1
        });
        let left_out = self.left_out.entry(position).or_default();
        left_out.insert(hasher.finish());
        self.told[position].message =
            format!("and {} more like those, from here on", left_out.len());
    }

    pub fn has_errors(&self) -> bool {
        self.told
            .iter()
            .any(|diagnostic| diagnostic.severity == Severity::Error)
    }

    pub fn is_empty(&self) -> bool {
        self.told.is_empty()
    }

    pub fn retain(&mut self, is_kept: impl FnMut(&Diagnostic) -> bool) {
        self.told.retain(is_kept);
        // Positions have moved. What was counted stays in the messages.
        self.left_out.clear();
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Diagnostic> {
        self.told.iter()
    }

    /// Fails with everything found if any of it is an error, and otherwise hands the warnings back.
    pub(crate) fn check(self) -> Result<Self, Self> {
        if self.has_errors() {
            Err(self)
        } else {
            Ok(self)
        }
    }

    /// Says which Cluster they all concern.
    pub fn of_cluster(mut self, cluster: &Key) -> Self {
        self.told
            .iter_mut()
            .for_each(|diagnostic| diagnostic.cluster = Some(cluster.clone()));
        self
    }

    pub(crate) fn about<'a>(&'a mut self, object: &'a Key, code: Code) -> Report<'a> {
        Report {
            object,
            code,
            diagnostics: self,
        }
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self {
            told: vec![diagnostic],
            ..Self::default()
        }
    }
}

impl Extend<Diagnostic> for Diagnostics {
    fn extend<I: IntoIterator<Item = Diagnostic>>(&mut self, diagnostics: I) {
        diagnostics
            .into_iter()
            .for_each(|diagnostic| self.push(diagnostic));
    }
}

impl FromIterator<Diagnostic> for Diagnostics {
    fn from_iter<I: IntoIterator<Item = Diagnostic>>(diagnostics: I) -> Self {
        let mut all = Self::default();
        all.extend(diagnostics);
        all
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.told.into_iter()
    }
}

/// The errors alone, one to a line.
impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let errors = self
            .iter()
            .filter(|diagnostic| diagnostic.severity == Severity::Error);
        f.write_str(
            &errors
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join("\n"),
        )
    }
}

impl std::error::Error for Diagnostics {}

/// Adds diagnostics about one object.
pub(crate) struct Report<'a> {
    object: &'a Key,
    /// That of a plain [`Report::error`].
    code: Code,
    diagnostics: &'a mut Diagnostics,
}

impl Report<'_> {
    pub(crate) fn error(&mut self, pointer: impl Into<String>, message: impl Into<String>) {
        self.add(pointer, self.code.error(message));
    }

    pub(crate) fn add(&mut self, pointer: impl Into<String>, diagnostic: Diagnostic) {
        self.diagnostics.push(diagnostic.at(self.object, pointer));
    }
}

/// The nearest of `known` to a misspelt name or, if none is near, a few of them.
pub fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let known: Vec<&str> = known.into_iter().collect();
    match capi_schema::nearest(name, known.iter().copied()) {
        Some(nearest) => Some(format!("did you mean {nearest:?}?")),
        None if known.is_empty() => None,
        None => Some(format!("there is: {}", some_of(&known))),
    }
}

/// A list for a message, cut after a few entries.
pub fn some_of(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 6;
    let shown = names
        .iter()
        .take(SHOWN)
        .map(AsRef::as_ref)
        .collect::<Vec<_>>()
        .join(", ");
    if names.len() > SHOWN {
        format!("{shown} and {} more", names.len() - SHOWN)
    } else {
        shown
    }
}
