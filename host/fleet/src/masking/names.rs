//! Which names and paths tell of a secret, and which values are none even so.

use base64::{Engine, engine::general_purpose::STANDARD};

/// Names are compared in lower case and without punctuation, so `apikey` stands for `API_KEY` too.
const SECRET_ENDINGS: &[&str] = &[
    "password",
    "passwords",
    "passwd",
    "pasword",
    "passwort",
    "passphrase",
    "pass",
    "pwd",
    "pw",
    "psk",
    "token",
    "tokens",
    "secret",
    "secretid",
    "credential",
    "credentials",
    "creds",
    "dockerconfigjson",
    "accesskey",
    "accountkey",
    "activationkey",
    "apikey",
    "authkey",
    "authtok",
    "certificatekey",
    "clientkey",
    "encryptionkey",
    "licensekey",
    "masterkey",
    "privatekey",
    "secretkey",
    "secretkeybase",
    "sharedkey",
];
/// These may follow, as in `client-key-data`, or in `tokenB64` without its digits.
const FORMS: &[&str] = &["data", "hash", "value", "string", "json", "b", "base"];
/// These may follow as words of their own, and say which of several secrets it is, as in `DB_PASSWORD_PROD`.
const QUALIFIERS: &[&str] = &[
    "prod",
    "production",
    "staging",
    "stage",
    "dev",
    "test",
    "qa",
    "ro",
    "rw",
    "readonly",
    "admin",
    "old",
    "new",
    "next",
    "primary",
    "secondary",
];
/// Names that only end like those above. `NOPASSWD` is a tag in a sudo rule.
const OTHER_ENDINGS: &[&str] = &[
    "nopasswd",
    "chpasswd",
    "bypass",
    "compass",
    "proxypass",
    "askpass",
];
/// Any other name that ends in `key` holds a secret if its value looks random, unless it has one of these.
const PUBLIC_KEYS: &[&str] = &["pub", "ssh", "gpg", "kms", "host"];
const SWITCHES: &[&str] = &[
    "true", "false", "yes", "no", "on", "off", "null", "none", "~", "required", "optional",
    "enabled", "disabled",
];
/// Base64 may start with a slash too, so only these make a path.
const PATH_STARTS: &[&str] = &[
    "/etc/", "/var/", "/run/", "/opt/", "/usr/", "/bin/", "/sbin/", "/home/", "/root/", "/tmp/",
    "/srv/", "/mnt/", "/dev/", "~/", "./", "../", "file://",
];
const KEY_FILE_ENDINGS: &[&str] = &[
    ".key",
    "-key",
    "/key",
    "key.pem",
    "/id_rsa",
    "/id_dsa",
    "/id_ecdsa",
    "/id_ed25519",
    "_key",
    "/shadow",
    ".p12",
    ".pfx",
    ".jks",
    ".keytab",
];
/// A reviewer must see what these do, whatever they are called.
const PROGRAM_ENDINGS: &[&str] = &[".sh", ".bash", ".py", ".ps1", ".service", ".timer"];
const PROGRAM_FOLDERS: &[&str] = &["/bin/", "/sbin/", "/pam.d/", "/sudoers.d/", "/etc/passwd"];

/// Whether `value` is a secret when it stands under this name.
pub(super) fn holds_secret(name: &str, value: &str) -> bool {
    let is_secret = match sort_of(name) {
        Sort::Secret => true,
        Sort::Login => is_login(value),
        Sort::Key => looks_random(value),
        Sort::Other => false,
    };
    // `PASSWD: ALL` ends a sudo rule.
    let is_sudo_rule = name == "PASSWD" && (value.starts_with("ALL") || value.starts_with('/'));
    // `passwd: files sss` is a line of nsswitch.conf.
    let is_name_service =
        name == "passwd" && matches!(value.split(' ').next(), Some("files" | "compat" | "sss"));
    is_secret && !is_sudo_rule && !is_name_service && !is_harmless(value)
}

/// Whether the value is worth a look.
pub(super) fn may_hold_secret(name: &str) -> bool {
    !matches!(sort_of(name), Sort::Other)
}

/// Whether a file at this path is a secret as a whole.
pub(super) fn is_secret_file(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    if ends_with_any(&path, PROGRAM_ENDINGS) || PROGRAM_FOLDERS.iter().any(|it| path.contains(it)) {
        return false;
    }
    let file = path.rsplit('/').next().unwrap_or_default();
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    let is_named_so = |name| matches!(sort_of(name), Sort::Secret);
    is_named_so(file) || is_named_so(stem) || ends_with_any(&path, KEY_FILE_ENDINGS)
}

/// The fields of a Kubernetes Secret whose every value is secret.
pub(super) fn is_data_of_secret(field: &str) -> bool {
    field == "data" || field == "stringData"
}

/// A switch, a path, or something that a shell or a template has yet to fill in.
pub(super) fn is_harmless(value: &str) -> bool {
    let is_switch = SWITCHES.iter().any(|it| value.eq_ignore_ascii_case(it));
    let is_path = PATH_STARTS.iter().any(|start| value.starts_with(start));
    let is_filled_in = ["${", "$(", "`", "{{", "<no value>", "(sensitive "]
        .iter()
        .any(|start| value.starts_with(start));
    value.is_empty() || is_switch || is_path || is_filled_in || is_shell_variable(value)
}

/// Whether masking the value wherever it stands would hide other things, as with the name of a Secret or `ubuntu`.
pub(super) fn may_be_ordinary_word(name: &str, value: &str) -> bool {
    const SHORTEST_RARE_WORD: usize = 8;
    const SHORTEST_WITH_DIGITS: usize = 6;
    let name = name.to_ascii_lowercase();
    let may_name_a_secret =
        ends_with_any(&name, &["secret", "credentials"]) && !name.contains("client");
    let is_object_name = value
        .bytes()
        .all(|byte| byte.is_ascii_lowercase() || b"-.".contains(&byte));
    let is_word = value.bytes().all(|byte| byte.is_ascii_alphabetic());
    let shortest = if is_word {
        SHORTEST_RARE_WORD
    } else {
        SHORTEST_WITH_DIGITS
    };
    value.len() < shortest || may_name_a_secret && is_object_name
}

enum Sort {
    Secret,
    /// `auth`, which is a registry's login as often as it is a switch or a mode.
    Login,
    Key,
    Other,
}

fn sort_of(name: &str) -> Sort {
    let mut name = name;
    while let (rest, word) = split_last_word(name)
        && QUALIFIERS.iter().any(|it| word.eq_ignore_ascii_case(it))
    {
        name = rest;
    }
    // A personal access token. Too many words end in these letters for them to count as an ending.
    if let (rest, "PAT" | "Pat" | "pat") = split_last_word(name)
        && !rest.is_empty()
    {
        return Sort::Secret;
    }
    let mut letters = name.to_ascii_lowercase();
    letters.retain(|character| character.is_ascii_alphabetic());
    let without_form = FORMS.iter().find_map(|form| letters.strip_suffix(form));
    let is_secret = |name: &str| ends_with_any(name, SECRET_ENDINGS);
    if ends_with_any(&letters, OTHER_ENDINGS) {
        Sort::Other
    } else if is_secret(&letters) || without_form.is_some_and(is_secret) {
        Sort::Secret
    } else if letters.ends_with("auth") {
        Sort::Login
    } else if letters.ends_with("key") && !PUBLIC_KEYS.iter().any(|it| letters.contains(it)) {
        Sort::Key
    } else {
        Sort::Other
    }
}

/// Splits `db_password`, `DB-PASSWORD` or `dbPassword` before its last word.
fn split_last_word(name: &str) -> (&str, &str) {
    let name = name.trim_end_matches(|it: char| !it.is_ascii_alphabetic());
    let before_lower = name.trim_end_matches(|it: char| it.is_ascii_lowercase());
    let is_upper = |it: char| it.is_ascii_uppercase();
    let rest = if before_lower.len() == name.len() {
        name.trim_end_matches(is_upper)
    } else {
        before_lower.strip_suffix(is_upper).unwrap_or(before_lower)
    };
    name.split_at(rest.len())
}

/// `user:password`, as it is or in base64, or a token.
fn is_login(value: &str) -> bool {
    const SHORTEST_TOKEN: usize = 12;
    if value.contains("://") || value.contains(' ') {
        return false;
    }
    let decoded = STANDARD.decode(value).unwrap_or_default();
    let decoded = String::from_utf8(decoded).unwrap_or_default();
    let has_digit = value.bytes().any(|byte| byte.is_ascii_digit());
    value.contains(':') || decoded.contains(':') || value.len() >= SHORTEST_TOKEN && has_digit
}

/// Names and UUIDs have no long run of letters and digits.
fn looks_random(value: &str) -> bool {
    const SHORTEST_RUN: usize = 20;
    let is_in_run = |character: char| character.is_ascii_alphanumeric() || character == '+';
    let is_random =
        |run: &str| run.len() >= SHORTEST_RUN && run.bytes().any(|byte| byte.is_ascii_digit());
    !value.contains([' ', ':']) && value.split(|it| !is_in_run(it)).any(is_random)
}

/// `$TOKEN`, `$token` or `$1`, but not the password `$ecret1`.
fn is_shell_variable(value: &str) -> bool {
    let Some(name) = value.strip_prefix('$') else {
        return false;
    };
    let is_upper = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_';
    let is_lower = |byte: u8| byte.is_ascii_lowercase() || byte == b'_';
    name.bytes().all(is_upper) || name.bytes().all(is_lower)
}

fn ends_with_any(text: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| text.ends_with(ending))
}
