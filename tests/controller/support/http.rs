//! Just enough of an HTTP/1.1 server: one request for each connection.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read},
    net::{TcpListener, TcpStream},
    sync::Arc,
    thread,
};

pub(super) struct Request {
    pub(super) method: String,
    pub(super) path: String,
    /// By lower-case name.
    pub(super) headers: BTreeMap<String, String>,
    pub(super) body: Vec<u8>,
}

/// Serves on loopback until the tests end, and returns the port.
pub(super) fn serve(handle: impl Fn(TcpStream) -> io::Result<()> + Send + Sync + 'static) -> u16 {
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

pub(super) fn read(connection: impl Read) -> io::Result<Request> {
    let mut reader = BufReader::new(connection);
    let head = reader.by_ref().lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    let head: Vec<String> = head.collect::<io::Result<_>>()?;
    let Some([method, path, _]) =
        head.first().and_then(|line| <[_; 3]>::try_from(Vec::from_iter(line.split(' '))).ok())
    else {
        return Err(io::ErrorKind::UnexpectedEof.into());
    };
    let headers = head.iter().filter_map(|line| line.split_once(": "));
    let headers: BTreeMap<_, _> = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    Ok(Request { method: method.to_owned(), path: path.to_owned(), headers, body })
}

pub(super) fn head(status: u16) -> String {
    format!("HTTP/1.1 {status} -\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n")
}
