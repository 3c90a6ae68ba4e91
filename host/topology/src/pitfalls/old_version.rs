//! Finds the Kubernetes version that a group is upgraded from in the images and commands of its new machines.

use super::{Finding, Subject};
use crate::{
    Code, Part,
    json::{self, field_path, text},
    version::Version,
};

/// What is below these keys of a machine's spec only describes the machine.
const DESCRIPTIVE_KEYS: [&str; 5] = ["annotations", "description", "labels", "metadata", "tags"];
/// Programs whose releases are numbered like those of Kubernetes, and which may lag behind it.
const OTHER_TOOLS: [&str; 4] = ["cri-o", "cri-tools", "crictl", "crio"];

pub(super) fn find(subject: &Subject<'_>) -> Vec<Finding> {
    let new = &subject.version;
    let Some(old) = &subject.present_version else {
        return Vec::new();
    };
    if (old.minor, old.patch) == (new.minor, new.patch) {
        return Vec::new();
    }
    let at = subject.spec_pointer();
    let spec = subject.object.pointer(at).unwrap_or_default();
    let is_machine = subject.slot.part == Part::Machine;

    let mut findings = Vec::new();
    for (pointer, value) in json::leaves(spec, "") {
        let value = text(value);
        let decides_version = if is_machine {
            !is_descriptive(&pointer)
        } else {
            is_command(&pointer, value)
        };
        if !decides_version {
            continue;
        }
        let lines = value
            .lines()
            .filter(|line| is_machine || !is_about_other_tool(line));
        let mentions = Vec::from_iter(lines.flat_map(mentions));
        // A text that has the new version too, such as a script that compares versions, has not been forgotten.
        if mentions.iter().any(|it| it.is_of(new) && !it.is_of(old)) {
            continue;
        }
        // Other tools are numbered like Kubernetes and may lag by a patch, but a machine's image is no such tool.
        let is_stale = |it: &&Mention<'_>| {
            (it.is_of(old) && !it.is_of(new))
                || (is_machine && it.minor == old.minor && old.minor != new.minor)
        };
        if let Some(stale) = mentions.iter().find(is_stale) {
            findings.push(finding(subject, format!("{at}{pointer}"), stale.written));
        }
    }
    findings
}

fn finding(subject: &Subject<'_>, pointer: String, written: &str) -> Finding {
    let field = field_path(&pointer);
    let message = format!(
        "{written} is still in the {}'s {field} after the upgrade to v{}, so new machines may run the old Kubernetes",
        subject.kind(),
        subject.version
    );
    let help = "change it together with the version, or derive it from a builtin such as builtin.controlPlane.version";
    let warning = Code::OldVersion.warning(message).help(help.to_owned());
    Finding {
        pointer,
        warning: warning.with_subject(field),
    }
}

fn is_descriptive(pointer: &str) -> bool {
    json::tokens(pointer).any(|key| {
        let key = key.to_ascii_lowercase();
        DESCRIPTIVE_KEYS.iter().any(|it| key.ends_with(it))
    })
}

/// Providers name their lists of commands alike, such as `preKubeadmCommands`. A file that is a script counts too.
fn is_command(pointer: &str, value: &str) -> bool {
    pointer.contains("Commands/") || value.starts_with("#!")
}

fn is_about_other_tool(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    OTHER_TOOLS.iter().any(|tool| line.contains(tool)) && !line.contains("kubelet")
}

/// A version of Kubernetes 1 within a text.
struct Mention<'a> {
    written: &'a str,
    minor: u64,
    patch: Option<u64>,
}

impl Mention<'_> {
    fn is_of(&self, version: &Version) -> bool {
        self.minor == version.minor && self.patch.is_none_or(|patch| patch == version.patch)
    }
}

/// Finds `1.33.1`, `v1.33` and `-1.33`, and `v1-33-1`, which clouds that allow no dots in a name use.
fn mentions(text: &str) -> Vec<Mention<'_>> {
    let mut found = Vec::new();
    for (start, _) in text.match_indices('1') {
        let before = text[..start].chars().next_back();
        let is_inside_number = before.is_some_and(|c| c.is_ascii_digit() || c == '.');
        if is_inside_number {
            continue;
        }
        let separator = match text[start + 1..].chars().next() {
            Some('.') => '.',
            Some('-') if before == Some('v') => '-',
            _ => continue,
        };
        let (numbers, length) = leading_numbers(&text[start..], separator);
        let (minor, patch) = match numbers[..] {
            [_, minor] if matches!(before, Some('v' | '-')) => (minor, None),
            [_, minor, patch] => (minor, Some(patch)),
            // With dots, a fourth number makes it an address. With dashes it is a date or a build.
            [_, minor, patch, ..] if separator == '-' => (minor, Some(patch)),
            _ => continue,
        };
        found.push(Mention {
            written: &text[start..start + length],
            minor,
            patch,
        });
    }
    found
}

/// The first numbers of a text, up to four of them, and how many bytes they take with their separators.
fn leading_numbers(text: &str, separator: char) -> (Vec<u64>, usize) {
    let mut numbers = Vec::new();
    let mut end = 0;
    let mut start = 0;
    while numbers.len() < 4 {
        let digits = text[start..].bytes().take_while(u8::is_ascii_digit).count();
        let Ok(number) = text[start..start + digits].parse() else {
            break;
        };
        numbers.push(number);
        end = start + digits;
        if !text[end..].starts_with(separator) {
            break;
        }
        start = end + 1;
    }
    (numbers, end)
}
