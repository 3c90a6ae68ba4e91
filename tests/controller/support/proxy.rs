//! Stands between the controller and the test's API server, to lose an answer or hold a watch back.

use std::{
    collections::HashSet,
    fs,
    io::{self, Read, Write},
    net::TcpStream,
    path::PathBuf,
    sync::{Arc, Mutex},
    thread,
    time::Instant,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use capi_testkit::{ApiServer, Scratch, client_trusting, http, reqwest::blocking::Client};
use serde_json::{Value, json};

use super::text;

pub(crate) struct Proxy {
    pub(crate) kubeconfig: PathBuf,
    state: Arc<Mutex<State>>,
    _scratch: Scratch,
}

#[derive(Default)]
struct State {
    cut_after: Option<&'static str>,
    is_cut: bool,
    silenced: Option<&'static str>,
    /// How many writes have been turned away, for as long as they are.
    throttled: Option<usize>,
    /// Connections from before this stay open and say nothing more.
    dead_before: Option<Instant>,
    /// The revisions that writes have returned. A write that repeats one changed nothing.
    revisions: HashSet<String>,
}

impl Proxy {
    pub(crate) fn to(api: &ApiServer) -> Self {
        let mut kubeconfig: Value =
            serde_json::from_slice(&fs::read(api.kubeconfig()).unwrap()).unwrap();
        let authority = STANDARD.decode(text(
            &kubeconfig["clusters"][0]["cluster"]["certificate-authority-data"],
        ));
        // The watches of killed controllers linger, and would use up the streams of one HTTP/2 connection.
        let client = client_trusting(&String::from_utf8(authority.unwrap()).unwrap())
            .http1_only()
            .timeout(None)
            .build()
            .unwrap();
        let state = Arc::<Mutex<State>>::default();
        let url = api.url().to_owned();
        let shared = state.clone();
        let port = http::serve(move |connection| relay(connection, &client, &url, &shared));

        kubeconfig["clusters"][0]["cluster"] =
            json!({"server": format!("http://127.0.0.1:{port}")});
        let scratch = Scratch::default();
        Self {
            kubeconfig: scratch.write("kubeconfig", kubeconfig.to_string()).into(),
            state,
            _scratch: scratch,
        }
    }

    /// The next write that changes something at such a path goes through, but neither its answer nor anything later.
    pub(crate) fn cut_after_write_to(&self, path: &'static str) {
        self.state.lock().unwrap().cut_after = Some(path);
    }

    pub(crate) fn cut(&self) {
        self.state.lock().unwrap().is_cut = true;
    }

    pub(crate) fn is_cut(&self) -> bool {
        self.state.lock().unwrap().is_cut
    }

    pub(crate) fn mend(&self) {
        self.state.lock().unwrap().is_cut = false;
    }

    /// They are told to come again in a second, even after a cut.
    pub(crate) fn throttle_writes_to_control_planes(&self) {
        self.state.lock().unwrap().throttled = Some(0);
    }

    pub(crate) fn throttled_writes(&self) -> usize {
        self.state.lock().unwrap().throttled.unwrap_or_default()
    }

    pub(crate) fn kill_connections_silently(&self) {
        self.state.lock().unwrap().dead_before = Some(Instant::now());
    }

    /// Watches of such a path report nothing more.
    pub(crate) fn silence_watches_of(&self, path: &'static str) {
        self.state.lock().unwrap().silenced = Some(path);
    }
}

fn relay(
    mut connection: TcpStream,
    client: &Client,
    url: &str,
    state: &Mutex<State>,
) -> io::Result<()> {
    let opened = Instant::now();
    let http::Request {
        method,
        path,
        headers,
        body,
    } = http::read(&connection)?;
    let mut request = client
        .request(method.parse().unwrap(), format!("{url}{path}"))
        .body(body);
    for (name, value) in headers
        .iter()
        .filter(|(name, _)| ["accept", "authorization", "content-type"].contains(&&***name))
    {
        request = request.header(name, value);
    }
    if method != "GET" && !path.contains("dryRun") {
        // The lock keeps a second write from slipping past the cut.
        let mut state = state.lock().unwrap();
        if path.contains("controlplanes")
            && let Some(throttled) = &mut state.throttled
        {
            *throttled += 1;
            return write!(
                connection,
                "HTTP/1.1 429 -\r\nRetry-After: 1\r\nConnection: close\r\n\r\n"
            );
        }
        if state.is_cut {
            return Ok(());
        }
        let response = request.send().map_err(io::Error::other)?;
        let status = response.status();
        let answer: Value = response.json().map_err(io::Error::other)?;
        let is_change = status.is_success()
            && (method == "DELETE"
                || state
                    .revisions
                    .insert(text(&answer["metadata"]["resourceVersion"]).to_owned()));
        if is_change && state.cut_after.is_some_and(|part| path.contains(part)) {
            state.cut_after = None;
            state.is_cut = true;
            return Ok(());
        }
        return write!(connection, "{}{answer}", http::head(status.as_u16()));
    }
    if state.lock().unwrap().is_cut {
        return Ok(());
    }
    let mut response = request.send().map_err(io::Error::other)?;
    let mut buffer = vec![0; 1 << 16];
    connection.write_all(http::head(response.status().as_u16()).as_bytes())?;
    loop {
        let length = response.read(&mut buffer)?;
        let dead_before = state.lock().unwrap().dead_before;
        if dead_before.is_some_and(|time| opened < time) {
            loop {
                thread::park();
            }
        }
        if length == 0 {
            return Ok(());
        }
        let silenced = state.lock().unwrap().silenced;
        let is_silenced =
            path.contains("watch=true") && silenced.is_some_and(|part| path.contains(part));
        if !is_silenced {
            connection.write_all(&buffer[..length])?;
        }
    }
}
