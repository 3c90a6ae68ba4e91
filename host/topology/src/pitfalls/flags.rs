//! The flags that a bootstrap config or control plane gives to Kubernetes' components, and what is wrong with them.

use std::collections::BTreeSet;

use serde_json::Value;

use self::Component::*;
use super::{Finding, Subject};
use crate::{
    Code, Group,
    json::{self, text},
    some_of,
};

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
pub(super) enum Component {
    #[strum(to_string = "kube-apiserver")]
    ApiServer,
    #[strum(to_string = "the kubelet")]
    Kubelet,
}

/// The kind of object, the component, and the pointer to that component's flags below the object's spec.
#[rustfmt::skip]
const FLAG_LISTS: [(&str, Component, &str); 12] = [
    ("KubeadmControlPlane", ApiServer, "/kubeadmConfigSpec/clusterConfiguration/apiServer/extraArgs"),
    ("KubeadmControlPlane", Kubelet,   "/kubeadmConfigSpec/initConfiguration/nodeRegistration/kubeletExtraArgs"),
    ("KubeadmControlPlane", Kubelet,   "/kubeadmConfigSpec/joinConfiguration/nodeRegistration/kubeletExtraArgs"),
    ("KubeadmConfig",       Kubelet,   "/initConfiguration/nodeRegistration/kubeletExtraArgs"),
    ("KubeadmConfig",       Kubelet,   "/joinConfiguration/nodeRegistration/kubeletExtraArgs"),
    ("RKE2ControlPlane",    ApiServer, "/serverConfig/kubeAPIServer/extraArgs"),
    ("RKE2ControlPlane",    Kubelet,   "/agentConfig/kubelet/extraArgs"),
    ("RKE2Config",          Kubelet,   "/agentConfig/kubelet/extraArgs"),
    ("KThreesControlPlane", ApiServer, "/kthreesConfigSpec/serverConfig/kubeAPIServerArg"),
    ("KThreesControlPlane", Kubelet,   "/kthreesConfigSpec/agentConfig/kubeletArgs"),
    ("KThreesConfig",       Kubelet,   "/agentConfig/kubeletArgs"),
    ("KamajiControlPlane",  ApiServer, "/apiServer/extraArgs"),
];

/// The lists that these providers pass to the kubelet as `--node-labels`.
const LABEL_LISTS: [(&str, &str); 4] = [
    ("RKE2ControlPlane", "/agentConfig/nodeLabels"),
    ("RKE2Config", "/agentConfig/nodeLabels"),
    (
        "KThreesControlPlane",
        "/kthreesConfigSpec/agentConfig/nodeLabels",
    ),
    ("KThreesConfig", "/agentConfig/nodeLabels"),
];

/// A kubelet may not label its Node in these domains, except with the domains and the labels that follow.
const RESERVED_DOMAINS: [&str; 2] = ["kubernetes.io", "k8s.io"];
const KUBELET_DOMAINS: [&str; 2] = ["kubelet.kubernetes.io", "node.kubernetes.io"];
const KUBELET_LABELS: [&str; 10] = [
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/instance-type",
    "beta.kubernetes.io/os",
    "failure-domain.beta.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
    "kubernetes.io/arch",
    "kubernetes.io/hostname",
    "kubernetes.io/os",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
];

pub(super) struct Flag<'a> {
    component: Component,
    /// Without its dashes.
    name: &'a str,
    value: &'a str,
    pointer: String,
}

impl Flag<'_> {
    fn is_for_init(&self) -> bool {
        self.pointer.contains("/initConfiguration/")
    }
}

/// Flags are written as a map, as a list of `name` and `value`, or as a list of texts such as `--name=value`.
pub(super) fn of<'a>(subject: &Subject<'a>) -> Vec<Flag<'a>> {
    let mut flags = Vec::new();
    for (kind, component, below_spec) in FLAG_LISTS {
        if kind != subject.kind() {
            continue;
        }
        let at = format!("{}{below_spec}", subject.spec_pointer());
        let written = subject.object.pointer(&at).unwrap_or_default();
        let mut add = |key: &str, name: &'a str, value: &'a str| {
            flags.push(Flag {
                component,
                name: name.trim_start_matches('-'),
                value,
                pointer: json::child(&at, key),
            });
        };
        for (name, value) in json::fields(written) {
            add(name, name, text(value));
        }
        for (index, entry) in json::items(written).iter().enumerate() {
            let (name, value) = match entry {
                Value::String(flag) => flag.split_once('=').unwrap_or((flag, "")),
                _ => (text(&entry["name"]), text(&entry["value"])),
            };
            add(&index.to_string(), name, value);
        }
    }
    flags
}

/// Finds a flag that the component lost in a minor version of Kubernetes.
pub(super) fn removed(
    flags: &[Flag<'_>],
    component: Component,
    name: &str,
    minor: u64,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for flag in flags {
        if flag.component != component || flag.name != name {
            continue;
        }
        let message = format!(
            "{component} will not start: it has had no flag --{name} since Kubernetes 1.{minor}"
        );
        let help = "remove the flag, or set it in a patch whose enabledIf compares the version";
        findings.push(Finding {
            pointer: flag.pointer.clone(),
            warning: Code::RemovedFlag.warning(message).help(help.to_owned()),
        });
    }
    findings
}

pub(super) fn refused_labels(subject: &Subject<'_>, flags: &[Flag<'_>]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for flag in flags {
        if flag.component == Kubelet && flag.name == "node-labels" {
            findings.extend(refused_among(flag.value, &flag.pointer));
        }
    }
    for (kind, below_spec) in LABEL_LISTS {
        if kind != subject.kind() {
            continue;
        }
        let at = format!("{}{below_spec}", subject.spec_pointer());
        let list = subject.object.pointer(&at).unwrap_or_default();
        for (index, labels) in json::items(list).iter().enumerate() {
            findings.extend(refused_among(text(labels), &format!("{at}/{index}")));
        }
    }
    findings
}

/// `labels` is written `a=b,c=d`.
fn refused_among(labels: &str, pointer: &str) -> Option<Finding> {
    let mut refused = Vec::new();
    for label in labels.split(',') {
        let (key, _) = label.split_once('=').unwrap_or((label, ""));
        if is_refused_label(key.trim()) {
            refused.push(key.trim());
        }
    }
    if refused.is_empty() {
        return None;
    }
    let message = format!(
        "the kubelet will not start: it may not give its own Node the label {}",
        some_of(&refused)
    );
    let help = "use a domain of your own, or put a role in the topology's metadata.labels, from which it reaches the Node";
    let warning = Code::RefusedLabel.warning(message).help(help.to_owned());
    Some(Finding {
        pointer: pointer.to_owned(),
        // A label's name may come from a variable, and one patch that builds it is still one mistake.
        warning: warning.with_subject("node label"),
    })
}

fn is_refused_label(key: &str) -> bool {
    let Some((domain, _)) = key.split_once('/') else {
        return false;
    };
    let is_within = |parent: &str| {
        let subdomain = domain.strip_suffix(parent);
        subdomain.is_some_and(|it| it.is_empty() || it.ends_with('.'))
    };
    RESERVED_DOMAINS.into_iter().any(is_within)
        && !KUBELET_DOMAINS.into_iter().any(is_within)
        && !KUBELET_LABELS.contains(&key)
}

/// Finds the kubelet's flags that `initConfiguration` has and `joinConfiguration` lacks. Their values may differ.
pub(super) fn for_init_alone(subject: &Subject<'_>, flags: &[Flag<'_>]) -> Vec<Finding> {
    let mut for_init = Vec::new();
    let mut names_for_join = BTreeSet::new();
    for flag in flags {
        if flag.is_for_init() {
            for_init.push(flag);
        } else if flag.component == Kubelet {
            names_for_join.insert(flag.name);
        }
    }
    let consequence = if subject.slot.group == Group::ControlPlane {
        "only the cluster's first machine gets it, and no machine that joins or replaces it"
    } else {
        "no worker gets it"
    };

    let mut findings = Vec::new();
    for flag in for_init {
        if names_for_join.contains(flag.name) {
            continue;
        }
        let message = format!(
            "the kubelet's flag --{} is in initConfiguration and not in joinConfiguration, so {consequence}",
            flag.name
        );
        findings.push(Finding {
            pointer: flag.pointer.clone(),
            warning: Code::InitOnlyFlag.warning(message),
        });
    }
    findings
}
