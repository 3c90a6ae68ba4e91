//! Removes the empty data segments from a snapshot.
//!
//! Wizer, which takes the snapshot, leaves an empty segment for each that the module had, in case its code names one.
//! Go's linker writes tens of thousands, and wasmtime would set up every one for every call.

use wasm_encoder::{Component, DataSection, Module, ModuleSection, RawSection};
use wasmparser::{DataKind, DataSectionReader, Parser, Payload};

/// The component is one that we wrapped, so none of its modules is nested deeper.
pub(super) fn without_leftovers(component: &[u8]) -> wasmparser::Result<Vec<u8>> {
    let mut copy = Component::new();
    let mut copied_until = 0;
    for payload in Parser::new(0).parse_all(component) {
        let payload = payload?;
        let Some((id, range)) = payload.as_section() else {
            continue;
        };
        // The parser also yields the sections inside a module, which were copied with it.
        if range.start < copied_until {
            continue;
        }
        copied_until = range.end;
        let data = &component[range];
        if matches!(payload, Payload::ModuleSection { .. }) {
            copy.section(&ModuleSection(&module_without_leftovers(data)?));
        } else {
            copy.section(&RawSection { id, data });
        }
    }
    Ok(copy.finish())
}

fn module_without_leftovers(module: &[u8]) -> wasmparser::Result<Module> {
    let mut copy = Module::new();
    let mut may_name_segments = false;
    for payload in Parser::new(0).parse_all(module) {
        let payload = payload?;
        let Some((id, range)) = payload.as_section() else {
            continue;
        };
        // Code can name a segment only if this section is there.
        if matches!(payload, Payload::DataCountSection { .. }) {
            may_name_segments = true;
        }
        if let Payload::DataSection(segments) = payload
            && !may_name_segments
        {
            copy.section(&active_segments(module, segments)?);
        } else {
            let data = &module[range];
            copy.section(&RawSection { id, data });
        }
    }
    Ok(copy)
}

/// Active segments fill the memory of a new instance. The leftovers are all of the other kind.
fn active_segments(
    module: &[u8],
    segments: DataSectionReader<'_>,
) -> wasmparser::Result<DataSection> {
    let mut active = DataSection::new();
    for segment in segments {
        let segment = segment?;
        if matches!(segment.kind, DataKind::Active { .. }) {
            active.raw(&module[segment.range]);
        }
    }
    Ok(active)
}
