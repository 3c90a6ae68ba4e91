//! A plan for a terminal.

use capi_topology::{Change, Group, MAX_DIAGNOSTICS};

use super::{
    Report,
    distinct::{self, DistinctDiff},
    effects, headline, names,
    report::SameChange,
};
use crate::print::{BOLD, DIM, RED, Reporter, YELLOW, count, diff, endpoint, name, paint, plain};

pub(crate) fn write(report: &Report, group_by: Option<&str>, reporter: &Reporter) -> String {
    let mut text = format!(
        "{}\n{}\n",
        paint(BOLD, report.headline(reporter)),
        paint(DIM, report.premise())
    );
    for omission in &report.omissions {
        text += &format!("{}\n", paint(YELLOW, omission));
    }
    let gate_style = if report.acceptance.is_some() {
        YELLOW
    } else {
        RED
    };
    for sentence in report.gate_sentences() {
        text += &format!("{}\n", paint(gate_style, sentence));
    }
    for remark in report.remarks(reporter) {
        text += &format!("{}\n", plain(&remark));
    }
    if let Some(label) = group_by {
        text += &sums(report, label);
    }
    text += &modules(report, reporter);
    text += &failures(report, reporter);
    for clusters in report.outcomes.groups() {
        text += &section(&clusters, reporter);
    }
    for list in report.document_lists(reporter) {
        text += &format!("\n{}\n", paint(BOLD, list.title));
        for document in &list.documents {
            text += &format!("  {}\n", plain(&document.line));
            for note in &document.notes {
                text += &format!("    {}\n", plain(note));
            }
            text += &diff::coloured(&document.diff, "    ");
        }
    }
    text
}

fn sums(report: &Report, label: &str) -> String {
    let mut text = format!("\n{}\n", paint(BOLD, format!("By {label}")));
    for row in report.rows(Some(label)) {
        let summary = &row.summary;
        text += &format!(
            "  {}: {} of {} affected; {}",
            plain(&row.name),
            summary.clusters_affected,
            count(summary.clusters, "Cluster"),
            headline::machines(summary)
        );
        if summary.clusters_failed > 0 {
            let failed = count(summary.clusters_failed, "Cluster");
            text += &format!("; {failed} could not be planned");
        }
        text += "\n";
    }
    text
}

fn modules(report: &Report, reporter: &Reporter) -> String {
    if report.modules.is_empty() {
        return String::new();
    }
    let mut text = format!("\n{}\n", paint(BOLD, "Modules"));
    for change in &report.modules {
        text += &format!("  {}\n", plain(&change.title()));
        for line in change.lines(reporter) {
            text += &format!("    {}\n", plain(&line));
        }
    }
    text
}

fn failures(report: &Report, reporter: &Reporter) -> String {
    let mut text = String::new();
    let failures = report.failures(reporter);
    for (errors, clusters) in failures.iter().take(MAX_DIAGNOSTICS) {
        let title = format!("Cluster {} could not be planned", clusters.join(", "));
        text += &format!("\n{}\n", paint(RED, title));
        for error in errors {
            text += &format!("  {}\n", plain(error));
        }
    }
    let left_out: usize = failures.values().skip(MAX_DIAGNOSTICS).map(Vec::len).sum();
    if left_out > 0 {
        let more = format!("{} could not be planned", count(left_out, "more Cluster"));
        text += &format!("\n{}\n", paint(RED, more));
    }
    text
}

/// The lines and diffs are those of the first Cluster.
fn section(clusters: &SameChange<'_>, reporter: &Reporter) -> String {
    let all: Vec<String> = clusters.iter().map(|(key, _)| name(key)).collect();
    let mut text = match all.as_slice() {
        [only] => format!("\n{}\n", paint(BOLD, format!("Cluster {only}"))),
        all => {
            let title = format!(
                "{} Clusters with the same change, shown for the first",
                all.len()
            );
            format!("\n{}\n  {}\n", paint(BOLD, title), plain(&all.join(", ")))
        }
    };

    let (key, outcome) = clusters[0];
    let first = [vec![(key, outcome)]];
    for effect in effects::of(&first) {
        let style = if effect.needs_care() { YELLOW } else { DIM };
        let line = effect.steps() + &effect.sentence(names::ALL);
        text += &format!("  {}\n", paint(style, line));
    }
    // The endpoint of a Cluster that exists can only change through a field, which a diff shows.
    let is_new = outcome.forecast.changes.iter().any(|change| {
        change.slot.group == Group::Infrastructure && change.change == Change::Create
    });
    if is_new {
        let endpoint = endpoint(outcome.forecast.endpoint.as_ref());
        text += &format!("  {}\n", paint(DIM, format!("endpoint: {endpoint}")));
    }
    for distinct in distinct::diffs(&first, reporter) {
        text += &format!("\n  {}\n", paint(BOLD, heading(&distinct)));
        text += &diff::coloured(&distinct.lines, "    ");
    }
    text
}

fn heading(distinct: &DistinctDiff<'_>) -> String {
    let example = distinct.example;
    if example.slot.group == Group::Cluster {
        return "the Cluster's own fields".to_owned();
    }
    let kind = &example.key.kind;
    let name = &example.key.name;
    let action = distinct::verb(example.change).to_owned() + &distinct.by_patches();
    if distinct.objects == 1 {
        return format!("{}: {kind}/{name} {action}", example.slot);
    }
    let owners = names::groups(distinct.groups.iter().copied(), names::ALL);
    let mut heading = format!("{owners}: {kind} {action}");
    if !distinct.lines.is_empty() {
        heading += &format!("; shown for {name}");
    }
    heading
}
