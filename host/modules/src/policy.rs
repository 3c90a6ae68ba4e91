//! Which references a ClusterClass may use.

use crate::{reference::PIN_SETTING, registry::OciReference};

#[derive(Clone, Debug)]
pub enum Policy {
    /// A person runs their own files with their own rights: any source, pinned or not.
    Workstation,
    /// Tenants write the classes, and the host holds rights that they lack.
    Cluster {
        /// Namespaces whose ConfigMaps every class may use.
        shared_namespaces: Vec<String>,
        /// Each is `HOST[:PORT]`, or that and a path to allow only the repositories under it.
        allowed_registries: Vec<String>,
    },
}

impl Policy {
    pub(crate) fn check_config_map(
        &self,
        namespace: &str,
        is_pinned: bool,
        class_namespace: Option<&str>,
    ) -> Result<(), String> {
        let Self::Cluster {
            shared_namespaces, ..
        } = self
        else {
            return Ok(());
        };
        if !is_pinned {
            return Err(format!(
                "a ConfigMap must be pinned: add the setting {PIN_SETTING} that `host pack` prints"
            ));
        }
        let Some(own) = class_namespace else {
            return Ok(());
        };
        let is_shared = shared_namespaces.iter().any(|shared| shared == namespace);
        if own != namespace && !is_shared {
            return Err(format!(
                "the ConfigMap must be in the ClusterClass's namespace ({own:?}) or in one named by --shared-namespace"
            ));
        }
        Ok(())
    }

    pub(crate) fn check_artifact(&self, artifact: &OciReference) -> Result<(), String> {
        let Self::Cluster {
            allowed_registries, ..
        } = self
        else {
            return Ok(());
        };
        // With a slash after each, a prefix matches only whole host names and path segments.
        let repository = format!("{}/{}/", artifact.registry(), artifact.repository());
        let allows = |allowed: &String| {
            let prefix = format!("{}/", allowed.trim_end_matches('/'));
            repository.starts_with(&prefix)
        };
        if !allowed_registries.iter().any(allows) {
            let repository = repository.trim_end_matches('/');
            return Err(format!(
                "the registry is not allowed: no --allow-registry covers {repository}"
            ));
        }
        if artifact.digest().is_none() {
            return Err(
                "a tag can move: name the module by digest (@sha256:...), as `host push` prints it"
                    .to_owned(),
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(allowed: &str, repository: &str) -> bool {
        let policy = Policy::Cluster {
            shared_namespaces: vec![],
            allowed_registries: vec![allowed.to_owned()],
        };
        policy
            .check_artifact(
                &format!("{repository}@sha256:{}", "0".repeat(64))
                    .parse()
                    .unwrap(),
            )
            .is_ok()
    }

    #[test]
    fn an_allowed_registry_covers_whole_host_names_and_path_segments_only() {
        assert!(allows("registry.test", "registry.test/a/b"));
        assert!(allows("registry.test/a/", "registry.test/a/b"));
        assert!(allows("registry.test/a/b", "registry.test/a/b"));
        assert!(!allows("registry.test", "registry.test.example/a"));
        assert!(!allows("registry.test", "registry.test:5000/a"));
        assert!(!allows("registry.test/a", "registry.test/ab"));
        assert!(!allows("", "registry.test/a"));
    }
}
