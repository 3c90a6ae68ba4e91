//! A file's text and documents, and places in it.

use std::{
    fmt, fs,
    io::{self, Read},
    ops::Range,
    path::Path,
    sync::{Arc, OnceLock},
};

use anyhow::{Context, bail, ensure};
use capi_topology::{Code, Diagnostic, Location};

use crate::lines::Lines;

pub struct File {
    pub name: String,
    pub text: String,
    /// Whether the name is a path that can be opened. That is not so for a pipe, a build or an earlier revision.
    pub is_on_disk: bool,
    /// This index is built only if a place in the file is asked for.
    lines: OnceLock<Lines>,
}

/// A range of bytes in a file, at which a diagnostic points.
#[derive(Clone)]
pub struct Place {
    pub file: Arc<File>,
    pub bytes: Range<usize>,
    /// The field that is written there, with its pointer in the API version of the manifest.
    pub field: Option<Location>,
    /// Whether kustomize has set the field to something other than what is written there.
    pub is_patched: bool,
}

/// An error or a warning from reading.
#[derive(Clone)]
pub struct Problem {
    pub diagnostic: Diagnostic,
    /// If there is none, the diagnostic's location may still lead to one.
    pub place: Option<Place>,
}

impl From<Diagnostic> for Problem {
    fn from(diagnostic: Diagnostic) -> Self {
        Self {
            diagnostic,
            place: None,
        }
    }
}

impl Place {
    pub(crate) fn new(file: &Arc<File>, bytes: Range<usize>) -> Self {
        Self {
            file: file.clone(),
            bytes,
            field: None,
            is_patched: false,
        }
    }

    pub(crate) fn with(self, diagnostic: Diagnostic) -> Problem {
        Problem {
            diagnostic,
            place: Some(self),
        }
    }

    /// The chart's file from which `helm template` says that this document came.
    pub fn helm_source(&self) -> Option<&str> {
        let source = self.file.lines().helm_source_at(self.bytes.start)?;
        Some(self.file.text[source].trim())
    }

    pub fn line(&self) -> usize {
        self.file.lines().number_at(self.bytes.start)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.name, self.line())
    }
}

impl File {
    pub(crate) fn new(name: String, text: String, is_on_disk: bool) -> Arc<Self> {
        Arc::new(Self {
            name,
            text,
            is_on_disk,
            lines: OnceLock::new(),
        })
    }

    pub(crate) fn name_of(path: &Path) -> String {
        if path == "-" {
            "stdin".to_owned()
        } else {
            path.display().to_string()
        }
    }

    /// Reads stdin if the path is `-`.
    pub fn read(path: &Path) -> anyhow::Result<Arc<Self>> {
        Self::read_as(path, Self::name_of(path), path.is_file())
    }

    pub(crate) fn read_as(
        path: &Path,
        name: String,
        is_on_disk: bool,
    ) -> anyhow::Result<Arc<Self>> {
        let is_stdin = path == "-";
        let limit = capi_yaml::MAX_BYTES as u64;
        let unreadable = || format!("cannot read {name}");
        let too_large = || {
            format!(
                "{name} is larger than the limit of {} MiB for one file",
                limit >> 20
            )
        };
        let reader: Box<dyn Read> = if is_stdin {
            Box::new(io::stdin())
        } else {
            let file = fs::File::open(path).with_context(unreadable)?;
            ensure!(
                file.metadata().with_context(unreadable)?.len() <= limit,
                too_large()
            );
            Box::new(file)
        };
        let text = match io::read_to_string(reader.take(limit + 1)) {
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                bail!("{name} is not UTF-8 text; save it as UTF-8")
            }
            read => read.with_context(unreadable)?,
        };
        ensure!(text.len() as u64 <= limit, too_large());
        Ok(Self::new(name, text, is_on_disk))
    }

    pub fn lines(&self) -> &Lines {
        self.lines.get_or_init(|| Lines::of(&self.text))
    }

    pub fn documents(
        self: &Arc<Self>,
    ) -> Result<Vec<capi_yaml::Document>, Box<(Diagnostic, Place)>> {
        capi_yaml::documents(&self.text).map_err(|error| {
            let place = Place::new(self, error.offset..error.offset);
            let problem =
                Code::Unreadable.error(format!("invalid YAML or JSON: {}", error.message));
            Box::new((
                problem.help(invisible_cause(&self.text, place.line())),
                place,
            ))
        })
    }
}

/// Names a cause of a syntax error that the user could not see in a snippet.
fn invisible_cause(text: &str, line: usize) -> Option<String> {
    if text.contains('\r') && !text.contains('\n') {
        return Some(
            "the lines end in CR alone, which kubectl cannot split either; save the file with LF or CRLF".into(),
        );
    }
    // The parser notices a bad key only on the line after it, so look at the line before as well.
    for (number, text) in (1..).zip(text.lines()).skip(line.saturating_sub(2)).take(2) {
        if text.contains('\u{a0}') {
            return Some(format!(
                "line {number} has a no-break space (U+00A0); use a plain one"
            ));
        }
    }
    None
}
