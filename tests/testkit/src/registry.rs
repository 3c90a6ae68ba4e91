//! A real OCI registry on loopback.

use std::path::PathBuf;

use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::blocking::Client;
use serde_json::json;

use crate::{Authority, Process, Scratch, TokenService, eventually, free_port, tools::tool};

pub(crate) const LOGIN: &str = "tester:open-sesame";
/// The same login, hashed with bcrypt.
const HTPASSWD: &str = "tester:$2b$04$B7PIZq.DJINSYO6bnXV4nuQfrjtEVAW6P4TQO.OCvjtgECDZ4jDZG";
/// Marks our own requests, which are not counted.
const PROBE: &str = "probe=";

pub struct Registry {
    process: Option<Process>,
    scratch: Scratch,
    host: String,
    url: String,
    client: Client,
}

impl Registry {
    /// Plain HTTP, open to all.
    pub fn start() -> Self {
        Self::launch(false, None)
    }

    /// HTTPS with the self-signed certificate in [`Self::ca_file`], and the login in [`Self::docker_config`].
    pub fn start_secured() -> Self {
        Self::launch(true, None)
    }

    /// Plain HTTP, for those to whom the service gives a token.
    pub fn start_behind(tokens: &TokenService) -> Self {
        Self::launch(false, Some(tokens))
    }

    fn launch(is_secured: bool, tokens: Option<&TokenService>) -> Self {
        let (scratch, (authority, identity)) = (Scratch::default(), Authority::self_serving());
        let host = format!("127.0.0.1:{}", free_port());
        let mut config = json!({
            "version": "0.1",
            "log": {"level": "error"},
            "storage": {"filesystem": {"rootdirectory": scratch.path().join("data")}},
            "http": {"addr": host},
        });
        if is_secured {
            let (certificate, key) = (
                scratch.write("tls.crt", identity.certificate),
                scratch.write("tls.key", identity.key),
            );
            config["http"]["tls"] = json!({"certificate": certificate, "key": key});
            config["auth"] =
                json!({"htpasswd": {"realm": "test", "path": scratch.write("htpasswd", HTPASSWD)}});
            scratch.write("ca.crt", authority.pem());
        } else if let Some(tokens) = tokens {
            config["auth"] = tokens.settings(&scratch);
        }
        scratch.write(
            "docker/config.json",
            json!({"auths": {&host: {"auth": STANDARD.encode(LOGIN)}}}).to_string(),
        );
        scratch.write("config.yaml", config.to_string());
        let url = format!("{}://{host}", if is_secured { "https" } else { "http" });
        // It only asks whether the registry is up.
        let client = authority
            .client()
            .danger_accept_invalid_certs(true)
            .build()
            .expect("a client");
        let mut registry = Self {
            process: None,
            scratch,
            host,
            url,
            client,
        };
        registry.restart();
        registry
    }

    /// `127.0.0.1:PORT`.
    pub fn host(&self) -> &str {
        &self.host
    }

    pub fn ca_file(&self) -> PathBuf {
        self.scratch.path().join("ca.crt")
    }

    /// A folder for `DOCKER_CONFIG`.
    pub fn docker_config(&self) -> PathBuf {
        self.scratch.path().join("docker")
    }

    /// The file in which the registry keeps a blob or a manifest.
    pub fn blob_file(&self, digest: &str) -> PathBuf {
        let digits = digest.trim_start_matches("sha256:");
        self.scratch.path().join(format!(
            "data/docker/registry/v2/blobs/sha256/{}/{digits}/data",
            &digits[..2]
        ))
    }

    pub fn process(&self) -> &Process {
        self.process.as_ref().expect("the registry is running")
    }

    pub fn stop(&mut self) {
        self.process = None;
    }

    /// Starts again on the same port, with the same content and an empty list of requests.
    pub fn restart(&mut self) {
        self.stop();
        let mut command = tool("registry");
        command
            .arg("serve")
            .arg(self.scratch.path().join("config.yaml"))
            .env("OTEL_TRACES_EXPORTER", "none");
        let mut process = Process::start(&mut command);
        process.wait_until("it answers", |_| self.probe());
        self.process = Some(process);
    }

    /// The requests answered so far, as `METHOD PATH`.
    pub fn requests(&self) -> Vec<String> {
        // A request is logged after its answer, so wait for a later one to show.
        let mark = self.probe().expect("the registry answers");
        let log = eventually("the registry logs a request", || {
            Some(self.process().log()).filter(|log| log.contains(&mark))
        });
        let requests = log
            .lines()
            .filter_map(|line| line.split_once("] \"")?.1.split_once(" HTTP/"));
        requests
            .map(|(request, _)| request.to_owned())
            .filter(|request| !request.contains(PROBE))
            .collect()
    }

    fn probe(&self) -> Option<String> {
        let mark = format!("{PROBE}{}", fastrand::u64(..));
        self.client
            .get(format!("{}/v2/?{mark}", self.url))
            .send()
            .ok()
            .map(|_| mark)
    }
}
