//! A plan for a terminal.

use super::Report;
use crate::print::{BOLD, DIM, RED, Reporter, YELLOW, diff, paint, plain};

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
    for (errors, clusters) in report.failures(reporter) {
        text += &format!(
            "\n{}\n",
            paint(
                RED,
                format!("Cluster {} could not be planned", clusters.join(", "))
            )
        );
        text.extend(errors.iter().map(|error| format!("  {}\n", plain(error))));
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
