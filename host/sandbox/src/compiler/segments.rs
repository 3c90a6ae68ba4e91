//! Wizer leaves an empty data segment for each that a module had, in case its code names one. Go's linker writes tens of
//! thousands, and wasmtime would set up every one for every call.

use wasm_encoder::{Component, DataSection, Module, ModuleSection, RawSection};
use wasmparser::{DataKind, Parser, Payload};

/// The component is one that we wrapped, so none of its modules is nested deeper.
pub(super) fn without_leftovers(component: &[u8]) -> wasmparser::Result<Vec<u8>> {
    let (mut copy, mut nested_until) = (Component::new(), 0);
    for payload in Parser::new(0).parse_all(component) {
        let payload = payload?;
        let Some((id, range)) = payload
            .as_section()
            .filter(|(_, range)| range.start >= nested_until)
        else {
            continue;
        };
        nested_until = range.end;
        match payload {
            Payload::ModuleSection { .. } => copy.section(&ModuleSection(
                &module_without_leftovers(&component[range])?,
            )),
            _ => copy.section(&RawSection {
                id,
                data: &component[range],
            }),
        };
    }
    Ok(copy.finish())
}

fn module_without_leftovers(module: &[u8]) -> wasmparser::Result<Module> {
    let (mut copy, mut may_name_segments) = (Module::new(), false);
    for payload in Parser::new(0).parse_all(module) {
        let payload = payload?;
        let Some((id, range)) = payload.as_section() else {
            continue;
        };
        may_name_segments |= matches!(payload, Payload::DataCountSection { .. });
        match payload {
            Payload::DataSection(segments) if !may_name_segments => {
                let mut active = DataSection::new();
                for segment in segments {
                    let segment = segment?;
                    if matches!(segment.kind, DataKind::Active { .. }) {
                        active.raw(&module[segment.range]);
                    }
                }
                copy.section(&active)
            }
            _ => copy.section(&RawSection {
                id,
                data: &module[range],
            }),
        };
    }
    Ok(copy)
}
