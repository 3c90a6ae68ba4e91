//! Which Clusters a command is for: by name, or by label selectors as kubectl's `-l` takes them.

use std::{fmt, str::FromStr};

use anyhow::ensure;
use capi_topology::Key;
use kube::core::{Expression, Selector, SelectorExt};
use serde_json::Value;

#[derive(Default, clap::Args)]
pub(crate) struct ClusterFlags {
    /// Use only the Clusters whose labels match this selector, such as env=prod,tier!=edge
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<LabelSelector>,
    /// Use only the Cluster with this name (repeatable)
    #[arg(long = "cluster", value_name = "[NAMESPACE/]NAME")]
    names: Vec<String>,
}

impl ClusterFlags {
    pub(crate) fn select(&self, cluster: &Value) -> bool {
        if let Some(selector) = &self.selector
            && !selector.matches(cluster)
        {
            return false;
        }
        self.names.is_empty() || self.names.iter().any(|name| is_named(cluster, name))
    }

    /// Fails if a name or the selector matches no Cluster, because a typo must not look like "nothing to report".
    pub(crate) fn check<'a>(
        &self,
        clusters: impl Iterator<Item = &'a Value> + Clone,
    ) -> anyhow::Result<()> {
        for name in &self.names {
            ensure!(
                clusters.clone().any(|cluster| is_named(cluster, name)),
                "there is no Cluster {name}"
            );
        }
        if let Some(selector) = &self.selector {
            ensure!(
                clusters.clone().any(|cluster| self.select(cluster)),
                "no Cluster matches the selector {selector}"
            );
        }
        Ok(())
    }
}

fn is_named(cluster: &Value, wanted: &str) -> bool {
    let key = Key::of(cluster);
    wanted == key.name || wanted == crate::print::name(&key)
}

#[derive(Clone)]
pub(crate) struct LabelSelector {
    text: String,
    requirements: Selector,
}

impl LabelSelector {
    pub(crate) fn matches(&self, cluster: &Value) -> bool {
        let labels =
            serde_json::from_value(cluster["metadata"]["labels"].clone()).unwrap_or_default();
        self.requirements.matches(&labels)
    }
}

impl FromStr for LabelSelector {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // A comma inside parentheses separates values, and not requirements.
        let mut depth = 0;
        let is_separator = |character| {
            match character {
                '(' => depth += 1,
                ')' => depth -= 1,
                _ => {}
            }
            character == ',' && depth == 0
        };
        let requirements: Option<Selector> = text.split(is_separator).map(requirement).collect();
        let requirements = requirements
            .ok_or("write requirements such as env=prod,tier!=edge,zone in (a,b),!canary")?;
        Ok(Self {
            text: text.to_owned(),
            requirements,
        })
    }
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn requirement(text: &str) -> Option<Expression> {
    if let Some(unclosed) = text.trim().strip_suffix(')')
        && let Some((head, values)) = unclosed.split_once('(')
    {
        let values = values.split(',').map(label_value).collect::<Option<_>>()?;
        return match head.trim().rsplit_once(' ')? {
            (key, "in") => Some(Expression::In(label_key(key)?, values)),
            (key, "notin") => Some(Expression::NotIn(label_key(key)?, values)),
            _ => None,
        };
    }
    if let Some((key, value)) = text.split_once("!=") {
        return Some(Expression::NotEqual(label_key(key)?, label_value(value)?));
    }
    if let Some((key, value)) = text.split_once("==").or(text.split_once('=')) {
        return Some(Expression::Equal(label_key(key)?, label_value(value)?));
    }
    if let Some(key) = text.trim().strip_prefix('!') {
        return Some(Expression::DoesNotExist(label_key(key)?));
    }
    Some(Expression::Exists(label_key(text)?))
}

fn label_key(text: &str) -> Option<String> {
    label_value(text).filter(|key| !key.is_empty())
}

fn label_value(text: &str) -> Option<String> {
    let value = text.trim();
    let is_valid = value
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    if is_valid {
        Some(value.to_owned())
    } else {
        None
    }
}
