//! Standard streams for a snapshot. Go opens them as it starts, and a snapshot holds their numbers, but not wasmtime's
//! table behind those. Opening them again in the same order gives them the same numbers.

use wasm_encoder::{
    CodeSection, ComponentSection, EntityType, Function, FunctionSection, ImportSection,
    InstanceSection, Module, ModuleArg, ModuleSection, StartSection, TypeSection, ValType,
};
use wasmparser::{Instance, Parser, Payload};

/// In the order in which the WASI adapter opens them.
const STREAMS: [&str; 3] = ["stdin", "stdout", "stderr"];

/// The core instances through which each stream is opened, by the stream's name.
type Interfaces = Vec<(&'static str, ModuleArg)>;

/// Makes the component open the streams as the last step of instantiating. `None` if it has no way to.
pub(super) fn reopen(component: &mut Vec<u8>) -> Option<()> {
    let mut modules = 0;
    let mut interfaces = None;
    for payload in Parser::new(0).parse_all(component) {
        match payload.ok()? {
            // The component is one that we wrapped, so no module is nested deeper.
            Payload::ModuleSection { .. } => modules += 1,
            Payload::InstanceSection(instances) => {
                let mut instances = instances.into_iter().flatten();
                if let Some(found) = instances.find_map(|it| stream_interfaces(&it)) {
                    interfaces = Some(found);
                }
            }
            _ => {}
        }
    }
    let interfaces = interfaces?;
    // Modules are numbered from zero, so their count is the number of the one that we add.
    ModuleSection(&opener()).append_to_component(component);
    InstanceSection::new()
        .instantiate(modules, interfaces)
        .append_to_component(component);
    Some(())
}

/// `None` unless this is the WASI adapter's instance, which was given an interface for each stream.
fn stream_interfaces(instance: &Instance<'_>) -> Option<Interfaces> {
    let Instance::Instantiate { args, .. } = instance else {
        return None;
    };
    let mut interfaces = Vec::new();
    for stream in STREAMS {
        let prefix = format!("wasi:cli/{stream}@");
        let argument = args.iter().find(|arg| arg.name.starts_with(&prefix))?;
        interfaces.push((stream, ModuleArg::Instance(argument.index)));
    }
    Some(interfaces)
}

/// A module whose start function opens each stream.
fn opener() -> Module {
    // Types are numbered in the order in which they are added.
    const GETTER_TYPE: u32 = 0;
    const START_TYPE: u32 = 1;
    let mut types = TypeSection::new();
    types.ty().function([], [ValType::I32]);
    types.ty().function([], []);

    // So are functions, with the imports first.
    let mut imports = ImportSection::new();
    let mut start = Function::new([]);
    for stream in STREAMS {
        let getter = imports.len();
        imports.import(
            stream,
            &format!("get-{stream}"),
            EntityType::Function(GETTER_TYPE),
        );
        start.instructions().call(getter).drop();
    }
    start.instructions().end();
    let function_index = imports.len();

    let mut module = Module::new();
    module.section(&types);
    module.section(&imports);
    module.section(FunctionSection::new().function(START_TYPE));
    module.section(&StartSection { function_index });
    module.section(CodeSection::new().function(&start));
    module
}
