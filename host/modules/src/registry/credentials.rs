//! Logins from Docker's `config.json`, as Docker reads its stores and the kubelet its `auths`.

use std::{
    collections::BTreeMap,
    env, fs,
    io::{self, Write},
    path::PathBuf,
    process::{Command, Stdio},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Deserialize;

use super::Reference;

#[derive(Debug, PartialEq)]
pub(super) enum Login {
    Password(String, String),
    /// Is exchanged at the token service.
    IdentityToken(String),
    /// Is sent as it is.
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

pub(super) fn find(reference: &Reference) -> Result<Option<Login>, String> {
    let folder = env::var_os("DOCKER_CONFIG")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".docker")));
    let Some(path) = folder.map(|folder| folder.join("config.json")) else {
        return Ok(None);
    };
    let login = match fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.to_string()),
        Ok(text) => in_config(&text, reference),
    };
    login.map_err(|why| format!("cannot use the credentials in {}: {why}", path.display()))
}

fn in_config(text: &str, reference: &Reference) -> Result<Option<Login>, String> {
    // serde's message could quote a secret.
    let malformed = |error: serde_json::Error| format!("it is malformed in line {}", error.line());
    let config: Config =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(malformed)?;
    let server = if reference.registry() == "docker.io" {
        "https://index.docker.io/v1/"
    } else {
        reference.registry()
    };
    let helper = config
        .cred_helpers
        .get(server)
        .unwrap_or(&config.creds_store);
    // An entry in the file may be left over from before the store.
    let stored = if helper.is_empty() {
        Ok(None)
    } else {
        ask_helper(helper, server)
    };
    if let Ok(Some(_)) = stored {
        return stored;
    }
    let usable = config
        .auths
        .iter()
        .filter_map(|(key, entry)| Some((closeness(key, reference)?, entry.login().transpose()?)));
    usable
        .max_by_key(|(closeness, _)| *closeness)
        .map_or(stored, |(_, login)| login.map(Some))
}

/// `None` if the key is not for this repository. A host without `*` is closest, and then the longest path.
fn closeness(key: &str, reference: &Reference) -> Option<(bool, usize)> {
    let key = key.split_once("://").map_or(key, |(_, rest)| rest);
    let (host, path) = key.split_once('/').unwrap_or((key, ""));
    let path = match path.split_once('/').unwrap_or((path, "")) {
        ("v1" | "v2", below_api) => below_api,
        _ => path,
    };
    let host = if host == "index.docker.io" {
        "docker.io"
    } else {
        host
    };
    // With slashes between them, `*` stands for one label or part of one.
    let labels = |host: &str| host.replace(['.', ':'], "/");
    let within_label = glob::MatchOptions {
        require_literal_separator: true,
        ..glob::MatchOptions::default()
    };
    let is_host = glob::Pattern::new(&labels(host))
        .ok()?
        .matches_with(&labels(reference.registry()), within_label);
    (is_host && format!("{}/", reference.repository()).starts_with(path))
        .then_some((!host.contains('*'), path.len()))
}

impl Entry {
    fn login(&self) -> Result<Option<Login>, String> {
        Ok(Some(match self {
            Self { identitytoken, .. } if !identitytoken.is_empty() => {
                Login::IdentityToken(identitytoken.clone())
            }
            Self { registrytoken, .. } if !registrytoken.is_empty() => {
                Login::RegistryToken(registrytoken.clone())
            }
            Self { auth, .. } if !auth.is_empty() => {
                let text = STANDARD
                    .decode(auth.trim())
                    .ok()
                    .and_then(|bytes| String::from_utf8(bytes).ok());
                let pair = text.as_deref().and_then(|text| text.split_once(':'));
                let (user, password) =
                    pair.ok_or("an `auth` is not the base64 of USER:PASSWORD")?;
                Login::Password(user.to_owned(), password.to_owned())
            }
            Self {
                username, password, ..
            } if !username.is_empty() => Login::Password(username.clone(), password.clone()),
            _ => return Ok(None),
        }))
    }
}

fn ask_helper(helper: &str, server: &str) -> Result<Option<Login>, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Answer {
        username: String,
        secret: String,
    }
    let program = format!("docker-credential-{helper}");
    let run = || {
        let mut child = Command::new(&program)
            .arg("get")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        // It may answer without reading.
        _ = child
            .stdin
            .take()
            .expect("it is piped")
            .write_all(server.as_bytes());
        child.wait_with_output()
    };
    let output = run().map_err(|error| format!("cannot run {program}: {error}"))?;
    match serde_json::from_slice(&output.stdout)
        .ok()
        .filter(|_| output.status.success())
    {
        Some(Answer { secret, .. }) if secret.is_empty() => Ok(None),
        Some(Answer { username, secret }) if username == "<token>" => {
            Ok(Some(Login::IdentityToken(secret)))
        }
        Some(Answer { username, secret }) => Ok(Some(Login::Password(username, secret))),
        None if String::from_utf8_lossy(&output.stdout).contains("credentials not found") => {
            Ok(None)
        }
        // What it printed may be secret, and this text reaches tenants.
        None => Err(format!("{program} failed")),
    }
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
