//! The functions that templates call: a constant table for each topic, searched while parsing.

mod builtins;
mod case;
mod decimal;
mod dicts;
mod encoding;
mod lists;
mod numbers;
mod paths;
mod refused;
mod regex;
mod secrets;
mod signature;
mod text;
mod time;
mod version;

pub(crate) use self::signature::{Body, Call, Function, Parameter};
pub(crate) use self::version::method;
use crate::error::{Fallible, excerpt, suggestion};

const SPRIG: [&[Function]; 12] = [
    text::FUNCTIONS,
    case::FUNCTIONS,
    lists::FUNCTIONS,
    dicts::FUNCTIONS,
    numbers::FUNCTIONS,
    encoding::FUNCTIONS,
    regex::FUNCTIONS,
    version::FUNCTIONS,
    paths::FUNCTIONS,
    time::FUNCTIONS,
    secrets::FUNCTIONS,
    refused::FUNCTIONS,
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Library {
    Builtins,
    Sprig,
}

impl Library {
    /// Sprig comes first because its `slice` hides Go's.
    fn functions(self) -> impl Iterator<Item = &'static Function> {
        let tables: &[&[Function]] = match self {
            Library::Sprig => &SPRIG,
            Library::Builtins => &[],
        };
        tables.iter().copied().flatten().chain(builtins::FUNCTIONS)
    }

    fn get(self, name: &str) -> Option<&'static Function> {
        self.functions()
            .find(|function| function.names.contains(&name))
    }

    pub(crate) fn find(self, name: &str) -> Fallible<&'static Function> {
        self.get(name).ok_or_else(|| {
            let advice = match refused::why_undefined(name) {
                Some(reason) => format!(": {reason}"),
                None if Library::Sprig.get(name).is_some() => {
                    ": this template has only Go's builtins, not Sprig".into()
                }
                None => suggestion(
                    name,
                    self.functions()
                        .flat_map(|function| function.names)
                        .copied(),
                ),
            };
            format!("function \"{}\" not defined{advice}", excerpt(name))
        })
    }
}
