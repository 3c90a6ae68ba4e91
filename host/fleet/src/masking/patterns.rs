//! Credentials that show by their own shape, or by the command or file format that carries them.

use std::{
    ops::Range,
    sync::{LazyLock, OnceLock},
};

use regex::bytes::{Captures, Regex, RegexSet};

use super::names;

/// What the unnamed group of a pattern holds.
#[derive(Clone, Copy)]
enum Holds {
    Secret,
    /// A secret if the group `name` says so.
    NamedValue,
    /// A secret if the group `name` is the path of a secret file.
    FileContent,
    /// Lines of `user:password`.
    Accounts,
    /// The password after the group `name`, unless the two are a user and a group.
    Password,
}

/// In the patterns, each of these words stands for its text. Case is ignored throughout.
const PARTS: [(&str, &str); 6] = [
    // One word of a command, in quotes or not.
    (
        "WORD",
        r#"(?:\\*"((?:[^"\n\\]|\\+[^"\n\\])+)|'([^'\n]+)|([^\s"'\\<>|&-][^\s"']*))"#,
    ),
    // From a flag to its value, in a script or in a list of JSON or YAML.
    (
        "GAP",
        r#"(?:\\*["']?(?:,\s*|[ \t]*\n[ \t]*-[ \t]+|[ \t]+\\\n[ \t]*|[ \t]+))"#,
    ),
    // The other words of the same command.
    ("ARGUMENTS", r"(?:[^\n|;&]|\\\n)*?"),
    // A command that prints its words.
    (
        "PRINTED",
        r#"\b(?:echo|printf)(?: +-[neE]+)* +((?:"[^"]*"|'[^']*'|[^\n|>"';&])+)"#,
    ),
    ("LOGINS", r"((?:[ \t]*[\w.-]+:[^\n]+\n?)+)"),
    // A here-document, up to the word in capitals that ends it.
    (
        "DOCUMENT",
        r"\n((?s:.)*?)\n[ \t]*(?-i:[A-Z_]{3,})[ \t\r]*(?:\n|$)",
    ),
];

const PATTERNS: &[(Holds, &str)] = &[
    // Private keys, password hashes, and tokens that their issuers give a shape.
    (
        Holds::Secret,
        r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----((?s:.)*?)(?:-----END|$)",
    ),
    (
        Holds::Secret,
        r#"(\$(?:[1567y]|2[abxy]|apr1|argon2\w+)\\?\$[^\s"':]{8,})"#,
    ),
    (
        Holds::Secret,
        r"\b((?-i:gh[pousr]_|github_pat_|glpat-|dckr_pat_|xox[abprs]-|hv[sb]\.|tskey-|AGE-SECRET-KEY-)[\w-]{16,})",
    ),
    (
        Holds::Secret,
        r"\b((?-i:eyJ)[\w-]{8,}\.(?-i:eyJ)[\w-]{8,}\.[\w-]*)",
    ),
    (Holds::Secret, r"\b(?-i:K10)[0-9a-f]{16,}::\w+:([\w.-]+)"),
    // URLs and HTTP.
    (
        Holds::Password,
        r#"://(?<name>[^\s/:"']*):([^\s/"']+)@(?:sha256:)?"#,
    ),
    (
        Holds::Password,
        r#"proxy\w*["']?[ =:]+["']?(?<name>[\w.-]+):([^\s/"']+)@"#,
    ),
    (Holds::Password, r#"(?<name>\w+):([^\s:"']+)@tcp\("#),
    (Holds::Secret, r"https?://([\w-]{20,})@"),
    (
        Holds::Secret,
        r#"[?&](?:sig|signature|x-amz-signature|x-goog-signature)=([^\s&"'\\]+)"#,
    ),
    (Holds::Secret, r"hooks\.slack\.com/services/([\w/]+)"),
    (
        Holds::Secret,
        r#"\bauthorization\\*["']?[ \t]*[:=][ \t\[\\"']*(?:basic|bearer|token|apikey) +([^\s"'\\]+)"#,
    ),
    (
        Holds::Secret,
        r"\b(?:bearer|basic) +([\w.~+/-]+(?-i:[0-9A-Z])[\w.~+/-]{6,}=*)",
    ),
    // Flags and arguments.
    (
        Holds::NamedValue,
        r#"(?:^|[\s"'\[])(?<name>--?[\w-]*(?:pass(?:word|wd|phrase)?|pwd|token|secret|credentials?|creds|key|auth))GAPWORD"#,
    ),
    (
        Holds::Password,
        r#"(?:^|[\s"'\[])(?:-[a-z]*u|--(?:proxy-)?user(?:name)?)(?:GAP|=)?\\*(?:"(?<name>[\w.@$\\{}-]+):([^"\n]+)|'(?<name2>[\w.@$\\{}-]+):([^'\n]+)|(?<name3>[\w.@$\\{}-]+):([^\s"']+))"#,
    ),
    (
        Holds::Secret,
        r#"\b(?:login|sshpass|useradd|usermod)\b(?:ARGUMENTS[\s"'])?(?-i:-p)(?:GAP|=)?WORD"#,
    ),
    (Holds::Secret, r"\bipmitool\bARGUMENTS (?-i:-P) *WORD"),
    (
        Holds::Secret,
        r"\b(?:mysql\w*|mariadb)\bARGUMENTS (?-i:-p)WORD",
    ),
    (Holds::Secret, r"\bredis-cli\bARGUMENTS -a +WORD"),
    (
        Holds::Secret,
        r"\bhtpasswd(?: +-\w+)* +-\w*(?-i:b)\w*(?: +-\w+)*(?: +[^\s|;&>]+){1,2} +WORD",
    ),
    (
        Holds::Secret,
        r"\b(?:openssl passwd|vault login|(?:pro|ua) attach)(?: +-\S+)* +WORD",
    ),
    (
        Holds::NamedValue,
        r"\b(?:configure|config) set +(?<name>[\w.:/-]+) +WORD",
    ),
    (
        Holds::Secret,
        r"\$\{\w*(?:password|token|secret|key):?[-=]([^}\n]+)\}",
    ),
    // What is piped into a command, or written to a file.
    (
        Holds::Secret,
        r"PRINTED\|[^\n|;&]*(?:\bpasswd\b|-stdin\b|--with-token\b|\bsudo -S\b|\bkinit\b|\bcryptsetup\b)",
    ),
    (
        Holds::Secret,
        r"(?:\bpasswd\b|-stdin\b)[^\n<|;&]*<<<[ \t]*WORD",
    ),
    (
        Holds::FileContent,
        r#"PRINTED(?:\| *base64 +-\S+ *)?(?:>>?|\| *(?:sudo +)?tee(?: +-a)?) *["']?(?<name>[^\s"';&]+)"#,
    ),
    (
        Holds::FileContent,
        r#"(?:>|\btee) *["']?(?<name>[^\s"'<>]+)["']? *<<[^\n]*DOCUMENT"#,
    ),
    (
        Holds::FileContent,
        r#"<<[^\n>|]*(?:>>?|\| *(?:sudo +)?tee) *["']?(?<name>[^\s"']+)[^\n]*DOCUMENT"#,
    ),
    // chpasswd, as a command and in cloud-init.
    (Holds::Accounts, r"PRINTED\|[^\n|;&]*\bchpasswd\b"),
    (
        Holds::Accounts,
        r#"\bchpasswd\b[^\n<]*<<<[ \t]*("[^"]*"|'[^']*'|\S+)"#,
    ),
    (
        Holds::Accounts,
        r"(?:\bchpasswd\b[^\n]*<<|<<[^\n]*\bchpasswd\b)[^\n]*\nLOGINS",
    ),
    (
        Holds::Accounts,
        r#"\bchpasswd:[\s{]*(?:expire: *\w+[\s,]*)?list:((?:[\s|>+"'\[-]*[\w.-]+:\S[^\n]*)+)"#,
    ),
    // .netrc, and other files that put a space after a name.
    (
        Holds::Secret,
        r"\b(?:machine|login|account)\s+\S+\s+password\s+WORD",
    ),
    (
        Holds::NamedValue,
        r#"(?m)^[ \t]*(?<name>[\w.-]*(?:pass|password|passphrase|pw|psk|token|secret))[ \t]+WORD["';\t\r ]*$"#,
    ),
    (Holds::Password, r"\bstats auth +(?<name>[^\s:]+):(\S+)"),
    (
        Holds::NamedValue,
        r"<(?<name>[\w.-]*(?:password|passphrase|token|secret|key))>([^<\n]+)</",
    ),
    // A login whose end, by which it would be known, a message has cut off.
    (Holds::Secret, r#"\w:([^\s/:"']{3,})(?u:…|\.\.\.")"#),
];

/// One search tells which patterns match, and most texts match none.
static ANY: LazyLock<RegexSet> = LazyLock::new(|| {
    let patterns = PATTERNS.iter().map(|(_, pattern)| expand(pattern));
    RegexSet::new(patterns).expect("the patterns are valid")
});
static EACH: [OnceLock<Regex>; PATTERNS.len()] = [const { OnceLock::new() }; PATTERNS.len()];

fn expand(pattern: &str) -> String {
    let mut expanded = format!("(?i-u){pattern}");
    for (word, text) in PARTS {
        expanded = expanded.replace(word, text);
    }
    expanded
}

pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for index in ANY.matches(text.as_bytes()) {
        let (holds, pattern) = PATTERNS[index];
        let regex =
            EACH[index].get_or_init(|| Regex::new(&expand(pattern)).expect("the pattern is valid"));
        for captures in regex.captures_iter(text.as_bytes()) {
            found.extend(secrets_in(text, holds, Match::of(regex, &captures, text)));
        }
    }
    found
}

struct Match<'a> {
    whole: &'a str,
    name: &'a str,
    value: Range<usize>,
}

impl<'a> Match<'a> {
    /// Of a pattern's alternatives only one takes part, so there is at most one named group and one unnamed.
    fn of(regex: &Regex, captures: &Captures<'_>, text: &'a str) -> Self {
        let slice = |range| text.get(range).unwrap_or_default();
        let mut found = Self {
            whole: slice(captures.get_match().range()),
            name: "",
            value: 0..0,
        };
        for (name, group) in regex.capture_names().zip(captures.iter()).skip(1) {
            match (name, group) {
                (Some(_), Some(group)) => found.name = slice(group.range()),
                (None, Some(group)) => found.value = unquoted(text, group.range()),
                (_, None) => {}
            }
        }
        found
    }
}

fn secrets_in(text: &str, holds: Holds, found: Match<'_>) -> Vec<Range<usize>> {
    let value = &text[found.value.clone()];
    let is_secret = match holds {
        Holds::Secret => true,
        Holds::NamedValue => {
            !found.name.starts_with("--no-") && names::holds_secret(found.name, value)
        }
        Holds::FileContent => names::is_secret_file(found.name),
        Holds::Password => is_password(found.name, value) && !found.whole.ends_with("@sha256:"),
        Holds::Accounts => return passwords_in(text, found.value),
    };
    if is_secret && !names::is_harmless(value) {
        vec![found.value]
    } else {
        Vec::new()
    }
}

/// `-u` also takes a URL, or the user and group of a container.
fn is_password(user: &str, value: &str) -> bool {
    let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let is_group = is_number(user) && is_number(value) || user == "nobody";
    !value.starts_with("//") && (user.is_empty() || !is_group)
}

/// What follows the first colon of each line.
fn passwords_in(text: &str, accounts: Range<usize>) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut start = accounts.start;
    for line in text[accounts].split_inclusive('\n') {
        if let Some(colon) = line.find(':') {
            let password = unquoted(text, start + colon + 1..start + line.len());
            if !names::is_harmless(&text[password.clone()]) {
                found.push(password);
            }
        }
        start += line.len();
    }
    found
}

/// Without the spaces and quotes around it, and the semicolon that ends a command.
fn unquoted(text: &str, range: Range<usize>) -> Range<usize> {
    let is_wrapping = |it: char| it.is_whitespace() || ['"', '\'', '\\'].contains(&it);
    let end = text.ceil_char_boundary(range.end);
    let inside = text[text.floor_char_boundary(range.start)..end].trim_start_matches(is_wrapping);
    let start = end - inside.len();
    start
        ..start
            + inside
                .trim_end_matches(|it| is_wrapping(it) || it == ';')
                .len()
}
