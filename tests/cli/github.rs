//! A stand-in for GitHub on loopback: the part of its REST API that the action uses, and the files of a release.

use std::{
    collections::BTreeMap,
    io::Write,
    sync::{Arc, Mutex, MutexGuard},
};

use capi_testkit::http::{self, Request};
use serde_json::{Value, json};

pub(crate) const TOKEN: &str = "token-of-the-job";
const MOST_CHARACTERS: usize = 65_536;

pub(crate) struct GitHub {
    url: String,
    state: Arc<Mutex<State>>,
}

/// The pull request 7 of acme/fleet, from the branch `dev/upgrade`, and the action's repository acme/capi-wasm.
#[derive(Default)]
pub(crate) struct State {
    pub(crate) head: String,
    pub(crate) labels: Vec<&'static str>,
    pub(crate) events: Vec<Value>,
    /// The latest comes first.
    pub(crate) pushes: Vec<Value>,
    pub(crate) comments: Vec<Value>,
    /// The owner of the token, unless it is a workflow's.
    pub(crate) user: Option<&'static str>,
    /// By the name of a tag, branch or commit of the action.
    pub(crate) commits: BTreeMap<String, &'static str>,
    /// By `TAG/FILE`.
    pub(crate) downloads: BTreeMap<String, Vec<u8>>,
    /// A request is refused if its method and path contain this text.
    pub(crate) refused: Option<&'static str>,
}

impl GitHub {
    pub(crate) fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        let port = http::serve(move |mut connection| {
            let request = http::read(&connection)?;
            let answer = shared.lock().unwrap().answer(&request);
            connection.write_all(&answer)
        });
        let url = format!("http://127.0.0.1:{port}");
        Self { url, state }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// What a runner sets, and then `more`.
    pub(crate) fn environment<'a>(
        &'a self,
        more: &[(&'a str, &'a str)],
    ) -> Vec<(&'a str, &'a str)> {
        let mut environment = vec![
            ("GITHUB_API_URL", self.url.as_str()),
            ("GITHUB_SERVER_URL", self.url.as_str()),
            ("GITHUB_REPOSITORY", "acme/fleet"),
            ("INPUT_TOKEN", TOKEN),
            ("no_proxy", "*"),
        ];
        environment.extend(more);
        environment
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> Vec<u8> {
        let line = format!("{} {}", request.method, request.path);
        if self.refused.is_some_and(|text| line.contains(text)) {
            return http::head(403).into();
        }
        // GitHub sends a download on to another address.
        if let Some(file) = line.strip_prefix("GET /acme/capi-wasm/releases/download/") {
            return format!("HTTP/1.1 302 -\r\nLocation: /assets/{file}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n").into();
        }
        if let Some(file) = line.strip_prefix("GET /assets/") {
            return match self.downloads.get(file) {
                Some(bytes) => [http::head(200).as_bytes(), bytes].concat(),
                None => http::head(404).into(),
            };
        }
        if request.headers.get("authorization") != Some(&format!("Bearer {TOKEN}")) {
            return http::head(401).into();
        }
        match self.api(&line, &request.body) {
            Ok(answer) => format!("{}{answer}", http::head(200)).into(),
            Err(status) => http::head(status).into(),
        }
    }

    fn api(&mut self, line: &str, body: &[u8]) -> Result<Value, u16> {
        let (route, query) = line.split_once('?').unwrap_or((line, ""));
        if let Some(name) = route.strip_prefix("GET /repos/acme/capi-wasm/commits/") {
            let sha = self.commits.get(name).ok_or(422_u16)?;
            return Ok(json!({"sha": sha}));
        }
        if let Some(id) = route.strip_prefix("PATCH /repos/acme/fleet/issues/comments/") {
            let comment = &mut self.comments[id.parse::<usize>().unwrap()];
            comment["body"] = comment_text(body)?;
            return Ok(comment.clone());
        }
        match route {
            "GET /user" => Ok(json!({"login": self.user.ok_or(403_u16)?})),
            "GET /repos/acme/fleet/pulls/7" => {
                let labels: Value = self.labels.iter().map(|it| json!({"name": it})).collect();
                let repo = json!({"full_name": "acme/fleet"});
                let head = json!({"sha": self.head, "ref": "dev/upgrade", "repo": repo});
                Ok(json!({"head": head, "labels": labels}))
            }
            "GET /repos/acme/fleet/activity"
                if query.contains("ref=refs%2Fheads%2Fdev%2Fupgrade") =>
            {
                Ok(page(&self.pushes, query))
            }
            "GET /repos/acme/fleet/issues/7/events" => Ok(page(&self.events, query)),
            "GET /repos/acme/fleet/issues/7/comments" => Ok(page(&self.comments, query)),
            "POST /repos/acme/fleet/issues/7/comments" => {
                Ok(self.add_comment(self.user, comment_text(body)?))
            }
            _ => Err(404),
        }
    }

    /// Without an author, it is the workflow's.
    pub(crate) fn add_comment(&mut self, author: Option<&str>, body: Value) -> Value {
        let user = match author {
            Some(login) => json!({"login": login, "type": "User"}),
            None => json!({"login": "github-actions[bot]", "type": "Bot"}),
        };
        let comment = json!({"id": self.comments.len(), "user": user, "body": body});
        self.comments.push(comment.clone());
        comment
    }
}

fn comment_text(request: &[u8]) -> Result<Value, u16> {
    let request: Value = serde_json::from_slice(request).unwrap();
    match request["body"].as_str() {
        Some(text) if text.chars().count() <= MOST_CHARACTERS => Ok(text.into()),
        _ => Err(422),
    }
}

fn page(items: &[Value], query: &str) -> Value {
    let number = |name: &str| {
        let value = query.split('&').find_map(|pair| pair.strip_prefix(name))?;
        value.parse::<usize>().ok()
    };
    let size = number("per_page=").unwrap_or(30).min(100);
    let skipped = size * (number("page=").unwrap_or(1) - 1);
    items.iter().skip(skipped).take(size).cloned().collect()
}
