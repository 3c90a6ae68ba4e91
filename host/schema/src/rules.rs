//! The rules in `x-kubernetes-validations`.

use serde_json::Value;

use crate::node::Node;
use crate::violation::{Path, Report, ViolationKind};

#[derive(Debug, Default)]
pub(crate) struct Rule {
    pub(crate) source: String,
    pub(crate) message: Option<String>,
    pub(crate) message_source: Option<String>,
    pub(crate) reason: Option<String>,
    pub(crate) field_path: Option<String>,
    pub(crate) optional_old_self: bool,
}

pub(crate) fn check_definitions(_: &Node, _: &mut Report) {}

pub(crate) fn check(node: &Node, _: &Value, _: Option<&Value>, _: bool, at: &Path<'_>, report: &mut Report) {
    if !node.rules.is_empty() {
        report.add(at, ViolationKind::Unsupported, "CEL rules cannot be evaluated");
    }
}
