//! Standard streams for a snapshot. Go opens them as it starts, and a snapshot holds their numbers, but not wasmtime's
//! table behind those. Opening them again in the same order gives them the same numbers.

use wasm_encoder::{
    CodeSection, ComponentSection, EntityType, Function, FunctionSection, ImportSection,
    InstanceSection, Module, ModuleArg, ModuleSection, StartSection, TypeSection, ValType,
};
use wasmparser::{Instance, Parser, Payload};

/// In the order in which the WASI adapter opens them.
const STREAMS: [&str; 3] = ["stdin", "stdout", "stderr"];

/// Makes the component open them as the last step of instantiating.
pub(super) fn reopen(component: &mut Vec<u8>) -> Option<()> {
    let (mut modules, mut interfaces) = (0, None);
    for payload in Parser::new(0).parse_all(component) {
        match payload.ok()? {
            // The component is one that we wrapped, so no module is nested deeper.
            Payload::ModuleSection { .. } => modules += 1,
            Payload::InstanceSection(instances) => {
                interfaces = instances
                    .into_iter()
                    .flatten()
                    .find_map(|it| stream_interfaces(&it))
                    .or(interfaces);
            }
            _ => {}
        }
    }
    let interfaces = interfaces?;
    ModuleSection(&opener()).append_to_component(component);
    InstanceSection::new()
        .instantiate(modules, interfaces)
        .append_to_component(component);
    Some(())
}

/// What the adapter was given to open them with, if this is its instance.
fn stream_interfaces(instance: &Instance<'_>) -> Option<Vec<(&'static str, ModuleArg)>> {
    let Instance::Instantiate { args, .. } = instance else {
        return None;
    };
    let interface = |stream| {
        args.iter()
            .find(|arg| arg.name.starts_with(&format!("wasi:cli/{stream}@")))
    };
    STREAMS
        .into_iter()
        .map(|stream| Some((stream, ModuleArg::Instance(interface(stream)?.index))))
        .collect()
}

/// A module whose start function opens each.
fn opener() -> Module {
    let (mut types, mut imports, mut start) =
        (TypeSection::new(), ImportSection::new(), Function::new([]));
    types.ty().function([], [ValType::I32]);
    types.ty().function([], []);
    for stream in STREAMS {
        start.instructions().call(imports.len()).drop();
        imports.import(stream, &format!("get-{stream}"), EntityType::Function(0));
    }
    start.instructions().end();

    let mut module = Module::new();
    module
        .section(&types)
        .section(&imports)
        .section(FunctionSection::new().function(1));
    module
        .section(&StartSection {
            function_index: imports.len(),
        })
        .section(CodeSection::new().function(&start));
    module
}
