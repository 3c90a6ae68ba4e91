//! A plan for a terminal.

use capi_topology::MAX_DIAGNOSTICS;

use super::{Report, report::Section};
use crate::print::{BOLD, DIM, RED, Reporter, YELLOW, count, diff, paint, plain};

pub(crate) fn write(report: &Report, reporter: &Reporter) -> String {
    let mut text = format!(
        "{}\n{}\n",
        paint(BOLD, report.headline(reporter)),
        paint(DIM, report.premise())
    );
    for omission in &report.omissions {
        text += &format!("{}\n", paint(YELLOW, omission));
    }
    for gate in &report.gates {
        text += &format!("{}\n", paint(RED, &gate.sentence));
    }
    for remark in report.remarks(reporter) {
        text += &format!("{}\n", plain(&remark));
    }
    text += &failures(report, reporter);
    for section in report.sections(reporter) {
        text += &section_text(&section);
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

fn section_text(section: &Section) -> String {
    let mut text = match section.clusters.as_slice() {
        [only] => format!("\n{}\n", paint(BOLD, format!("Cluster {only}"))),
        all => {
            let title = format!(
                "{} Clusters with the same change, shown for the first",
                all.len()
            );
            format!("\n{}\n  {}\n", paint(BOLD, title), plain(&all.join(", ")))
        }
    };
    for note in &section.notes {
        let style = if note.needs_care { YELLOW } else { DIM };
        text += &format!("  {}\n", paint(style, &note.text));
    }
    for object in &section.objects {
        text += &format!("\n  {}\n", paint(BOLD, &object.heading));
        text += &diff::coloured(&object.lines, "    ");
    }
    text
}
