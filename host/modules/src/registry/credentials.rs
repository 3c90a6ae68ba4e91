//! Logins from Docker's `config.json`, as Docker reads its stores and the kubelet its `auths`.

use std::{
    collections::BTreeMap,
    env, fs,
    io::{self, Write},
    path::PathBuf,
    process::{Command, Output, Stdio},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use oci_spec::distribution::Reference as OciReference;
use serde::Deserialize;

#[derive(Debug, PartialEq)]
pub(super) enum Login {
    Password(String, String),
    /// The token service exchanges this for a token that the registry accepts.
    IdentityToken(String),
    /// The registry accepts this as it is.
    RegistryToken(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Config {
    auths: BTreeMap<String, Entry>,
    creds_store: String,
    cred_helpers: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    auth: String,
    username: String,
    password: String,
    identitytoken: String,
    registrytoken: String,
}

pub(super) fn find(reference: &OciReference) -> Result<Option<Login>, String> {
    let Some(path) = config_path() else {
        return Ok(None);
    };
    let login = match fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.to_string()),
        Ok(text) => in_config(&text, reference),
    };
    login.map_err(|why| format!("cannot use the credentials in {}: {why}", path.display()))
}

fn config_path() -> Option<PathBuf> {
    let folder = match env::var_os("DOCKER_CONFIG") {
        Some(folder) => PathBuf::from(folder),
        None => env::home_dir()?.join(".docker"),
    };
    Some(folder.join("config.json"))
}

fn in_config(text: &str, reference: &OciReference) -> Result<Option<Login>, String> {
    // serde's message could quote a secret.
    let malformed = |error: serde_json::Error| format!("it is malformed in line {}", error.line());
    let config: Config =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(malformed)?;
    // Docker keeps the login for Docker Hub under this old address.
    let server = if reference.registry() == "docker.io" {
        "https://index.docker.io/v1/"
    } else {
        reference.registry()
    };
    let helper = config
        .cred_helpers
        .get(server)
        .unwrap_or(&config.creds_store);
    // The helper comes first, because an entry in the file may be left over from before it was set up.
    let mut from_helper = Ok(None);
    if !helper.is_empty() {
        from_helper = ask_helper(helper, server);
    }
    if let Ok(Some(_)) = from_helper {
        return from_helper;
    }
    let mut logins = Vec::new();
    for (key, entry) in &config.auths {
        if let Some(closeness) = closeness(key, reference)
            && let Some(login) = entry.login()
        {
            logins.push((closeness, login));
        }
    }
    match logins.into_iter().max_by_key(|(closeness, _)| *closeness) {
        Some((_, login)) => login.map(Some),
        // A helper's failure matters only if the file has no login either.
        None => from_helper,
    }
}

/// How well a key of `auths` fits a repository. The greater fits better, and the first field decides first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Closeness {
    has_no_wildcard: bool,
    path_length: usize,
}

/// `None` if the key is not for this repository.
fn closeness(key: &str, reference: &OciReference) -> Option<Closeness> {
    let key = key.split_once("://").map_or(key, |(_scheme, rest)| rest);
    let (mut host, mut path) = key.split_once('/').unwrap_or((key, ""));
    if host == "index.docker.io" {
        host = "docker.io";
    }
    // A key may name the registry's API, as in `registry.example/v2/team`.
    let (first_segment, rest) = path.split_once('/').unwrap_or((path, ""));
    if matches!(first_segment, "v1" | "v2") {
        path = rest;
    }
    let repository = format!("{}/", reference.repository());
    if !host_matches(host, reference.registry()) || !repository.starts_with(path) {
        return None;
    }
    Some(Closeness {
        has_no_wildcard: !host.contains('*'),
        path_length: path.len(),
    })
}

/// A `*` in the pattern stands for one label of the host name, or part of one.
fn host_matches(pattern: &str, host: &str) -> bool {
    // A glob's `*` can be made to stop at a slash, so we put slashes between the labels.
    let as_path = |name: &str| name.replace(['.', ':'], "/");
    let within_label = glob::MatchOptions {
        require_literal_separator: true,
        ..glob::MatchOptions::default()
    };
    match glob::Pattern::new(&as_path(pattern)) {
        Ok(pattern) => pattern.matches_with(&as_path(host), within_label),
        Err(_) => false,
    }
}

impl Entry {
    /// `None` if the entry is empty, as Docker leaves it when a helper holds the login.
    fn login(&self) -> Option<Result<Login, String>> {
        if !self.identitytoken.is_empty() {
            return Some(Ok(Login::IdentityToken(self.identitytoken.clone())));
        }
        if !self.registrytoken.is_empty() {
            return Some(Ok(Login::RegistryToken(self.registrytoken.clone())));
        }
        if !self.auth.is_empty() {
            let malformed = || "an `auth` is not the base64 of USER:PASSWORD".to_owned();
            return Some(decode_auth(&self.auth).ok_or_else(malformed));
        }
        if !self.username.is_empty() {
            return Some(Ok(Login::Password(
                self.username.clone(),
                self.password.clone(),
            )));
        }
        None
    }
}

fn decode_auth(auth: &str) -> Option<Login> {
    let bytes = STANDARD.decode(auth.trim()).ok()?;
    let text = String::from_utf8(bytes).ok()?;
    let (user, password) = text.split_once(':')?;
    Some(Login::Password(user.to_owned(), password.to_owned()))
}

/// What a credential helper prints.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct HelperAnswer {
    username: String,
    secret: String,
}

fn ask_helper(helper: &str, server: &str) -> Result<Option<Login>, String> {
    let program = format!("docker-credential-{helper}");
    let output =
        run_helper(&program, server).map_err(|error| format!("cannot run {program}: {error}"))?;
    if output.status.success()
        && let Ok(HelperAnswer { username, secret }) = serde_json::from_slice(&output.stdout)
    {
        if secret.is_empty() {
            return Ok(None);
        }
        if username == "<token>" {
            return Ok(Some(Login::IdentityToken(secret)));
        }
        return Ok(Some(Login::Password(username, secret)));
    }
    if String::from_utf8_lossy(&output.stdout).contains("credentials not found") {
        return Ok(None);
    }
    // What the helper printed may be secret, and this text reaches tenants.
    Err(format!("{program} failed"))
}

fn run_helper(program: &str, server: &str) -> io::Result<Output> {
    let mut child = Command::new(program)
        .arg("get")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let input = child.stdin.as_mut().expect("it is piped");
    // A helper may answer without reading, so a failed write is no error.
    _ = input.write_all(server.as_bytes());
    // This closes the helper's input before it waits.
    child.wait_with_output()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The key whose login is used.
    fn chosen(keys: &[&str], repository: &str) -> Option<String> {
        let auths: serde_json::Map<_, _> = keys
            .iter()
            .map(|key| (key.to_string(), json!({"username": key})))
            .collect();
        let login = in_config(
            &json!({"auths": auths}).to_string(),
            &repository.parse().unwrap(),
        )
        .unwrap();
        login.map(|login| {
            if let Login::Password(user, _) = login {
                user
            } else {
                panic!("{login:?}")
            }
        })
    }

    #[test]
    fn the_closest_key_wins() {
        let keys = [
            "*.reg.test",
            "https://a.reg.test/v2/",
            "a.reg.test/team",
            "a.reg.test:5000",
            "https://index.docker.io/v1/",
        ];
        for (repository, key) in [
            ("b.reg.test/m", Some(0)),
            ("a.reg.test/m", Some(1)),
            ("a.reg.test/team/m", Some(2)),
            ("a.reg.test:5000/team/m", Some(3)),
            ("docker.io/team/m", Some(4)),
            ("x.b.reg.test/m", None),
            ("b.reg.test:5000/m", None),
            ("reg.test/m", None),
        ] {
            assert_eq!(
                chosen(&keys, repository).as_deref(),
                key.map(|index| keys[index]),
                "{repository}"
            );
        }
    }

    #[test]
    fn an_empty_entry_is_no_login_and_an_identity_token_beats_the_auth_beside_it() {
        let login = |entry| {
            in_config(
                &json!({"auths": {"reg.test": entry}}).to_string(),
                &"reg.test/m".parse().unwrap(),
            )
        };
        assert_eq!(login(json!({"auth": ""})), Ok(None));
        assert_eq!(login(json!({})), Ok(None));
        assert_eq!(
            login(json!({"auth": STANDARD.encode("a:b:c")})),
            Ok(Some(Login::Password("a".into(), "b:c".into())))
        );
        assert_eq!(
            login(json!({"auth": STANDARD.encode("0:"), "identitytoken": "t"})),
            Ok(Some(Login::IdentityToken("t".into())))
        );
        assert!(
            !login(json!({"auth": "secret"}))
                .unwrap_err()
                .contains("secret")
        );
    }
}
