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
    /// It leaves out the Cluster's name where it can, so that the same problem in many Clusters is reported once.
    pub message: String,
    pub location: Option<Location>,
    pub help: Option<String>,
    /// The name of the patch at fault.
    pub patch: Option<String>,
    /// `None` if the problem is the class's, whatever the Cluster.
    pub cluster: Option<Key>,
    /// The first group of that Cluster in which the problem showed.
    pub part: Option<Group>,
    /// What identifies the problem in place of its message, if that quotes values which differ from Cluster to Cluster.
    pub subject: Option<String>,
    /// A way to bring the problem about, if none of the given Clusters has it.
    pub example: Option<String>,
    /// What a failing module printed. It may hold variable values, so `Display` leaves it out.
    pub log: String,
}

/// What two diagnostics have in common if they come from the same mistake.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cause {
    severity: Severity,
    code: Code,
    patch: Option<String>,
    /// The object at fault, unless that is a Cluster.
    object: Option<Key>,
    subject: String,
}

impl Diagnostic {
    pub(crate) fn new(severity: Severity, code: Code, message: String) -> Self {
        Self {
            severity,
            code,
            message,
            location: None,
            help: None,
            patch: None,
            cluster: None,
            part: None,
            subject: None,
            example: None,
            log: String::new(),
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

    pub(crate) fn with_subject(self, subject: impl Into<String>) -> Self {
        Self {
            subject: Some(subject.into()),
            ..self
        }
    }

    /// The cause is equal for the same mistake in different Clusters, and after an edit that moves it in its file.
    pub fn cause(&self) -> Cause {
        Cause {
            severity: self.severity,
            code: self.code,
            patch: self.patch.clone(),
            object: self.object().filter(|key| !key.is("Cluster")).cloned(),
            subject: self.subject.as_ref().unwrap_or(&self.message).clone(),
        }
    }

    fn object(&self) -> Option<&Key> {
        self.location.as_ref().map(|location| &location.object)
    }

    /// Puts words before the message.
    pub(crate) fn led_by(self, words: impl fmt::Display) -> Self {
        Self {
            message: format!("{words}{}", self.message),
            ..self
        }
    }

    /// Names the patch at fault, and puts `patch "name"` before the message, which must continue that sentence.
    pub(crate) fn of_patch(self, name: &str) -> Self {
        Self {
            patch: Some(name.to_owned()),
            ..self.led_by(format_args!("patch {name:?}"))
        }
    }

    pub(crate) fn in_group(self, group: &Group) -> Self {
        Self {
            part: Some(group.clone()),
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
        if let Some(group) = &self.part {
            write!(f, " (for {group})")?;
        }
        if let Some(location) = &self.location {
            write!(f, " [{location}]")?;
        }
        if let Some(help) = &self.help {
            write!(f, "; {help}")?;
        }
        Ok(())
    }
}

/// At most so many similar problems are reported. The rest are counted in a summary.
const MAX_SIMILAR: usize = 10;
/// At most so many problems are reported in all. The rest are counted in summaries.
pub const MAX_DIAGNOSTICS: usize = 500;
/// The subject that marks a diagnostic as a summary of others.
const SUMMARY_SUBJECT: &str = "left out";

/// Problems in the order in which they were found, each once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnostics {
    reported: Vec<Diagnostic>,
    /// For each summary, by its position: a hash of each problem that it counts, so that none is counted twice.
    summarised: BTreeMap<usize, BTreeSet<u64>>,
}

impl Diagnostic {
    /// Whether both have the same code and patch, and concern the same variable, patch or other top-level entry.
    fn is_similar_to(&self, other: &Self) -> bool {
        if self.severity != other.severity || self.code != other.code {
            return false;
        }
        if self.patch != other.patch || self.object() != other.object() {
            return false;
        }
        // Each key would be an entry of its own, so all such problems in one object count as similar.
        let is_about_a_key =
            [Code::UnknownField, Code::UnknownKey, Code::DuplicateKey].contains(&self.code);
        is_about_a_key || self.top_level_entry().eq(other.top_level_entry())
    }

    /// The tokens of its pointer up to the first list index or, if there is none, up to the second key.
    fn top_level_entry(&self) -> impl Iterator<Item = &str> {
        let pointer = match &self.location {
            Some(location) => location.pointer.as_str(),
            None => "",
        };
        let tokens = pointer.split('/');
        let first_index = tokens.clone().position(|it| it.parse::<usize>().is_ok());
        // The token at position 0 is the empty one before the first slash.
        let last_position = first_index.unwrap_or(2);
        tokens.take(last_position + 1)
    }

    fn is_summary(&self) -> bool {
        self.subject.as_deref() == Some(SUMMARY_SUBJECT)
    }
}

impl Diagnostics {
    /// Adds a problem unless it is known already. If there are too many, it is only counted.
    pub fn push(&mut self, new: Diagnostic) {
        let is_same =
            |known: &Diagnostic| known.message == new.message && known.location == new.location;
        if self.iter().any(is_same) {
            return;
        }
        if new.is_summary() || self.has_room_for(&new) {
            self.reported.push(new);
        } else {
            self.summarise(new);
        }
    }

    fn is_full(&self) -> bool {
        self.reported.len() >= MAX_DIAGNOSTICS
    }

    fn has_room_for(&self, new: &Diagnostic) -> bool {
        let similar = self.iter().filter(|known| known.is_similar_to(new));
        !self.is_full() && similar.count() < MAX_SIMILAR
    }

    /// Counts a problem in the summary of those like it, and starts that summary if there is none.
    fn summarise(&mut self, new: Diagnostic) {
        let mut hasher = DefaultHasher::new();
        new.message.hash(&mut hasher);
        new.location.hash(&mut hasher);

        let position = match self.position_of_summary(&new) {
            Some(position) => position,
            None => {
                self.reported.push(Diagnostic {
                    help: None,
                    log: String::new(),
                    ..new.with_subject(SUMMARY_SUBJECT)
                });
                self.reported.len() - 1
            }
        };
        let counted = self.summarised.entry(position).or_default();
        counted.insert(hasher.finish());
        self.reported[position].message =
            format!("and {} more like those, from here on", counted.len());
    }

    fn position_of_summary(&self, new: &Diagnostic) -> Option<usize> {
        self.summarised.keys().copied().find(|&position| {
            let summary = &self.reported[position];
            // When the list is full, one summary for each code must do, or the summaries would grow without limit.
            let has_same_code = summary.severity == new.severity && summary.code == new.code;
            summary.is_similar_to(new) || (self.is_full() && has_same_code)
        })
    }

    pub fn has_errors(&self) -> bool {
        self.reported
            .iter()
            .any(|diagnostic| diagnostic.severity == Severity::Error)
    }

    pub fn is_empty(&self) -> bool {
        self.reported.is_empty()
    }

    pub fn retain(&mut self, is_kept: impl FnMut(&Diagnostic) -> bool) {
        self.reported.retain(is_kept);
        // The summaries may have moved, so they count no further. Their messages keep the counts so far.
        self.summarised.clear();
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Diagnostic> {
        self.reported.iter()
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
        for diagnostic in &mut self.reported {
            diagnostic.cluster = Some(cluster.clone());
        }
        self
    }

    /// A way to add diagnostics that all point into one object. `code` is the one that plain errors get.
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
            reported: vec![diagnostic],
            ..Self::default()
        }
    }
}

impl Extend<Diagnostic> for Diagnostics {
    fn extend<I: IntoIterator<Item = Diagnostic>>(&mut self, diagnostics: I) {
        for diagnostic in diagnostics {
            self.push(diagnostic);
        }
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
        self.reported.into_iter()
    }
}

/// The errors alone, one to a line.
impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let errors = self
            .iter()
            .filter(|diagnostic| diagnostic.severity == Severity::Error);
        let lines: Vec<String> = errors.map(ToString::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Diagnostics {}

/// Adds diagnostics about one object.
pub(crate) struct Report<'a> {
    object: &'a Key,
    /// The code that [`Report::error`] uses.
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
    let shown: Vec<&str> = names.iter().take(SHOWN).map(AsRef::as_ref).collect();
    let shown = shown.join(", ");
    if names.len() > SHOWN {
        format!("{shown} and {} more", names.len() - SHOWN)
    } else {
        shown
    }
}
