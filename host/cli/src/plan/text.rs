//! A plan for a terminal.

use capi_topology::TOLD_IN_ALL;

use super::Report;
use crate::print::{BOLD, DIM, RED, Reporter, YELLOW, count, diff, paint, plain};

pub(crate) fn write(report: &Report, reporter: &Reporter) -> String {
    let mut text = format!(
        "{}\n{}\n",
        paint(BOLD, report.headline(reporter)),
        paint(DIM, report.premise())
    );
    text.extend(
        report
            .omissions
            .iter()
            .map(|omission| format!("{}\n", paint(YELLOW, omission))),
    );
    for gate in &report.gates {
        text += &format!("{}\n", paint(RED, &gate.sentence));
    }
    for remark in report.remarks(reporter) {
        text += &format!("{}\n", plain(&remark));
    }
    let failures = report.failures(reporter);
    for (errors, clusters) in failures.iter().take(TOLD_IN_ALL) {
        text += &format!(
            "\n{}\n",
            paint(
                RED,
                format!("Cluster {} could not be planned", clusters.join(", "))
            )
        );
        text.extend(errors.iter().map(|error| format!("  {}\n", plain(error))));
    }
    let left_out: usize = failures.values().skip(TOLD_IN_ALL).map(Vec::len).sum();
    if left_out > 0 {
        let more = format!("{} could not be planned", count(left_out, "more Cluster"));
        text += &format!("\n{}\n", paint(RED, more));
    }
    for section in report.sections(reporter) {
        text += &match section.clusters.as_slice() {
            [only] => format!("\n{}\n", paint(BOLD, format!("Cluster {only}"))),
            all => format!(
                "\n{}\n  {}\n",
                paint(
                    BOLD,
                    format!(
                        "{} Clusters with the same change, shown for the first",
                        all.len()
                    )
                ),
                plain(&all.join(", "))
            ),
        };
        for (note, needs_care) in &section.notes {
            text += &format!(
                "  {}\n",
                paint(if *needs_care { YELLOW } else { DIM }, note)
            );
        }
        for (heading, lines) in &section.objects {
            text += &format!(
                "\n  {}\n{}",
                paint(BOLD, heading),
                diff::coloured(lines, "    ")
            );
        }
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
