//! The two settings that name a module.

/// The setting that pins a module's bytes.
pub const PIN_SETTING: &str = "sha256";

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

    /// Whoever can put modules there: a namespace, the first folder in a registry, or the operator.
    pub(crate) fn owner(self) -> &'a str {
        match self {
            Self::File(_) => "",
            Self::ConfigMap { namespace, .. } => namespace,
            Self::Artifact(artifact) => {
                let repository = artifact.split('@').next().unwrap_or(artifact);
                repository
                    .match_indices('/')
                    .nth(1)
                    .map_or(repository, |(end, _)| &repository[..end])
            }
        }
    }
}

/// Whether the text has the form of a Kubernetes name, and so is safe in a URL or a field selector.
pub fn is_object_name(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.len() <= 253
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
