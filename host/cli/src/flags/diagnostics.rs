//! Which warnings are told, and how.

use capi_topology::Allowance;

use crate::print::{Reporter, github};

#[derive(clap::Args)]
pub(crate) struct DiagnosticFlags {
    /// Accept the warnings with this code, for all patches or for one (repeatable)
    #[arg(long, value_name = "CODE[:PATCH]", value_delimiter = ',')]
    allow: Vec<Allowance>,
    /// Also write each diagnostic to stderr in the form that puts it on its line in a pull request
    #[arg(long, value_enum, value_name = "FORMAT")]
    annotations: Option<Annotations>,
    #[command(flatten)]
    sensitive: SensitiveFlag,
}

#[derive(clap::Args)]
pub(crate) struct SensitiveFlag {
    /// Do not mask passwords, tokens, keys and sensitive variables in diagnostics and plans
    #[arg(long)]
    show_sensitive: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Annotations {
    Github,
}

impl DiagnosticFlags {
    pub(crate) fn reporter(&self) -> Reporter {
        self.annotations
            .inspect(|Annotations::Github| github::turn_on());
        Reporter::new(&self.allow, self.sensitive.show_sensitive)
    }
}

impl SensitiveFlag {
    pub(crate) fn reporter(&self) -> Reporter {
        Reporter::new(&[], self.show_sensitive)
    }
}
