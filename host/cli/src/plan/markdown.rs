//! A plan for a pull request. Whatever came from a manifest or a module stays text.

use capi_topology::Severity;

use super::{Report, documents::Document, report::Section};
use crate::print::{Entry, Reporter, count, name, plain};

/// GitHub refuses a comment above 65,536 characters. The rest is for what is said of the parts left out.
const MOST_BYTES: usize = 64_000;
/// So that neither errors, warnings nor remarks crowd out the changes.
const BYTES_FOR_PROBLEMS: usize = 12_000;
const BYTES_FOR_DOCUMENTS: usize = 8_000;
const BYTES_FOR_ONE_TEXT: usize = 1_000;
const NAMES_SHOWN: usize = 20;
const NOTES_SHOWN: usize = 40;

pub(crate) fn write(report: &Report, reporter: &Reporter) -> String {
    let mut page = format!("## {}\n\n{}\n", report.headline(reporter), report.premise());
    for gate in &report.gates {
        page += &format!("\n**{}**\n", escape(&gate.sentence));
    }
    let remarks = report.remarks(reporter);
    let mut remarks: Vec<String> = remarks
        .iter()
        .map(|remark| format!("\n{}\n", escape(remark)))
        .collect();
    let remarks_left_out = keep_within(&mut remarks, &mut { BYTES_FOR_PROBLEMS });
    page += &remarks.concat();
    page += &leaving_out(remarks_left_out, "remark");

    for (severity, title, noun) in [
        (Severity::Error, "Errors", "error"),
        (Severity::Warning, "Warnings", "warning"),
    ] {
        let mut lines: Vec<String> = reporter
            .all(severity)
            .map(|entry| problem(entry, reporter))
            .collect();
        let left_out = keep_within(&mut lines, &mut { BYTES_FOR_PROBLEMS });
        page.extend((!lines.is_empty()).then(|| {
            format!(
                "\n### {title}\n\n{}{}",
                lines.concat(),
                leaving_out(left_out, noun)
            )
        }));
    }

    let sections: Vec<Section> = report.sections(reporter).collect();
    let documents = documents(report, reporter);
    let mut room = MOST_BYTES.saturating_sub(page.len() + documents.len());
    let mut summaries: Vec<String> = sections.iter().map(summary).collect();
    keep_within(&mut summaries, &mut room);
    let mut diffs_left_out = 0;
    for (summary, section) in summaries.iter().zip(&sections) {
        let mut diffs: Vec<String> = section.objects.iter().map(diff).collect();
        let [start, end] = [
            &format!(
                "\n<details><summary>{}</summary>\n",
                count(diffs.len(), "object")
            ),
            "\n</details>\n",
        ];
        let mut inside = room.saturating_sub(start.len() + end.len());
        diffs_left_out += keep_within(&mut diffs, &mut inside);
        page += summary;
        if !diffs.is_empty() {
            page += &[start, &diffs.concat(), end].concat();
            room = inside;
        }
    }
    let clusters_left_out = sections[summaries.len()..]
        .iter()
        .map(|section| section.clusters.len())
        .sum();
    page + &leaving_out(diffs_left_out, "diff")
        + &leaving_out(clusters_left_out, "Cluster")
        + &documents
}

fn documents(report: &Report, reporter: &Reporter) -> String {
    let mut text = String::new();
    let mut room = BYTES_FOR_DOCUMENTS;
    for list in report.document_lists(reporter) {
        let mut items: Vec<String> = list.documents.iter().map(document).collect();
        let left_out = keep_within(&mut items, &mut room);
        text += &format!("\n### {}\n\n{}", list.title, items.concat());
        text += &leaving_out(left_out, "document");
    }
    text
}

fn document(document: &Document) -> String {
    let mut item = format!("- {}\n", escape(&document.line));
    for note in &document.notes {
        item += &format!("  - {}\n", escape(note));
    }
    if !document.diff.is_empty() {
        item += &fenced(&plain(&document.diff.join("\n")));
        item += "\n";
    }
    item
}

/// Keeps the first parts that fit, takes their size from `room`, and counts the others.
fn keep_within(parts: &mut Vec<String>, room: &mut usize) -> usize {
    let fitting = parts
        .iter()
        .take_while(|part| {
            room.checked_sub(part.len())
                .map(|left| *room = left)
                .is_some()
        })
        .count();
    parts.split_off(fitting).len()
}

fn leaving_out(number: usize, noun: &str) -> String {
    let line = || {
        format!(
            "\n*Left out to fit a comment: {}. The text format has everything.*\n",
            count(number, noun)
        )
    };
    if number == 0 { String::new() } else { line() }
}

fn problem(
    Entry {
        diagnostic,
        place,
        clusters,
    }: &Entry,
    reporter: &Reporter,
) -> String {
    let place = place.as_ref().map(|place| {
        place
            .helm_source()
            .map_or_else(|| place.to_string(), str::to_owned)
    });
    let clusters = (!clusters.is_empty())
        .then(|| format!("for {}", names(&Vec::from_iter(clusters.iter().map(name)))));
    let context: Vec<String> = place
        .iter()
        .map(|place| escape(place))
        .chain(clusters)
        .collect();
    let context = if context.is_empty() {
        String::new()
    } else {
        format!(" ({})", context.join(", "))
    };
    format!(
        "- `{}` {}{context}\n",
        diagnostic.code,
        escape(&reporter.masked(&diagnostic.message))
    )
}

fn names(clusters: &[String]) -> String {
    let shown: Vec<String> = clusters
        .iter()
        .take(NAMES_SHOWN)
        .map(|name| escape(name))
        .collect();
    let more = clusters.len() - shown.len();
    shown.join(", ")
        + &if more > 0 {
            format!(" and {more} more")
        } else {
            String::new()
        }
}

fn summary(section: &Section) -> String {
    let mut text = match section.clusters.as_slice() {
        [only] => format!("\n### {}\n\n", escape(only)),
        all => {
            format!(
                "\n### {} Clusters with the same change\n\nShown for the first of {}.\n\n",
                all.len(),
                names(all)
            )
        }
    };
    for (note, needs_care) in section.notes.iter().take(NOTES_SHOWN) {
        let emphasis = if *needs_care { "**" } else { "" };
        text += &format!("- {emphasis}{}{emphasis}\n", escape(note));
    }
    text + &leaving_out(section.notes.len().saturating_sub(NOTES_SHOWN), "line")
}

fn diff((heading, lines): &(String, Vec<String>)) -> String {
    let body = if lines.is_empty() {
        String::new()
    } else {
        fenced(&plain(&lines.join("\n")))
    };
    format!("\n#### {}\n{body}", escape(heading))
}

/// Leaves no markup, HTML, link or mention, and stays on one line.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    let kept = &text[..text.floor_char_boundary(BYTES_FOR_ONE_TEXT)];
    for character in plain(kept)
        .chars()
        .chain((kept.len() < text.len()).then_some('…'))
    {
        match character {
            '\n' => escaped.push(' '),
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            // Code hosts link mentions and issue numbers even behind a backslash, but not across a comment.
            '@' | '#' => escaped += &format!("\\{character}<!-- -->"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '!' => {
                escaped.extend(['\\', character])
            }
            _ => escaped.push(character),
        }
    }
    escaped
}

/// The fence is longer than any run of backticks inside it.
fn fenced(diff: &str) -> String {
    let longest = diff
        .split(|character| character != '`')
        .map(str::len)
        .max()
        .unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("\n{fence}diff\n{diff}\n{fence}\n")
}
