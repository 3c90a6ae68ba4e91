//! A plan for a pull request. Whatever came from a manifest or a module stays text.

use capi_topology::Severity;

use super::{
    Report,
    documents::Document,
    report::{ObjectDiff, Section},
};
use crate::print::{Entry, Reporter, count, name, plain};

/// GitHub refuses a comment above 65,536 characters. The margin is for the lines that say what was left out.
const MOST_BYTES: usize = 64_000;
/// Errors, warnings and remarks each get this much, so that they cannot crowd out the changes.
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
    page += &remarks(report, reporter);
    page += &problems(reporter, Severity::Error, "Errors", "error");
    page += &problems(reporter, Severity::Warning, "Warnings", "warning");

    // The documents come last, but the changes get only the room that they leave.
    let documents = documents(report, reporter);
    let room = MOST_BYTES.saturating_sub(page.len() + documents.len());
    let sections: Vec<Section> = report.sections(reporter).collect();
    page + &changes(&sections, room) + &documents
}

fn remarks(report: &Report, reporter: &Reporter) -> String {
    let mut paragraphs = Vec::new();
    for remark in report.remarks(reporter) {
        paragraphs.push(format!("\n{}\n", escape(&remark)));
    }
    let mut room = BYTES_FOR_PROBLEMS;
    let left_out = keep_within(&mut paragraphs, &mut room);
    paragraphs.concat() + &leaving_out(left_out, "remark")
}

fn problems(reporter: &Reporter, severity: Severity, title: &str, noun: &str) -> String {
    let mut lines: Vec<String> = reporter
        .all(severity)
        .map(|entry| problem(entry, reporter))
        .collect();
    let mut room = BYTES_FOR_PROBLEMS;
    let left_out = keep_within(&mut lines, &mut room);
    if lines.is_empty() {
        return String::new();
    }
    format!("\n### {title}\n\n{}", lines.concat()) + &leaving_out(left_out, noun)
}

/// The summaries of all sections get their room first, and the diffs share what is left.
fn changes(sections: &[Section], mut room: usize) -> String {
    let mut summaries: Vec<String> = sections.iter().map(summary).collect();
    keep_within(&mut summaries, &mut room);

    let mut text = String::new();
    let mut diffs_left_out = 0;
    for (summary, section) in summaries.iter().zip(sections) {
        let mut diffs: Vec<String> = section.objects.iter().map(diff).collect();
        let objects = count(diffs.len(), "object");
        let start = format!("\n<details><summary>{objects}</summary>\n");
        let end = "\n</details>\n";
        let mut room_inside = room.saturating_sub(start.len() + end.len());
        diffs_left_out += keep_within(&mut diffs, &mut room_inside);
        text += summary;
        if !diffs.is_empty() {
            text += &format!("{start}{}{end}", diffs.concat());
            room = room_inside;
        }
    }

    let mut clusters_left_out = 0;
    for section in &sections[summaries.len()..] {
        clusters_left_out += section.clusters.len();
    }
    text + &leaving_out(diffs_left_out, "diff") + &leaving_out(clusters_left_out, "Cluster")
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
    let mut fitting = 0;
    for part in parts.iter() {
        if part.len() > *room {
            break;
        }
        *room -= part.len();
        fitting += 1;
    }
    let left_out = parts.len() - fitting;
    parts.truncate(fitting);
    left_out
}

fn leaving_out(number: usize, noun: &str) -> String {
    if number == 0 {
        return String::new();
    }
    let left_out = count(number, noun);
    format!("\n*Left out to fit a comment: {left_out}. The text format has everything.*\n")
}

fn problem(entry: &Entry, reporter: &Reporter) -> String {
    let mut context = Vec::new();
    if let Some(place) = &entry.place {
        match place.helm_source() {
            Some(template) => context.push(escape(template)),
            None => context.push(escape(&place.to_string())),
        }
    }
    if !entry.clusters.is_empty() {
        let clusters: Vec<String> = entry.clusters.iter().map(name).collect();
        context.push(format!("for {}", names(&clusters)));
    }

    let message = escape(&reporter.masked(&entry.diagnostic.message));
    let mut line = format!("- `{}` {message}", entry.diagnostic.code);
    if !context.is_empty() {
        line += &format!(" ({})", context.join(", "));
    }
    line + "\n"
}

fn names(clusters: &[String]) -> String {
    let shown: Vec<String> = clusters
        .iter()
        .take(NAMES_SHOWN)
        .map(|name| escape(name))
        .collect();
    let mut text = shown.join(", ");
    if clusters.len() > shown.len() {
        text += &format!(" and {} more", clusters.len() - shown.len());
    }
    text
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
    for note in section.notes.iter().take(NOTES_SHOWN) {
        let emphasis = if note.needs_care { "**" } else { "" };
        text += &format!("- {emphasis}{}{emphasis}\n", escape(&note.text));
    }
    text + &leaving_out(section.notes.len().saturating_sub(NOTES_SHOWN), "line")
}

fn diff(object: &ObjectDiff) -> String {
    let mut text = format!("\n#### {}\n", escape(&object.heading));
    if !object.lines.is_empty() {
        text += &fenced(&plain(&object.lines.join("\n")));
    }
    text
}

/// Leaves no markup, HTML, link or mention, and stays on one line.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    let kept = &text[..text.floor_char_boundary(BYTES_FOR_ONE_TEXT)];
    for character in plain(kept).chars() {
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
    if kept.len() < text.len() {
        escaped.push('…');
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
