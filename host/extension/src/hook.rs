//! The three topology mutation hooks, and the names that the Runtime SDK derives from them.

use capi_hooks::API_VERSION;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Hook {
    GeneratePatches,
    ValidateTopology,
    DiscoverVariables,
}

impl Hook {
    pub(crate) const ALL: [Self; 3] = [
        Self::GeneratePatches,
        Self::ValidateTopology,
        Self::DiscoverVariables,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::GeneratePatches => "GeneratePatches",
            Self::ValidateTopology => "ValidateTopology",
            Self::DiscoverVariables => "DiscoverVariables",
        }
    }

    /// The one handler that we have for this hook, whatever the module.
    pub(crate) fn our_handler(self) -> &'static str {
        match self {
            Self::GeneratePatches => "generate",
            Self::ValidateTopology => "validate",
            Self::DiscoverVariables => "discover",
        }
    }
}

/// The URL path at which Cluster API calls a handler.
pub(crate) fn path(hook: &str, handler: &str) -> String {
    format!("/{API_VERSION}/{hook}/{handler}").to_lowercase()
}
