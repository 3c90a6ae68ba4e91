//! Certificates, starting and stopping.

use std::{
    error::Error,
    io::{self, Read},
    net::TcpStream,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    thread,
};

use capi_testkit::{
    Authority, Identity, Scratch, Serve, client_trusting, eventually,
    reqwest::{self, blocking::Client},
};

use crate::support::*;

fn generate(client: &Client, server: &Serve) -> reqwest::Result<()> {
    let response = client
        .post(server.hook_url(GENERATE))
        .json(&azure_json())
        .send()?;
    assert_patched(&response.json()?);
    Ok(())
}

/// HTTP/2, HTTP/1 on one connection, and HTTP/1 on a new connection each time.
fn three_clients(bundle: &str) -> [Client; 3] {
    let client = || client_trusting(bundle);
    [
        client(),
        client().http1_only(),
        client().http1_only().pool_max_idle_per_host(0),
    ]
    .map(|client| client.build().unwrap())
}

#[test]
fn no_request_is_lost_while_the_certificate_changes() {
    let (server, next) = (serve(&[]), Authority::default());
    let (identity, done, answered) = (
        next.issue_for_loopback(),
        AtomicBool::new(false),
        AtomicUsize::new(0),
    );
    let more_are_answered = || {
        let before = answered.load(Relaxed);
        eventually("calls are answered", || {
            (answered.load(Relaxed) > before + 10).then_some(())
        });
    };
    thread::scope(|scope| {
        for client in three_clients(&(server.authority.pem() + &next.pem())) {
            let (server, done, answered) = (&server, &done, &answered);
            scope.spawn(move || {
                while !done.load(Relaxed) {
                    generate(&client, server).unwrap();
                    answered.fetch_add(1, Relaxed);
                }
            });
        }
        let change = scope.spawn(|| {
            more_are_answered();
            std::fs::write(server.cert_dir().join("tls.crt"), &identity.certificate).unwrap();
            eventually("the lone certificate is refused", || {
                server.process.log().find("keeping the previous")
            });
            more_are_answered();
            identity.write(&server.cert_dir());
            eventually("the pair is loaded", || {
                server.process.log().find("certificate reloaded")
            });
            more_are_answered();
        });
        let changed = change.join();
        done.store(true, Relaxed);
        changed.unwrap();
    });
    generate(&next.client().build().unwrap(), &server).unwrap();
    assert!(generate(&server.authority.client().build().unwrap(), &server).is_err());
}

#[test]
fn after_sigterm_every_request_is_answered_until_connections_are_refused() {
    let mut server = serve(&["--shutdown-delay=3s"]);
    generate(&server.client, &server).unwrap();
    assert_eq!(server.probe("/readyz").status(), 200);
    thread::scope(|scope| {
        for client in three_clients(&server.authority.pem()) {
            generate(&client, &server).unwrap();
            let server = &server;
            scope.spawn(move || {
                let error = std::iter::repeat_with(|| generate(&client, server))
                    .find_map(Result::err)
                    .unwrap();
                assert!(never_reached_the_server(&error), "{error:?}");
            });
        }
        server.process.signal("TERM");
        eventually("readiness is withdrawn", || {
            (server.probe("/readyz").status() == 503).then_some(())
        });
        assert_eq!(server.probe("/healthz").status(), 200);
    });
    assert!(server.process.wait().success());
}

/// A refused connection, or a stream that HTTP/2's GOAWAY left out, which Go sends again.
fn never_reached_the_server(error: &reqwest::Error) -> bool {
    let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
    let is_refusal = |cause: &io::Error| cause.kind() == io::ErrorKind::ConnectionRefused;
    causes.any(|cause| cause.downcast_ref().is_some_and(is_refusal))
        || format!("{error:?}").contains("GoAway")
}

#[test]
fn a_connection_that_sigterm_finds_before_its_handshake_still_gets_its_answer() {
    let mut server = serve(&["--shutdown-delay=0s"]);
    let socket = TcpStream::connect(&server.address).unwrap();
    server.process.signal("TERM");
    eventually("the port is closed", || {
        TcpStream::connect(&server.address).err()
    });

    let (body, mut answer) = (azure_json().to_string(), String::new());
    post_by_hand(&server, socket, body.len(), &body)
        .read_to_string(&mut answer)
        .unwrap();
    assert_has(&answer, &["200 OK", "connection: close"]);
    assert_patched(&serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap());
    assert!(server.process.wait().success());
}

#[test]
fn with_a_client_ca_only_its_certificates_get_in_and_probes_need_none() {
    let (scratch, clients) = (Scratch::default(), Authority::default());
    let (own_ca, own_ca_identity) = Authority::self_serving();
    let server = serve(&[
        "--client-ca",
        &scratch.write("ca.crt", clients.pem() + &own_ca.pem()),
    ]);
    let call_as = |Identity { certificate, key }| {
        let identity = reqwest::Identity::from_pem((certificate + &key).as_bytes()).unwrap();
        generate(
            &server
                .authority
                .client()
                .identity(identity)
                .build()
                .unwrap(),
            &server,
        )
    };
    call_as(clients.issue(&["manager"])).unwrap();
    call_as(own_ca_identity).unwrap();
    assert!(call_as(Authority::default().issue(&["manager"])).is_err());
    assert!(call_as(Authority::self_serving().1).is_err());
    assert!(generate(&server.client, &server).is_err());
    assert_eq!(server.probe("/readyz").status(), 200);
}

#[test]
fn what_stops_the_server_from_starting_is_named() {
    let scratch = Scratch::default();
    let start = |flags: &[&str]| {
        fail(
            1,
            host(&["serve", "--cert-dir"])
                .arg(scratch.path())
                .args(flags),
        )
    };
    assert_has(&start(&[]), &["cannot read", "tls.crt"]);
    Authority::default()
        .issue_for_loopback()
        .write(scratch.path());
    assert_has(
        &start(&["--listen", &shared().address]),
        &["cannot listen on", &shared().address],
    );
    assert_has(&start(&["--module-dir=absent"]), &["module folder absent"]);
    assert_has(&start(&["--kubeconfig=absent"]), &["kubeconfig", "absent"]);
    scratch.write("tls.key", Authority::default().issue_for_loopback().key);
    assert_has(&start(&[]), &["tls.crt with", "tls.key"]);
}
