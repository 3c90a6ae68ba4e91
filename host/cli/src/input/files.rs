//! From paths to files and their documents.

use std::{
    fmt, fs,
    io::{self, Read},
    ops::Range,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use anyhow::{Context, bail, ensure};
use capi_topology::{Code, Diagnostic, Location};
use walkdir::WalkDir;

use super::lines::Lines;

const CHART: &str = "Chart.yaml";

pub(crate) struct File {
    pub(crate) name: String,
    pub(crate) text: String,
    /// Whether the name is a path that can be opened. That is not so for a pipe or a file of an earlier revision.
    pub(crate) is_on_disk: bool,
    pub(super) is_from_folder: bool,
    /// This index is built only if a place in the file is asked for.
    lines: OnceLock<Lines>,
}

/// A range of bytes in a file, at which a diagnostic points.
#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) file: Arc<File>,
    pub(crate) bytes: Range<usize>,
    /// The field that is written there, with its pointer in the API version of the manifest.
    pub(crate) field: Option<Location>,
}

impl Place {
    /// The chart's file from which `helm template` says that this document came.
    pub(crate) fn helm_source(&self) -> Option<&str> {
        let source = self.file.lines().helm_source_at(self.bytes.start)?;
        Some(self.file.text[source].trim())
    }

    pub(crate) fn line(&self) -> usize {
        self.file.lines().number_at(self.bytes.start)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.name, self.line())
    }
}

/// A file that is to be read.
pub(crate) struct Found {
    pub(crate) path: PathBuf,
    /// The name to show in place of the path.
    pub(crate) alias: Option<String>,
    /// The file or folder that the user named.
    pub(super) given: PathBuf,
    /// Whether it is acceptable for `given` to hold no object.
    pub(super) may_be_empty: bool,
    is_from_folder: bool,
}

impl From<&Path> for Found {
    fn from(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            alias: None,
            given: path.to_owned(),
            may_be_empty: false,
            is_from_folder: false,
        }
    }
}

/// Replaces each folder by the manifests below it, in the order of their names. Hidden files and Helm charts are left
/// out. Returns the manifests and the folders of the charts.
pub(crate) fn expand(
    paths: &[PathBuf],
    may_be_empty: bool,
) -> anyhow::Result<(Vec<Found>, Vec<PathBuf>)> {
    let mut files = Vec::new();
    let mut charts = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.as_path().into());
            continue;
        }
        let found_before = files.len() + charts.len();
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name();
        for entry in walk.into_iter().filter_entry(|entry| !is_left_out(entry)) {
            let entry =
                entry.with_context(|| format!("cannot read the folder {}", path.display()))?;
            if entry.file_name() == CHART {
                charts.extend(entry.path().parent().map(Path::to_owned));
            } else if entry.file_type().is_file() && is_manifest(entry.path()) {
                files.push(Found {
                    path: entry.into_path(),
                    alias: None,
                    given: path.clone(),
                    may_be_empty,
                    is_from_folder: true,
                });
            }
        }
        let has_any = may_be_empty || files.len() + charts.len() > found_before;
        ensure!(
            has_any,
            "the folder {} holds no .yaml, .yml or .json file",
            path.display()
        );
    }
    Ok((files, charts))
}

fn is_left_out(entry: &walkdir::DirEntry) -> bool {
    // The user named this folder, so it is read even if it is hidden.
    if entry.depth() == 0 {
        return false;
    }
    let name = entry.file_name().to_string_lossy();
    if name.starts_with('.') {
        return true;
    }
    name != CHART && is_part_of_chart(&name) && entry.path().with_file_name(CHART).is_file()
}

/// Whether a file or folder of this name belongs to Helm if it lies beside a `Chart.yaml`.
pub(crate) fn is_part_of_chart(name: &str) -> bool {
    [CHART, "templates", "charts", "ci"].contains(&name) || name.starts_with("values")
}

pub(crate) fn is_manifest(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        ["yaml", "yml", "json"]
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
    })
}

type Problem = (Diagnostic, Place);

impl File {
    pub(super) fn name_of(path: &Path) -> String {
        if path == "-" {
            "stdin".to_owned()
        } else {
            path.display().to_string()
        }
    }

    pub(crate) fn read(found: &Found) -> anyhow::Result<Arc<Self>> {
        let is_stdin = found.path == Path::new("-");
        let name = match &found.alias {
            Some(alias) => alias.clone(),
            None => Self::name_of(&found.path),
        };
        let is_on_disk = found.alias.is_none() && found.path.is_file();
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
            let file = fs::File::open(&found.path).with_context(unreadable)?;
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
        Ok(Arc::new(Self {
            name,
            text,
            is_on_disk,
            is_from_folder: found.is_from_folder,
            lines: OnceLock::new(),
        }))
    }

    pub(crate) fn lines(&self) -> &Lines {
        self.lines.get_or_init(|| Lines::of(&self.text))
    }

    pub(crate) fn documents(self: &Arc<Self>) -> Result<Vec<capi_yaml::Document>, Box<Problem>> {
        capi_yaml::documents(&self.text).map_err(|error| {
            let place = Place {
                file: self.clone(),
                bytes: error.offset..error.offset,
                field: None,
            };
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
