//! Which topology controller the management cluster runs.

use capi_rollout::{ignored_by_stock, malformed_changes};
use capi_topology::{Controller, Diagnostic, Key, Objects, class_of};
use serde_json::Value;

#[derive(clap::Args)]
pub(crate) struct ControllerFlag {
    /// The topology controller to predict: stock Cluster API's, or `host controller`
    #[arg(long, value_enum, default_value = "stock")]
    controller: Choice,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Choice {
    Stock,
    Host,
}

impl ControllerFlag {
    pub(crate) fn controller(&self) -> Controller {
        match self.controller {
            Choice::Stock => Controller::Stock,
            Choice::Host => Controller::Host,
        }
    }

    /// What is wrong with the labels and annotations by which a Cluster or class asks for a staged rollout. A
    /// Cluster's class is looked for in `objects`.
    pub(crate) fn staging_diagnostics(
        &self,
        object: &Value,
        objects: &dyn Objects,
    ) -> Vec<Diagnostic> {
        let mut diagnostics = malformed_changes(None, object);
        if self.controller() == Controller::Host {
            return diagnostics;
        }
        if !Key::of(object).is("Cluster") {
            diagnostics.extend(ignored_by_stock(object, object));
        } else if let Ok(Some(class)) = objects.get(&class_of(object), None) {
            diagnostics.extend(ignored_by_stock(object, &class));
        }
        diagnostics
    }
}
