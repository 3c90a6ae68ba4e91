//! From a side to its objects, with the problems going to a reporter.

use std::{path::PathBuf, sync::Arc};

use capi_manifests::{File, Input, Problem, Rules, Side};

use crate::{parallel, print::Reporter};

/// Fails if a file cannot be read or parsed. Objects that the API server would refuse are reported and marked.
pub(crate) fn load(
    side: &Side<'_>,
    rules: Rules<'_>,
    reporter: &mut Reporter,
) -> anyhow::Result<Input> {
    let reading = parallel::on_all_cores(|| capi_manifests::read(side, rules))?;
    let sources = &reading.input.sources;
    reporter.hide(reading.secrets);
    for Problem { diagnostic, place } in reading.problems {
        let location = diagnostic.location.clone();
        reporter.add_at(diagnostic, || {
            place.or_else(|| sources.place_as_written(&location?))
        });
    }
    if reading.is_refused {
        return Err(reporter.refuse());
    }
    Ok(reading.input)
}

pub(crate) fn read_all(paths: &[PathBuf]) -> anyhow::Result<Vec<Arc<File>>> {
    paths.iter().map(|path| File::read(path)).collect()
}
