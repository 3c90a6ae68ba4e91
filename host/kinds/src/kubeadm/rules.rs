//! What the kubeadm providers' webhooks check beyond the CRD schemas. Every feature gate is assumed to be on.

use std::collections::HashSet;

use capi_schema::{Violation, ViolationKind};
use serde_json::Value;

use super::{KINDS, identify};

const HEALTH_TIMEOUT: &str = "timeouts/controlPlaneComponentHealthCheckSeconds";
const DEFAULT_CA_DAYS: i64 = 3650;
const ARGUMENT_LISTS: [&str; 6] = [
    "clusterConfiguration/apiServer/extraArgs",
    "clusterConfiguration/controllerManager/extraArgs",
    "clusterConfiguration/scheduler/extraArgs",
    "clusterConfiguration/etcd/local/extraArgs",
    "initConfiguration/nodeRegistration/kubeletExtraArgs",
    "joinConfiguration/nodeRegistration/kubeletExtraArgs",
];

/// Empty if the object's kind is not kubeadm's.
pub fn webhook_violations(object: &Value) -> Vec<Violation> {
    let Some((position, _)) = identify(object) else {
        return Vec::new();
    };
    let kind = &KINDS[position];
    let mut rules = Rules {
        object,
        violations: Vec::new(),
    };
    rules.config(kind.config_pointer);
    if let Some(spec) = kind.control_plane_pointer() {
        rules.control_plane(spec, kind.config_pointer);
    }
    rules.violations
}

/// The methods name a field by the JSON pointer of a parent and a path below it.
struct Rules<'a> {
    object: &'a Value,
    violations: Vec<Violation>,
}

impl<'a> Rules<'a> {
    fn at(&self, parent: &str, path: &str) -> &'a Value {
        self.object
            .pointer(&format!("{parent}/{path}"))
            .unwrap_or_default()
    }

    /// Go reads an empty value as an absent one.
    fn has(&self, parent: &str, path: &str) -> bool {
        let value = self.at(parent, path);
        !value.is_null() && value != "" && value.as_object().is_none_or(|fields| !fields.is_empty())
    }

    /// The pointers of a list's entries.
    fn entries(&self, parent: &str, list: &str) -> Vec<String> {
        let count = self.at(parent, list).as_array().map_or(0, Vec::len);
        (0..count)
            .map(|index| format!("{parent}/{list}/{index}"))
            .collect()
    }

    fn refuse(&mut self, parent: &str, path: &str, message: impl Into<String>) {
        self.violations.push(Violation {
            pointer: format!("{parent}/{path}"),
            kind: ViolationKind::Rule,
            message: message.into(),
        });
    }

    fn only_one(&mut self, parent: &str, first: &str, second: &str) {
        if self.has(parent, first) && self.has(parent, second) {
            self.refuse(
                parent,
                second,
                format!("cannot be set together with {first}"),
            );
        }
    }

    fn unique(&mut self, parent: &str, list: &str, key: &str) {
        let mut seen = HashSet::new();
        for entry in self.entries(parent, list) {
            let value = self.at(&entry, key);
            if !seen.insert(value) {
                self.refuse(
                    &entry,
                    key,
                    format!("an earlier entry has the {key} {value} too"),
                );
            }
        }
    }

    fn config(&mut self, config: &str) {
        self.unique(config, "files", "path");
        for list in ARGUMENT_LISTS {
            self.unique(config, list, "name");
        }
        for file in self.entries(config, "files") {
            self.only_one(&file, "content", "contentFrom");
        }
        for user in self.entries(config, "users") {
            self.only_one(&user, "passwd", "passwdFrom");
        }
        let discovery_user = format!("{config}/joinConfiguration/discovery/file/kubeConfig/user");
        self.only_one(&discovery_user, "authProvider", "exec");
        for partition in self.entries(config, "diskSetup/partitions") {
            let parts = self.entries(&partition, "diskLayout");
            let total: f64 = parts
                .iter()
                .filter_map(|part| self.at(part, "percentage").as_f64())
                .sum();
            if total > 100.0 {
                self.refuse(
                    &partition,
                    "diskLayout",
                    format!("adds up to {total} percent"),
                );
            }
        }
        if self.at(config, "format") == "ignition" {
            self.ignition(config);
        } else if self.has(config, "ignition") {
            self.refuse(config, "ignition", "needs format: ignition");
        }
    }

    fn ignition(&mut self, config: &str) {
        const MESSAGE: &str = "is not supported with format: ignition";
        for user in self.entries(config, "users") {
            if self.at(&user, "inactive") == true {
                self.refuse(&user, "inactive", MESSAGE);
            }
        }
        for file in self.entries(config, "files") {
            let encoding = self.at(&file, "encoding");
            if encoding == "gzip" || encoding == "gzip+base64" {
                self.refuse(&file, "encoding", MESSAGE);
            }
        }
        for partition in self.entries(config, "diskSetup/partitions") {
            if self.has(&partition, "tableType") && self.at(&partition, "tableType") != "gpt" {
                self.refuse(&partition, "tableType", MESSAGE);
            }
        }
        for field in ["replaceFS", "partition"] {
            for filesystem in self.entries(config, "diskSetup/filesystems") {
                if self.has(&filesystem, field) {
                    self.refuse(&filesystem, field, MESSAGE);
                }
            }
        }
        if self.has(config, "bootCommands") {
            self.refuse(config, "bootCommands", MESSAGE);
        }
    }

    fn control_plane(&mut self, spec: &str, config: &str) {
        let cluster_config = format!("{config}/clusterConfiguration");
        self.health_timeouts(config);
        self.only_one(&format!("{cluster_config}/etcd"), "local", "external");
        self.image_tags(&cluster_config);
        self.replicas(spec, &cluster_config);
        self.max_surge(spec);
        self.machine_naming(spec);
        self.certificate_validity(spec, &cluster_config);
    }

    fn health_timeouts(&mut self, config: &str) {
        let init = format!("{config}/initConfiguration");
        let join = format!("{config}/joinConfiguration");
        if self.at(&init, HEALTH_TIMEOUT) == self.at(&join, HEALTH_TIMEOUT) {
            return;
        }
        // The violation points at a field that the user has written.
        let parent = if self.has(&init, HEALTH_TIMEOUT) {
            &init
        } else {
            &join
        };
        let message = "must be the same in initConfiguration and joinConfiguration";
        self.refuse(parent, HEALTH_TIMEOUT, message);
    }

    fn image_tags(&mut self, cluster_config: &str) {
        for path in ["dns/imageTag", "etcd/local/imageTag"] {
            let tag = self.at(cluster_config, path).as_str().unwrap_or_default();
            if tag.is_empty() || tag.contains("${") {
                continue;
            }
            let is_tag = tag
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
            let is_version = tag
                .trim_start_matches('v')
                .starts_with(|c: char| c.is_ascii_digit());
            let must_be_version = path.starts_with("dns");
            if !is_tag || (must_be_version && !is_version) {
                self.refuse(
                    cluster_config,
                    path,
                    format!("{tag:?} is no image's version"),
                );
            }
        }
    }

    fn replicas(&mut self, spec: &str, cluster_config: &str) {
        let Some(replicas) = self.at(spec, "replicas").as_i64() else {
            return;
        };
        if replicas < 1 {
            self.refuse(spec, "replicas", "must be at least 1");
        } else if replicas % 2 == 0 && !self.has(cluster_config, "etcd/external") {
            self.refuse(spec, "replicas", "must be odd, unless etcd is external");
        }
    }

    fn max_surge(&mut self, spec: &str) {
        let replicas = self.at(spec, "replicas").as_i64();
        let has_few_replicas = replicas.is_some_and(|count| count < 3);
        for path in [
            "rollout/strategy/rollingUpdate/maxSurge",
            "rolloutStrategy/rollingUpdate/maxSurge",
        ] {
            match self.at(spec, path).as_i64() {
                Some(0) if has_few_replicas => {
                    self.refuse(spec, path, "can be 0 only with at least 3 replicas")
                }
                None | Some(0 | 1) => {}
                Some(_) => self.refuse(spec, path, "must be 0 or 1"),
            }
        }
    }

    fn machine_naming(&mut self, spec: &str) {
        for path in ["machineNaming/template", "machineNamingStrategy/template"] {
            let template = self.at(spec, path).as_str().unwrap_or_default();
            if !template.is_empty() && !template.contains("{{ .random }}") {
                self.refuse(spec, path, "must hold {{ .random }}");
            }
        }
    }

    fn certificate_validity(&mut self, spec: &str, cluster_config: &str) {
        let Some(days) = self
            .at(cluster_config, "certificateValidityPeriodDays")
            .as_i64()
        else {
            return;
        };
        let ca_days = self.at(cluster_config, "caCertificateValidityPeriodDays");
        let ca_days = ca_days.as_i64().unwrap_or(DEFAULT_CA_DAYS);
        if days > ca_days {
            let message = format!("outlasts the CA's {ca_days} days");
            self.refuse(cluster_config, "certificateValidityPeriodDays", message);
        }
        for path in [
            "rollout/before/certificatesExpiryDays",
            "rolloutBefore/certificatesExpiryDays",
        ] {
            // Otherwise even a new machine would be due for replacement.
            if let Some(expiry_days) = self.at(spec, path).as_i64()
                && expiry_days >= days
            {
                let message = format!("must be less than the certificates' {days} days");
                self.refuse(spec, path, message);
            }
        }
    }
}
