//! From paths to the objects in their documents.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, bail, ensure};
use capi_topology::{Code, Diagnostic, Key, json::text, keys};
use serde_json::Value;
use walkdir::WalkDir;

use super::{Place, Source};

const CHART: &str = "Chart.yaml";

pub(crate) struct File {
    pub(crate) name: String,
    pub(crate) text: String,
    /// Whether its name leads to it, unlike that of a pipe or of an earlier revision.
    pub(crate) is_on_disk: bool,
    /// A folder may hold other YAML beside manifests; a file named by itself may not.
    is_from_folder: bool,
}

pub(crate) struct Found {
    pub(crate) path: PathBuf,
    /// In place of the path.
    pub(crate) alias: Option<String>,
    is_from_folder: bool,
}

impl From<&Path> for Found {
    fn from(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            alias: None,
            is_from_folder: false,
        }
    }
}

/// Replaces each folder by the manifests below it, in the order of their names. Hidden ones are left out, and so are
/// Helm charts, whose folders come second.
pub(crate) fn expand(
    paths: &[PathBuf],
    may_be_empty: bool,
) -> anyhow::Result<(Vec<Found>, Vec<PathBuf>)> {
    let (mut files, mut charts) = (Vec::new(), Vec::new());
    for path in paths {
        if !path.is_dir() {
            files.push(path.as_path().into());
            continue;
        }
        let before = (files.len(), charts.len());
        let is_shown = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let is_charts =
                ["templates", "charts", "ci"].contains(&&*name) || name.starts_with("values");
            entry.depth() == 0
                || !(name.starts_with('.')
                    || is_charts && entry.path().with_file_name(CHART).is_file())
        };
        for entry in WalkDir::new(path)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_shown)
        {
            let entry =
                entry.with_context(|| format!("cannot read the folder {}", path.display()))?;
            if entry.file_name() == CHART {
                charts.extend(entry.path().parent().map(Path::to_owned));
            } else if entry.file_type().is_file() && is_manifest(entry.path()) {
                files.push(Found {
                    path: entry.into_path(),
                    alias: None,
                    is_from_folder: true,
                });
            }
        }
        let has_any = may_be_empty || (files.len(), charts.len()) != before;
        ensure!(
            has_any,
            "the folder {} holds no .yaml, .yml or .json file",
            path.display()
        );
    }
    Ok((files, charts))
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
    pub(crate) fn read(found: &Found) -> anyhow::Result<Arc<Self>> {
        let is_stdin = found.path == Path::new("-");
        let name = if is_stdin {
            "stdin".to_owned()
        } else {
            found.path.display().to_string()
        };
        let (name, is_on_disk) = (
            found.alias.clone().unwrap_or(name),
            found.alias.is_none() && found.path.is_file(),
        );
        let (limit, unreadable) = (capi_yaml::MAX_BYTES as u64, || {
            format!("cannot read {name}")
        });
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
        }))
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

    /// Every object, with Lists unpacked, and every document that should have been one.
    pub(super) fn objects(self: Arc<Self>) -> (Vec<(Value, Source)>, Vec<Problem>) {
        let (mut objects, mut problems) = (Vec::new(), Vec::new());
        match self.documents() {
            Err(problem) => problems.push(*problem),
            Ok(documents) => {
                for document in documents {
                    self.unpack(
                        document.value,
                        Source::new(self.clone(), document.range),
                        &mut objects,
                        &mut problems,
                    );
                }
            }
        }
        (objects, problems)
    }

    fn unpack(
        &self,
        mut value: Value,
        source: Source,
        objects: &mut Vec<(Value, Source)>,
        problems: &mut Vec<Problem>,
    ) {
        let missing: Vec<&str> = ["apiVersion", "kind"]
            .into_iter()
            .filter(|field| text(&value[field]).is_empty())
            .collect();
        if missing.is_empty()
            && text(&value["kind"]).ends_with("List")
            && value["metadata"].get("name").is_none()
        {
            let Value::Array(items) = value["items"].take() else {
                return;
            };
            for (index, item) in items.into_iter().enumerate() {
                self.unpack(item, source.item(index), objects, problems);
            }
        } else if let Some((problem, pointer)) = mistaken_identity(&value) {
            problems.push((problem, source.place(pointer)));
        } else if missing.is_empty() {
            let source = source.written_as(text(&value["apiVersion"]));
            objects.push((value, source));
        } else if missing.len() == 1 || !self.is_from_folder {
            let message = format!(
                "this is not a Kubernetes object: it has no {}",
                missing.join(" and no ")
            );
            problems.push((Code::Unreadable.error(message), source.place("")));
        }
    }
}

/// An object that would otherwise pass for an unrelated one, and be left out without a word.
fn mistaken_identity(object: &Value) -> Option<(Diagnostic, &'static str)> {
    const KINDS: [&str; 8] = [
        "Cluster",
        "ClusterClass",
        "Machine",
        "MachineDeployment",
        "MachineDrainRule",
        "MachineHealthCheck",
        "MachinePool",
        "MachineSet",
    ];
    let Key {
        group, kind, name, ..
    } = Key::of(object);
    if group == keys::GROUP && !KINDS.contains(&kind.as_str()) {
        let nearest = capi_schema::nearest(&kind, KINDS)?;
        let error = Code::Unreadable.error(format!("Cluster API has no kind {kind:?}"));
        return Some((error.help(format!("did you mean {nearest:?}?")), "/kind"));
    }
    let is_looked_up =
        group == keys::GROUP || group.ends_with(keys::GROUP) && kind.ends_with("Template");
    let error = || Code::Unreadable.error(format!("this {kind} needs a metadata.name, as text"));
    (is_looked_up && name.is_empty()).then(|| (error(), "/metadata/name"))
}

/// What a snippet cannot show. The parser notices a bad key only on the line after it.
fn invisible_cause(text: &str, line: usize) -> Option<String> {
    if text.contains('\r') && !text.contains('\n') {
        return Some(
            "the lines end in CR alone, which kubectl cannot split either; save the file with LF or CRLF".into(),
        );
    }
    let mut near = (1..).zip(text.lines()).skip(line.saturating_sub(2)).take(2);
    near.find(|(_, text)| text.contains('\u{a0}'))
        .map(|(line, _)| format!("line {line} has a no-break space (U+00A0); use a plain one"))
}
