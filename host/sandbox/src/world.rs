//! The WIT world: its bindings, and turning a file into a component of it.

use std::borrow::Cow;

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wasmparser::{Parser, Payload};
use wasmtime::component::{Component, Linker};
use wit_component::{ComponentEncoder, StringEncoding};

use crate::{
    error::{Cause, Fault},
    wasi::Guest,
};

mod bindings {
    wasmtime::component::bindgen!({ path: "../../wit/1.0.0", world: "module", exports: { default: async }, additional_derives: [Hash] });
}
pub(crate) use bindings::{Module as Exports, ModulePre, capi_wasm::patch::types};

/// The version of the WIT package that this host implements.
pub const INTERFACE_VERSION: &str = "1.0.0";

const WIT: &str = include_str!("../../../wit/1.0.0/patch.wit");
const TYPES_IMPORT: &str = "capi-wasm:patch/types@";
/// Starts the name of the export that gives a core module's version.
const VERSION_EXPORT: &str = "capi-wasm:patch@";
/// What a core module without that export was built for.
const FIRST_VERSION: &str = "1.0.0";
const CORE_EXPORTS: [&str; 5] = ["describe", "generate", "validate", "cabi_realloc", "memory"];

/// What, besides the file, decides the component that a core module becomes.
pub(crate) const WRAPPER_INPUTS: [&[u8]; 2] =
    [WIT.as_bytes(), WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER];

pub(crate) fn invalid(text: impl Into<String>) -> Fault {
    Fault::new(Cause::InvalidModule, text)
}

fn wrong_world(detail: impl std::fmt::Display) -> Fault {
    invalid(format!(
        "does not implement the world capi-wasm:patch/module@{INTERFACE_VERSION}: {detail:#}"
    ))
}

fn check_version(version: &str) -> Result<(), Fault> {
    if version == INTERFACE_VERSION {
        return Ok(());
    }
    Err(invalid(format!(
        "was built for version {version} of the guest interface, and this host implements {INTERFACE_VERSION}"
    )))
}

/// The file itself if it is a component, or a component around it if it is a WASI preview 1 reactor.
pub(crate) fn as_component(file: &[u8]) -> Result<Cow<'_, [u8]>, Fault> {
    if Parser::is_component(file) {
        return Ok(Cow::Borrowed(file));
    }
    if !Parser::is_core_wasm(file) {
        return Err(invalid(
            "is not a WebAssembly component: the file does not start with a WebAssembly header",
        ));
    }
    let exports = core_exports(file)
        .map_err(|error| invalid(format!("is not valid WebAssembly: {error}")))?;
    check_version(declared_version(&exports).unwrap_or(FIRST_VERSION))?;
    if let Some(missing) = CORE_EXPORTS.iter().find(|name| !exports.contains(name)) {
        return Err(wrong_world(format_args!(
            "it is a core module, not a component, and does not export `{missing}`"
        )));
    }
    if exports.contains(&"_start") {
        return Err(wrong_world(
            "it is a command, not a library (in Go, build with -buildmode=c-shared)",
        ));
    }
    wrap(file).map(Cow::Owned)
}

/// Only core modules have one, because toolchains that make components start their runtime while building.
pub(crate) fn has_runtime_to_start(file: &[u8]) -> bool {
    Parser::is_core_wasm(file)
        && core_exports(file).is_ok_and(|exports| exports.contains(&"_initialize"))
}

/// Whether the module is given a program name as its only argument. klog, and so every Kubernetes library for Go, panics
/// without one. But core modules that declare no version have always run with no arguments, and their output must not
/// change.
pub(crate) fn gets_program_name(file: &[u8]) -> bool {
    Parser::is_core_wasm(file)
        && core_exports(file).is_ok_and(|exports| declared_version(&exports).is_some())
}

fn declared_version<'a>(exports: &[&'a str]) -> Option<&'a str> {
    exports
        .iter()
        .find_map(|name| name.strip_prefix(VERSION_EXPORT))
}

fn core_exports(file: &[u8]) -> wasmparser::Result<Vec<&str>> {
    let mut names = Vec::new();
    for payload in Parser::new(0).parse_all(file) {
        if let Payload::ExportSection(section) = payload? {
            for export in section {
                names.push(export?.name);
            }
            break;
        }
    }
    Ok(names)
}

/// Makes a component of a core module, with an adapter from WASI preview 1 to WASI 0.2.
fn wrap(core: &[u8]) -> Result<Vec<u8>, Fault> {
    let mut resolve = wit_parser::Resolve::default();
    let package = resolve
        .push_str("patch.wit", WIT)
        .expect("the bindings were generated from this text");
    let world = resolve
        .select_world(&[package], Some("module"))
        .expect("the bindings were generated for this world");
    let mut core = core.to_vec();
    wit_component::embed_component_metadata(&mut core, &resolve, world, StringEncoding::UTF8)
        .map_err(wrong_world)?;
    let encoder = ComponentEncoder::default()
        .module(&core)
        .map_err(wrong_world)?;
    let mut encoder = encoder
        .adapter(
            WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME,
            WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
        )
        .map_err(wrong_world)?;
    encoder.encode().map_err(wrong_world)
}

/// Checks a component's version, imports and exports, so that a call has only to instantiate it.
pub(crate) fn link(
    linker: &Linker<Guest>,
    component: &Component,
) -> Result<ModulePre<Guest>, Fault> {
    let component_type = component.component_type();
    for (name, _) in component_type.imports(linker.engine()) {
        if let Some(version) = name.strip_prefix(TYPES_IMPORT) {
            check_version(version)?;
        }
    }
    let linked = linker.instantiate_pre(component).map_err(|error| {
        invalid(format!(
            "needs an import that the sandbox does not provide: {error:#}"
        ))
    })?;
    ModulePre::new(linked).map_err(wrong_world)
}
