//! Rollouts, as `host status` shows them.

use std::collections::BTreeMap;

use capi_rollout::{Malformed, Policy, Standing, State};
use capi_topology::Key;
use jiff::Timestamp;
use serde::Serialize;
use strum::VariantArray;

use super::{BOLD, DIM, GREEN, RED, YELLOW, count, name, paint, plain};

const BAR_WIDTH: usize = 30;
const DETAIL_CHARACTERS: usize = 500;

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ClassStatus {
    class: String,
    staged: bool,
    max_rolling_clusters: Option<usize>,
    max_rolling_deployments: Option<usize>,
    /// When its next window opens or its freeze ends. `None` if rollouts may start now.
    opens_at: Option<Timestamp>,
    problem: Option<String>,
    warning: Option<String>,
    counts: BTreeMap<State, usize>,
    pub(crate) clusters: Vec<ClusterStatus>,
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ClusterStatus {
    pub(crate) cluster: String,
    pub(crate) wave: Option<i64>,
    #[serde(flatten)]
    pub(crate) standing: Standing,
    /// As for the class, with the window and freezes of the Cluster itself.
    pub(crate) opens_at: Option<Timestamp>,
    /// The digest of each patch's module, as the Cluster last took it. Only `host controller` records
    /// them, and only in a class with stages.
    pub(crate) modules: Option<BTreeMap<String, String>>,
}

impl ClassStatus {
    pub(crate) fn new(
        key: &Key,
        policy: Option<&Result<Policy, Malformed>>,
        warning: Option<String>,
        mut clusters: Vec<ClusterStatus>,
        now: Timestamp,
    ) -> Self {
        clusters.sort_by_key(|cluster| (cluster.wave.is_none(), cluster.wave));
        let mut counts = BTreeMap::new();
        for state in State::VARIANTS {
            let in_state = clusters
                .iter()
                .filter(|cluster| cluster.standing.state == *state);
            counts.insert(*state, in_state.count());
        }
        let mut status = Self {
            class: name(key),
            staged: policy.is_some(),
            max_rolling_clusters: None,
            max_rolling_deployments: None,
            opens_at: None,
            problem: None,
            warning,
            counts,
            clusters,
        };
        match policy {
            Some(Ok(policy)) => {
                if policy.has_limit() {
                    status.max_rolling_clusters = Some(policy.places(status.clusters.len()));
                }
                status.max_rolling_deployments = policy.max_deployments;
                status.opens_at = policy.calendar.closed_until(now);
            }
            Some(Err(malformed)) => status.problem = Some(malformed.to_string()),
            None => {}
        }
        status
    }

    fn pace(&self) -> String {
        let mut pace = match (self.max_rolling_clusters, &self.problem) {
            (Some(places), _) => format!("at most {places} at a time"),
            (_, Some(problem)) => format!("held, because {problem}"),
            _ if self.staged => "in waves, with no limit on Clusters".to_owned(),
            _ => "not staged".to_owned(),
        };
        if let Some(most) = self.max_rolling_deployments {
            pace += &format!("; {} at a time in each", count(most, "deployment"));
        }
        if let Some(opens_at) = self.opens_at {
            pace += &format!("; the next window opens at {opens_at:.0}");
        }
        if let Some(warning) = &self.warning {
            pace += &format!("\nwarning: {warning}");
        }
        pace
    }

    fn text(&self) -> String {
        let pace = self.pace();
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
        let title = paint(BOLD, format!("ClusterClass {}", self.class));
        format!(
            "{title}: {}\n{bar} {}\n\n{}",
            plain(&pace),
            counts.join(", "),
            self.cluster_table()
        )
    }

    fn cluster_table(&self) -> String {
        let heading = ["CLUSTER", "WAVE", "STATE", "MODULES", "DETAIL"].map(str::to_owned);
        let mut rows = vec![(heading, DIM)];
        for cluster in &self.clusters {
            let style = match cluster.standing.state {
                State::Done | State::Waiting => anstyle::Style::new(),
                State::Rolling => YELLOW,
                State::Stuck => RED,
            };
            rows.push((cluster.row(), style));
        }
        let mut widths = [0; 5];
        for (cells, _) in &rows {
            for (column, cell) in cells.iter().enumerate() {
                widths[column] = widths[column].max(cell.chars().count());
            }
        }

        let mut text = String::new();
        for (cells, style) in rows {
            let mut line = String::new();
            for (cell, width) in cells.iter().zip(widths) {
                line += &format!("{cell:width$}  ");
            }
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
