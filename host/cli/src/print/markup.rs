//! The pieces of Markdown in which whatever came from a manifest or a module stays text.

use super::plain;

const BYTES_FOR_ONE_TEXT: usize = 1_000;

/// Leaves no markup, HTML, link or mention, and stays on one line.
pub(crate) fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in shortened(text).chars() {
        match character {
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
    // Code hosts also link a bare address.
    escaped
        .replace("://", ":<!-- -->//")
        .replace("www.", "www<!-- -->.")
}

/// For the title of a fold, which is HTML, so that a backslash escapes nothing there. Code hosts link nothing in code.
pub(crate) fn html_code(text: &str) -> String {
    let escaped = shortened(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    format!("<code>{escaped}</code>")
}

/// One line of limited length, without control characters.
fn shortened(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(BYTES_FOR_ONE_TEXT)];
    let mut line = plain(kept).replace('\n', " ");
    if kept.len() < text.len() {
        line.push('…');
    }
    line
}

/// `title` is HTML, and `body` is Markdown.
pub(crate) fn folded(title: &str, body: &str) -> String {
    format!("\n<details><summary>{title}</summary>\n{body}\n</details>\n")
}

/// The fence is longer than any run of backticks inside it.
pub(crate) fn fenced(lines: &[String]) -> String {
    let diff = plain(&lines.join("\n"));
    let longest = diff
        .split(|character| character != '`')
        .map(str::len)
        .max()
        .unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("\n{fence}diff\n{diff}\n{fence}\n")
}
