//! A plan for a pull request. Whatever came from a manifest or a module stays text.

use super::Report;
use crate::print::plain;

pub(crate) fn write(report: &Report) -> String {
    let mut page = format!("## Cluster API plan\n\n**{}**\n\n{}\n", report.headline(), report.premise());
    let cautions: Vec<&String> = report.omissions.iter().chain(&report.warnings).collect();
    if !cautions.is_empty() {
        page += "\n### Warnings\n\n";
        page.extend(cautions.iter().map(|caution| format!("- {}\n", escape(caution))));
    }
    for (cluster, errors) in report.failures() {
        page += &format!("\n### {} could not be planned\n\n", escape(&cluster));
        page.extend(errors.iter().map(|error| format!("- {}\n", escape(error))));
    }
    for section in report.sections() {
        page += &match section.clusters.as_slice() {
            [only] => format!("\n### {}\n\n", escape(only)),
            all => format!(
                "\n### {} Clusters with the same change\n\nShown for the first of {}.\n\n",
                all.len(),
                escape(&all.join(", "))
            ),
        };
        for (note, needs_care) in &section.notes {
            let emphasis = if *needs_care { "**" } else { "" };
            page += &format!("- {emphasis}{}{emphasis}\n", escape(note));
        }
        for (heading, lines) in &section.objects {
            page += &format!("\n#### {}\n", escape(heading));
            if !lines.is_empty() {
                page += &fenced(&plain(&lines.join("\n")));
            }
        }
    }
    page
}

/// Leaves no markup, HTML, link or mention, and stays on one line.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in plain(text).chars() {
        match character {
            '\n' => escaped.push(' '),
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            // Code hosts link mentions and issue numbers even behind a backslash, but not across a comment.
            '@' | '#' => escaped += &format!("\\{character}<!-- -->"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '!' => escaped.extend(['\\', character]),
            _ => escaped.push(character),
        }
    }
    escaped
}

/// The fence is longer than any run of backticks inside it.
fn fenced(diff: &str) -> String {
    let longest = diff.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("\n{fence}diff\n{diff}\n{fence}\n")
}
