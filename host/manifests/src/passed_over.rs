//! What a folder holds besides manifests: Helm charts and other YAML. No plan follows it, but an edit to it is listed.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;
use capi_fleet::{FILE_KIND, HELM_CHART_KIND};
use capi_topology::ObjectSet;
use serde_json::{Map, Value, json};
use walkdir::WalkDir;

use crate::{
    folder::{is_dead_end, is_part_of_chart},
    input::Input,
};

/// Each chart and file of one side as a document, named by its path below the folder that was `given`.
pub fn passed_over(input: &Input, given: &[PathBuf]) -> anyhow::Result<ObjectSet> {
    let given = &[given, input.flux_root.as_slice()].concat();
    // Two given folders may each have a file of one name.
    let mut contents: BTreeMap<(&str, String), Vec<Value>> = BTreeMap::new();
    for (path, document) in &input.other_yaml {
        let name = name_below(path, given);
        contents
            .entry((FILE_KIND, name))
            .or_default()
            .push(document.clone());
    }
    for chart in &input.charts {
        let name = name_below(chart, given);
        contents
            .entry((HELM_CHART_KIND, name))
            .or_default()
            .push(files_of(chart)?);
    }

    let mut documents = ObjectSet::default();
    for ((kind, name), parts) in contents {
        let content = match <[Value; 1]>::try_from(parts) {
            Ok([only]) => only,
            Err(several) => several.into(),
        };
        let document = json!({"kind": kind, "metadata": {"name": name}, "content": content});
        documents.insert(Arc::new(document));
    }
    Ok(documents)
}

fn name_below(path: &Path, folders: &[PathBuf]) -> String {
    let below = folders
        .iter()
        .find_map(|folder| path.strip_prefix(folder).ok());
    let name = below.unwrap_or(path).display().to_string();
    if name.is_empty() {
        ".".to_owned()
    } else {
        name
    }
}

/// The bytes of each file, by its path.
fn files_of(chart: &Path) -> anyhow::Result<Value> {
    let walk = WalkDir::new(chart).follow_links(true).into_iter();
    let parts = walk.filter_entry(|entry| {
        entry.depth() != 1 || is_part_of_chart(&entry.file_name().to_string_lossy())
    });
    let mut files = Map::new();
    for entry in parts {
        if entry.as_ref().is_err_and(is_dead_end) {
            continue;
        }
        let entry = entry.with_context(|| format!("cannot read the chart {}", chart.display()))?;
        if entry.file_type().is_file() {
            let path = entry.path();
            let bytes =
                fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            let name = path.strip_prefix(chart)?.display().to_string();
            files.insert(name, bytes.escape_ascii().to_string().into());
        }
    }
    Ok(files.into())
}
