//! Rollouts, as `host status` shows them.

use std::collections::BTreeMap;

use capi_rollout::{Malformed, Policy, Standing, State};
use capi_topology::Key;
use serde::Serialize;
use strum::VariantArray;

use super::{BOLD, DIM, GREEN, RED, YELLOW, name, paint, plain};

const BAR_WIDTH: usize = 30;
const DETAIL_CHARACTERS: usize = 500;

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ClassStatus {
    class: String,
    staged: bool,
    max_rolling_clusters: Option<usize>,
    problem: Option<String>,
    counts: BTreeMap<State, usize>,
    pub(crate) clusters: Vec<ClusterStatus>,
}

#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct ClusterStatus {
    pub(crate) cluster: String,
    pub(crate) wave: Option<i64>,
    #[serde(flatten)]
    pub(crate) standing: Standing,
    /// The digest of each patch's module, as the Cluster last took it. Known only in a class with stages.
    pub(crate) modules: Option<BTreeMap<String, String>>,
}

impl ClassStatus {
    pub(crate) fn new(
        key: &Key,
        policy: Option<&Result<Policy, Malformed>>,
        mut clusters: Vec<ClusterStatus>,
    ) -> Self {
        clusters.sort_by_key(|cluster| (cluster.wave.is_none(), cluster.wave));
        let count = |state: &State| {
            (
                *state,
                clusters
                    .iter()
                    .filter(|it| it.standing.state == *state)
                    .count(),
            )
        };
        Self {
            class: name(key),
            staged: policy.is_some(),
            max_rolling_clusters: policy
                .and_then(|policy| Some(policy.as_ref().ok()?.places(clusters.len()))),
            problem: policy.and_then(|policy| Some(policy.as_ref().err()?.to_string())),
            counts: State::VARIANTS.iter().map(count).collect(),
            clusters,
        }
    }

    fn text(&self) -> String {
        let pace = match (self.max_rolling_clusters, &self.problem) {
            (Some(places), _) => format!("at most {places} at a time"),
            (_, Some(problem)) => format!("held, because {problem}"),
            _ => "not staged".to_owned(),
        };
        let filled = BAR_WIDTH * self.counts[&State::Done] / self.clusters.len().max(1);
        let bar = format!(
            "[{}{}]",
            paint(GREEN, "#".repeat(filled)),
            paint(DIM, "-".repeat(BAR_WIDTH - filled))
        );
        let counts: Vec<_> = self
            .counts
            .iter()
            .map(|(state, count)| format!("{count} {}", <&str>::from(state)))
            .collect();
        let mut text = format!(
            "{}: {}\n{bar} {}\n\n",
            paint(BOLD, format!("ClusterClass {}", self.class)),
            plain(&pace),
            counts.join(", ")
        );

        let heading = ["CLUSTER", "WAVE", "STATE", "MODULES", "DETAIL"].map(str::to_owned);
        let rows: Vec<_> = self.clusters.iter().map(ClusterStatus::row).collect();
        let widths: [usize; 5] = std::array::from_fn(|at| {
            rows.iter()
                .chain([&heading])
                .map(|row| row[at].chars().count())
                .max()
                .unwrap_or(0)
        });
        let styles = self
            .clusters
            .iter()
            .map(|cluster| match cluster.standing.state {
                State::Done | State::Waiting => anstyle::Style::new(),
                State::Rolling => YELLOW,
                State::Stuck => RED,
            });
        for (row, style) in [(&heading, DIM)].into_iter().chain(rows.iter().zip(styles)) {
            let line: String = row
                .iter()
                .zip(widths)
                .map(|(cell, width)| format!("{cell:width$}  "))
                .collect();
            text += &format!("{}\n", paint(style, line.trim_end()));
        }
        text
    }
}

impl ClusterStatus {
    fn row(&self) -> [String; 5] {
        let modules =
            self.modules.iter().flatten().map(|(patch, digest)| {
                format!("{patch}@{:.12}", digest.trim_start_matches("sha256:"))
            });
        let or_dash = |text: String| {
            if text.is_empty() {
                "-".to_owned()
            } else {
                text
            }
        };
        [
            self.cluster.clone(),
            or_dash(self.wave.map(|wave| wave.to_string()).unwrap_or_default()),
            <&str>::from(self.standing.state).to_owned(),
            or_dash(modules.collect::<Vec<_>>().join(",")),
            one_line(&self.standing.detail),
        ]
    }
}

/// A failure's message may have several lines, and quote what a tenant wrote.
fn one_line(detail: &str) -> String {
    let words: Vec<&str> = detail.split_whitespace().collect();
    let line = words.join(" ");
    match line.char_indices().nth(DETAIL_CHARACTERS) {
        Some((end, _)) => format!("{}… (-o json has the rest)", plain(&line[..end])),
        None => plain(&line).to_string(),
    }
}

pub(crate) fn table(classes: &[ClassStatus]) -> String {
    if classes.is_empty() {
        return "No Cluster has a managed topology.\n".to_owned();
    }
    classes
        .iter()
        .map(ClassStatus::text)
        .collect::<Vec<_>>()
        .join("\n")
}
