//! Which topology controller the management cluster runs.

use capi_rollout::{ignored_by_stock, malformed_changes};
use capi_topology::{Controller, Diagnostic};
use serde_json::Value;

#[derive(clap::Args)]
pub(crate) struct ControllerFlag {
    /// Whose behaviour to predict
    #[arg(long, value_enum, default_value = "stock")]
    controller: Whose,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Whose {
    Stock,
    Host,
}

impl ControllerFlag {
    pub(crate) fn controller(&self) -> Controller {
        match self.controller {
            Whose::Stock => Controller::Stock,
            Whose::Host => Controller::Host,
        }
    }

    /// What is wrong with the labels and annotations by which a Cluster or class asks for a staged rollout.
    pub(crate) fn judge_staging(&self, object: &Value) -> impl Iterator<Item = Diagnostic> + use<> {
        let ignored = ignored_by_stock(object).filter(|_| self.controller() == Controller::Stock);
        malformed_changes(None, object).into_iter().chain(ignored)
    }
}
