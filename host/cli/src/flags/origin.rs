//! What `pack` and `push` record of where a module came from.

use capi_extension::Url;
use capi_modules::Origin;
use clap::builder::NonEmptyStringValueParser;

/// Nothing is looked up in git or the environment, so the same command gives the same digest anywhere.
#[derive(clap::Args)]
pub(crate) struct OriginFlags {
    /// Record this URL as the repository of the module's code. `plan` shows it to reviewers
    #[arg(long, value_name = "URL", value_parser = source)]
    source: Option<String>,
    /// Record this as the revision of the module's code, such as a commit's hash
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    revision: Option<String>,
}

impl OriginFlags {
    pub(crate) fn origin(&self) -> Origin {
        Origin {
            source: self.source.clone(),
            revision: self.revision.clone(),
        }
    }
}

fn source(text: &str) -> Result<String, String> {
    let Ok(url) = Url::parse(text) else {
        return Err("write a URL, such as https://git.example.com/team/patches".to_owned());
    };
    // In CI, a checkout's remote often has a token as its user or password.
    let has_user = !url.username().is_empty() && url.scheme() != "ssh";
    if has_user || url.password().is_some() {
        return Err("leave out the login, as everyone who reads a plan would see it".to_owned());
    }
    Ok(text.to_owned())
}
