//! Which warnings are reported, and how.

use capi_topology::Allowance;

use crate::print::{Reporter, github};

#[derive(clap::Args)]
pub(crate) struct DiagnosticFlags {
    /// Do not report the warnings with this code, either for all patches or for the one named (repeatable)
    #[arg(long, value_name = "CODE[:PATCH]", value_delimiter = ',')]
    allow: Vec<Allowance>,
    /// Also write each error and warning to stderr as an annotation, which a pull request shows on its line
    #[arg(long, value_enum, value_name = "FORMAT")]
    annotations: Option<Annotations>,
    #[command(flatten)]
    sensitive: SensitiveFlag,
}

#[derive(clap::Args)]
pub(crate) struct SensitiveFlag {
    /// Show passwords, tokens, keys and sensitive variables, which diagnostics and plans otherwise mask
    #[arg(long)]
    show_sensitive: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Annotations {
    Github,
}

impl DiagnosticFlags {
    pub(crate) fn reporter(&self) -> Reporter {
        if let Some(Annotations::Github) = self.annotations {
            github::turn_on();
        }
        Reporter::new(&self.allow, self.sensitive.show_sensitive)
    }
}

impl SensitiveFlag {
    pub(crate) fn reporter(&self) -> Reporter {
        Reporter::new(&[], self.show_sensitive)
    }
}
