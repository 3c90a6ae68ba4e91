//! The kubeadm providers' rules that no structure expresses. Feature gates are taken to be on.

use std::collections::HashSet;

use capi_schema::{Violation, ViolationKind};
use serde_json::Value;

use super::{CONTROL_PLANE, KINDS, identify};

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
    let Some((kind, _)) = identify(object) else {
        return Vec::new();
    };
    let (mut rules, (_, group, config)) = (
        Rules {
            object,
            found: Vec::new(),
        },
        KINDS[kind],
    );
    rules.config(config);
    if group == CONTROL_PLANE {
        rules.control_plane(config.trim_end_matches("/kubeadmConfigSpec"), config);
    }
    rules.found
}

struct Rules<'a> {
    object: &'a Value,
    found: Vec<Violation>,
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
        (0..self.at(parent, list).as_array().map_or(0, Vec::len))
            .map(|at| format!("{parent}/{list}/{at}"))
            .collect()
    }

    fn refuse_if(&mut self, is_broken: bool, parent: &str, path: &str, message: impl ToString) {
        if is_broken {
            let (pointer, message) = (format!("{parent}/{path}"), message.to_string());
            self.found.push(Violation {
                pointer,
                kind: ViolationKind::Rule,
                message,
            });
        }
    }

    fn only_one(&mut self, parent: &str, [first, second]: [&str; 2]) {
        let has_both = self.has(parent, first) && self.has(parent, second);
        self.refuse_if(
            has_both,
            parent,
            second,
            format_args!("cannot be set together with {first}"),
        );
    }

    fn unique(&mut self, parent: &str, list: &str, key: &str) {
        let mut seen = HashSet::new();
        for entry in self.entries(parent, list) {
            let value = self.at(&entry, key);
            self.refuse_if(
                !seen.insert(value),
                &entry,
                key,
                format_args!("an earlier entry has the {key} {value} too"),
            );
        }
    }

    fn config(&mut self, config: &str) {
        self.unique(config, "files", "path");
        ARGUMENT_LISTS
            .iter()
            .for_each(|list| self.unique(config, list, "name"));
        for (list, pair) in [
            ("files", ["content", "contentFrom"]),
            ("users", ["passwd", "passwdFrom"]),
        ] {
            self.entries(config, list)
                .iter()
                .for_each(|entry| self.only_one(entry, pair));
        }
        self.only_one(
            &format!("{config}/joinConfiguration/discovery/file/kubeConfig/user"),
            ["authProvider", "exec"],
        );
        for partition in self.entries(config, "diskSetup/partitions") {
            let parts = self.entries(&partition, "diskLayout");
            let total: f64 = parts
                .iter()
                .filter_map(|part| self.at(part, "percentage").as_f64())
                .sum();
            self.refuse_if(
                total > 100.0,
                &partition,
                "diskLayout",
                format_args!("adds up to {total} percent"),
            );
        }
        match self.at(config, "format") == "ignition" {
            true => self.ignition(config),
            false => self.refuse_if(
                self.has(config, "ignition"),
                config,
                "ignition",
                "needs format: ignition",
            ),
        }
    }

    fn ignition(&mut self, config: &str) {
        const MESSAGE: &str = "is not supported with format: ignition";
        type IsRefused = fn(&Value) -> bool;
        let in_lists: [(_, _, IsRefused); 5] = [
            ("users", "inactive", |value| value == true),
            ("files", "encoding", |value| {
                value == "gzip" || value == "gzip+base64"
            }),
            ("diskSetup/partitions", "tableType", |value| value != "gpt"),
            ("diskSetup/filesystems", "replaceFS", |_| true),
            ("diskSetup/filesystems", "partition", |_| true),
        ];
        for (list, field, is_refused) in in_lists {
            for entry in self.entries(config, list) {
                self.refuse_if(
                    self.has(&entry, field) && is_refused(self.at(&entry, field)),
                    &entry,
                    field,
                    MESSAGE,
                );
            }
        }
        self.refuse_if(
            self.has(config, "bootCommands"),
            config,
            "bootCommands",
            MESSAGE,
        );
    }

    fn control_plane(&mut self, spec: &str, config: &str) {
        let [init, join] = ["init", "join"].map(|role| format!("{config}/{role}Configuration"));
        let differs = self.at(&init, HEALTH_TIMEOUT) != self.at(&join, HEALTH_TIMEOUT);
        let written = if self.has(&init, HEALTH_TIMEOUT) {
            &init
        } else {
            &join
        };
        self.refuse_if(
            differs,
            written,
            HEALTH_TIMEOUT,
            "must be the same in initConfiguration and joinConfiguration",
        );

        let cluster = &format!("{config}/clusterConfiguration");
        self.only_one(&format!("{cluster}/etcd"), ["local", "external"]);
        for path in ["dns/imageTag", "etcd/local/imageTag"] {
            let tag = self.at(cluster, path).as_str().unwrap_or_default();
            let is_tag = tag
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
            let is_version = tag
                .trim_start_matches('v')
                .starts_with(|c: char| c.is_ascii_digit());
            let is_sound = is_tag && (is_version || tag.is_empty() || !path.starts_with("dns"));
            self.refuse_if(
                !is_sound && !tag.contains("${"),
                cluster,
                path,
                format_args!("{tag:?} is no image's version"),
            );
        }

        let replicas = self.at(spec, "replicas").as_i64();
        let is_even =
            replicas.is_some_and(|count| count % 2 == 0) && !self.has(cluster, "etcd/external");
        self.refuse_if(
            replicas.is_some_and(|count| count < 1),
            spec,
            "replicas",
            "must be at least 1",
        );
        self.refuse_if(
            is_even && replicas > Some(0),
            spec,
            "replicas",
            "must be odd, unless etcd is external",
        );
        for surge in [
            "rollout/strategy/rollingUpdate/maxSurge",
            "rolloutStrategy/rollingUpdate/maxSurge",
        ] {
            let count = self.at(spec, surge).as_i64();
            self.refuse_if(
                count.is_some_and(|count| count != 0 && count != 1),
                spec,
                surge,
                "must be 0 or 1",
            );
            let is_too_few = count == Some(0) && replicas.is_some_and(|count| count < 3);
            self.refuse_if(
                is_too_few,
                spec,
                surge,
                "can be 0 only with at least 3 replicas",
            );
        }
        for naming in ["machineNaming/template", "machineNamingStrategy/template"] {
            let lacks_random = self
                .at(spec, naming)
                .as_str()
                .is_some_and(|text| !text.contains("{{ .random }}"));
            self.refuse_if(
                lacks_random && self.has(spec, naming),
                spec,
                naming,
                "must hold {{ .random }}",
            );
        }

        let Some(days) = self.at(cluster, "certificateValidityPeriodDays").as_i64() else {
            return;
        };
        let most = self
            .at(cluster, "caCertificateValidityPeriodDays")
            .as_i64()
            .unwrap_or(DEFAULT_CA_DAYS);
        self.refuse_if(
            days > most,
            cluster,
            "certificateValidityPeriodDays",
            format_args!("outlasts the CA's {most} days"),
        );
        for before in [
            "rollout/before/certificatesExpiryDays",
            "rolloutBefore/certificatesExpiryDays",
        ] {
            let is_always = self.at(spec, before).as_i64() >= Some(days);
            self.refuse_if(
                is_always,
                spec,
                before,
                format_args!("must be less than the certificates' {days} days"),
            );
        }
    }
}
