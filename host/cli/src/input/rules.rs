//! The flags that choose the rules by which objects are admitted and rendered.

use capi_manifests::Rules;
use capi_topology::Release;

use crate::flags::WorkLimitFlags;

#[derive(clap::Args)]
pub(crate) struct RuleFlags {
    /// Behave as this release of Cluster API does: 1.13, 1.14, 1.15, or a patch release such as 1.14.2 [default: 1.14]
    #[arg(long, value_name = "RELEASE")]
    pub(crate) cluster_api: Option<Release>,
    /// How to treat an unknown field, or a value above a size limit in Cluster API's CRDs
    #[arg(long, value_enum, value_name = "MODE", default_value = "strict")]
    validate: Validation,
    #[command(flatten)]
    work_limit: WorkLimitFlags,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Validation {
    /// Report it as an error
    #[value(alias = "true")]
    Strict,
    /// Report it as a warning, and drop an unknown field
    Warn,
}

impl RuleFlags {
    pub(crate) fn release(&self) -> Release {
        self.cluster_api.unwrap_or_default()
    }

    pub(crate) fn for_reading<'a>(&self, namespace: &'a str) -> Rules<'a> {
        Rules {
            release: self.release(),
            is_lenient: self.validate == Validation::Warn,
            namespace,
            warns_of_duplicates: true,
        }
    }

    pub(crate) fn options(&self, skipped_patches: &[String]) -> capi_topology::Options {
        capi_topology::Options {
            release: self.release(),
            skipped_patches: skipped_patches.to_vec(),
            tolerate_unknown_fields: self.validate == Validation::Warn,
            budget: self.work_limit.limits(),
        }
    }
}
