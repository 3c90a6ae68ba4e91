//! The two settings that name a module: its reference and its pin.

use capi_hooks::{Failure, MODULE_SETTING, Settings};

/// The setting that pins a module's bytes.
pub const PIN_SETTING: &str = "sha256";
/// References are kept as cache keys and metric labels, and tenants choose them, so their size needs a bound.
const MAX_REFERENCE_BYTES: usize = 1024;
/// Kubernetes' limit on an object's name.
const MAX_NAME_BYTES: usize = 253;

/// A module as a patch names it.
#[derive(Clone, Copy, Debug)]
pub struct Wanted<'a> {
    pub reference: &'a str,
    pub pin: Option<&'a str>,
    /// `None` waives the check of a ConfigMap's namespace, for DiscoverVariables, which does not say who is calling.
    pub class_namespace: Option<&'a str>,
}

impl<'a> Wanted<'a> {
    pub fn from_settings(
        settings: &'a Settings,
        class_namespace: Option<&'a str>,
    ) -> Result<Self, Failure> {
        let reference = settings.get(MODULE_SETTING).map_or("", String::as_str);
        if reference.is_empty() {
            return Err(Failure::new(format!(
                "the patch names no module: add `{MODULE_SETTING}` to its external.settings"
            )));
        }
        if reference.len() > MAX_REFERENCE_BYTES {
            return Err(Failure::new(format!(
                "the setting {MODULE_SETTING} is over {MAX_REFERENCE_BYTES} bytes long"
            )));
        }
        Ok(Self {
            reference,
            pin: settings.get(PIN_SETTING).map(String::as_str),
            class_namespace,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reference<'a> {
    File(&'a str),
    ConfigMap {
        namespace: &'a str,
        name: &'a str,
    },
    /// What follows `oci://`. Its grammar is slow to check, so that waits until the module is fetched.
    Artifact(&'a str),
}

impl<'a> Reference<'a> {
    pub(crate) fn parse(text: &'a str) -> Result<Self, String> {
        match text.split_once("://") {
            None => Ok(Self::File(text)),
            Some(("oci", artifact)) => Ok(Self::Artifact(artifact)),
            Some(("configmap", path)) => match path.split_once('/') {
                Some((namespace, name)) if is_object_name(namespace) && is_object_name(name) => {
                    Ok(Self::ConfigMap { namespace, name })
                }
                _ => Err("write a ConfigMap as configmap://NAMESPACE/NAME".to_owned()),
            },
            Some((scheme, _)) => Err(format!(
                "{scheme}:// is no source of modules; use a file name, configmap:// or oci://"
            )),
        }
    }

    /// Who can put modules there: a namespace, the first folder in a registry, or the operator, whose name is empty.
    /// Owners take turns at loading, so that one with many modules cannot keep the others waiting.
    pub(crate) fn owner(self) -> &'a str {
        match self {
            Self::File(_) => "",
            Self::ConfigMap { namespace, .. } => namespace,
            Self::Artifact(artifact) => {
                let repository = artifact.split('@').next().unwrap_or(artifact);
                match repository.match_indices('/').nth(1) {
                    Some((second_slash, _)) => &repository[..second_slash],
                    None => repository,
                }
            }
        }
    }
}

/// Whether the text has the form of a Kubernetes name, and so is safe in a URL or a field selector.
pub fn is_object_name(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.len() <= MAX_NAME_BYTES
        && text.starts_with(is_plain)
        && text.chars().all(|c| is_plain(c) || c == '-' || c == '.')
}

/// A pin as a digest: `sha256:` and 64 lower-case hex digits. The setting may leave the prefix out.
pub(crate) fn parse_pin(text: &str) -> Result<String, String> {
    let digits = text.strip_prefix("sha256:").unwrap_or(text);
    if digits.len() != 64 || !digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return Err(format!(
            "the setting {PIN_SETTING} must be 64 hex digits, as `host inspect` prints them"
        ));
    }
    Ok(format!("sha256:{}", digits.to_ascii_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_config_map_needs_two_kubernetes_names() {
        assert_eq!(
            Reference::parse("configmap://a/b.c-1"),
            Ok(Reference::ConfigMap {
                namespace: "a",
                name: "b.c-1"
            })
        );
        for path in [
            "a",
            "a/",
            "/b",
            "a/b/c",
            "../b",
            "a/b,metadata.namespace=c",
            "a/b?watch=1",
            "A/b",
        ] {
            assert!(
                Reference::parse(&format!("configmap://{path}")).is_err(),
                "{path}"
            );
        }
    }

    #[test]
    fn an_unknown_scheme_is_not_taken_for_a_file() {
        assert!(
            Reference::parse("https://example.com/a.wasm")
                .unwrap_err()
                .contains("https://")
        );
    }

    #[test]
    fn a_pin_is_the_same_with_or_without_its_prefix_and_in_either_case() {
        let digest = format!("sha256:{}", "ab".repeat(32));
        assert_eq!(parse_pin(&digest), Ok(digest.clone()));
        assert_eq!(parse_pin(&"AB".repeat(32)), Ok(digest));
        for pin in ["", "abc", &"g".repeat(64)] {
            assert!(parse_pin(pin).is_err(), "{pin}");
        }
    }
}
