//! Just enough of an HTTP/1.1 server: one request for each connection.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::Arc,
    thread,
};

use rustls::{
    ServerConfig, ServerConnection, StreamOwned,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use serde_json::{Value, json};

use crate::{Authority, tls};

/// Answers JSON with JSON, over TLS.
pub struct Https {
    port: u16,
    authority: Authority,
}

impl Https {
    /// `answer` gets the path and the body.
    pub fn start(answer: impl Fn(&str, Value) -> Value + Send + Sync + 'static) -> Self {
        let authority = Authority::default();
        let identity = authority.issue_for_loopback();
        let certificate = CertificateDer::from_pem_slice(identity.certificate.as_bytes()).unwrap();
        let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).unwrap();
        let tls = ServerConfig::builder_with_provider(tls::provider())
            .with_safe_default_protocol_versions()
            .unwrap();
        let tls = Arc::new(
            tls.with_no_client_auth()
                .with_single_cert(vec![certificate], key)
                .unwrap(),
        );
        let port = serve(move |connection| {
            let mut stream =
                StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), connection);
            let request = read(&mut stream)?;
            write!(
                stream,
                "{}{}",
                head(200),
                answer(&request.path, serde_json::from_slice(&request.body)?)
            )?;
            stream.conn.send_close_notify();
            stream.flush()
        });
        Self { port, authority }
    }

    /// As webhook configurations and ExtensionConfigs have it.
    pub fn client_config(&self) -> Value {
        json!({"url": format!("https://127.0.0.1:{}", self.port), "caBundle": self.authority.bundle()})
    }
}

pub struct Request {
    pub method: String,
    pub path: String,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

/// Serves on loopback until the tests end, and returns the port.
pub fn serve(handle: impl Fn(TcpStream) -> io::Result<()> + Send + Sync + 'static) -> u16 {
    let (listener, handle) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(handle));
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for connection in listener.incoming().flatten() {
            let handle = handle.clone();
            thread::spawn(move || handle(connection));
        }
    });
    port
}

pub fn read(connection: impl Read) -> io::Result<Request> {
    let mut reader = BufReader::new(connection);
    let head = reader
        .by_ref()
        .lines()
        .take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    let head: Vec<String> = head.collect::<io::Result<_>>()?;
    let Some([method, path, _]) = head
        .first()
        .and_then(|line| <[_; 3]>::try_from(Vec::from_iter(line.split(' '))).ok())
    else {
        return Err(io::ErrorKind::UnexpectedEof.into());
    };
    let headers = head.iter().filter_map(|line| line.split_once(": "));
    let headers: BTreeMap<_, _> = headers
        .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        .collect();
    let mut body = vec![
        0;
        headers
            .get("content-length")
            .map_or(0, |length| length.parse().unwrap())
    ];
    reader.read_exact(&mut body)?;
    Ok(Request {
        method: method.to_owned(),
        path: path.to_owned(),
        headers,
        body,
    })
}

pub fn head(status: u16) -> String {
    format!("HTTP/1.1 {status} -\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n")
}
