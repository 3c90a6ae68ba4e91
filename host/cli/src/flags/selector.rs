//! Which Clusters a command is for: by name, or by label selectors as kubectl's `-l` takes them.

use anyhow::ensure;
use capi_topology::Key;
use kube::core::{Expression, Selector, SelectorExt};
use serde_json::Value;

#[derive(Default, clap::Args)]
pub(crate) struct ClusterFlags {
    /// Only Clusters with these labels, such as env=prod,tier!=edge
    #[arg(short = 'l', long, value_name = "SELECTOR", value_parser = label_selector)]
    selector: Option<(String, Selector)>,
    /// Only this Cluster (repeatable)
    #[arg(long = "cluster", value_name = "[NAMESPACE/]NAME")]
    names: Vec<String>,
}

impl ClusterFlags {
    pub(crate) fn select(&self, cluster: &Value) -> bool {
        let labels =
            || serde_json::from_value(cluster["metadata"]["labels"].clone()).unwrap_or_default();
        self.selector
            .as_ref()
            .is_none_or(|(_, selector)| selector.matches(&labels()))
            && (self.names.is_empty() || self.names.iter().any(|name| is_named(cluster, name)))
    }

    /// A slip in a name or a selector must not pass for "nothing to report".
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
        if let Some((text, _)) = &self.selector {
            ensure!(
                clusters.clone().any(|cluster| self.select(cluster)),
                "no Cluster matches the selector {text}"
            );
        }
        Ok(())
    }
}

fn is_named(cluster: &Value, wanted: &str) -> bool {
    let key = Key::of(cluster);
    wanted == key.name || wanted == crate::print::name(&key)
}

fn label_selector(text: &str) -> Result<(String, Selector), String> {
    let mut depth = 0;
    let is_separator = |character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        character == ',' && depth == 0
    };
    let parse = |part| {
        requirement(part)
            .ok_or("write requirements such as env=prod,tier!=edge,zone in (a,b),!canary")
    };
    Ok((
        text.to_owned(),
        text.split(is_separator)
            .map(parse)
            .collect::<Result<_, _>>()?,
    ))
}

fn requirement(text: &str) -> Option<Expression> {
    let word = |text: &str| {
        Some(text.trim().to_owned()).filter(|word| {
            word.chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
        })
    };
    let key = |text: &str| word(text).filter(|key| !key.is_empty());
    if let Some((head, values)) = text
        .trim()
        .strip_suffix(')')
        .and_then(|text| text.split_once('('))
    {
        let values = values.split(',').map(word).collect::<Option<_>>()?;
        return match head.trim().rsplit_once(' ')? {
            (name, "in") => Some(Expression::In(key(name)?, values)),
            (name, "notin") => Some(Expression::NotIn(key(name)?, values)),
            _ => None,
        };
    }
    match (
        text.split_once("!="),
        text.split_once("==").or(text.split_once('=')),
        text.trim().strip_prefix('!'),
    ) {
        (Some((name, value)), ..) => Some(Expression::NotEqual(key(name)?, word(value)?)),
        (_, Some((name, value)), _) => Some(Expression::Equal(key(name)?, word(value)?)),
        (.., Some(name)) => Some(Expression::DoesNotExist(key(name)?)),
        _ => Some(Expression::Exists(key(text)?)),
    }
}
