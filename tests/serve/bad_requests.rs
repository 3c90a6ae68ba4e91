//! Requests that are no calls.

use std::{
    io::{self, Cursor, Read, Write},
    net::TcpStream,
};

use capi_testkit::{
    Serve,
    reqwest::blocking::{Body, Client},
};

use crate::support::*;

fn post(client: &Client, url: &str, body: impl Into<Body>) -> (u16, String) {
    let response = client.post(url).body(body).send().unwrap();
    (response.status().as_u16(), response.text().unwrap())
}

fn both_versions(server: &Serve) -> [Client; 2] {
    [
        server.client.clone(),
        server.authority.client().http1_only().build().unwrap(),
    ]
}

#[test]
fn malformed_and_truncated_bodies_get_400_and_the_reason() {
    let whole = azure_json().to_string();
    let nested = format!(r#"{{"settings":{}"#, "[".repeat(100_000));
    let bodies: [(&[u8], &str); 8] = [
        (b"", "JSON object"),
        (b"[{}, [], []]", "JSON object"),
        (b"{\"items\": \xff}", "utf-8"),
        (b"{}", "missing field `items`"),
        (
            br#"{"items": [], "settings": {"module": 1}}"#,
            "expected a string",
        ),
        (br#"{"items": []} {}"#, "trailing characters"),
        (&whole.as_bytes()[..whole.len() / 2], "EOF"),
        (nested.as_bytes(), "expected a map"),
    ];
    let server = shared();
    for (body, reason) in bodies {
        let (status, text) = post(&server.client, &server.hook_url(GENERATE), body.to_vec());
        assert_eq!(status, 400, "{text}");
        assert_has(&text, &["no GeneratePatchesRequest", reason]);
    }
    for hook in [VALIDATE, DISCOVER, "discovery"] {
        assert_eq!(
            post(&server.client, &server.hook_url(hook), "{\"kind\":").0,
            400,
            "{hook}"
        );
    }
}

#[test]
fn a_body_that_ends_before_its_announced_length_gets_400_even_if_it_is_valid_json() {
    let (server, body, mut answer) = (shared(), azure_json().to_string(), String::new());
    let mut stream = post_by_hand(
        server,
        TcpStream::connect(&server.address).unwrap(),
        body.len() + 1,
        &body,
    );
    stream.conn.send_close_notify();
    stream.flush().unwrap();
    stream.read_to_string(&mut answer).unwrap();
    assert_has(&answer, &["400 Bad Request", "cut short"]);
}

#[test]
fn a_body_past_the_limit_gets_413_whether_or_not_its_length_is_announced() {
    let fitting = azure_json().to_string();
    let server = serve(&[&format!("--max-body={}", fitting.len())]);
    let url = server.hook_url(GENERATE);
    for client in both_versions(&server) {
        assert_eq!(post(&client, &url, fitting.clone()).0, 200);
        for excess in [1, 8 << 20] {
            let body = fitting.clone() + &" ".repeat(excess);
            let (status, text) = post(&client, &url, body.clone());
            assert_eq!((status, text.contains("--max-body")), (413, true), "{text}");
            assert_eq!(post(&client, &url, Body::new(Cursor::new(body))).0, 413);
        }
    }
}

#[test]
fn a_body_that_stops_arriving_gets_408_when_the_callers_timeout_ends() {
    /// Ends only after the server has counted its refusal.
    struct Stalled(&'static Serve);
    impl Read for Stalled {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            let is_counted = || {
                self.0
                    .probe("/metrics")
                    .text()
                    .unwrap()
                    .contains("{status=\"408\"} 1")
                    .then_some(0)
            };
            Ok(capi_testkit::eventually("the server gives up", is_counted))
        }
    }
    let server = shared();
    let url = server.hook_url(&format!("{GENERATE}?timeout=200ms"));
    let outcome = server
        .client
        .post(url)
        .body(Body::new(Cursor::new("{").chain(Stalled(server))))
        .send();
    assert_eq!(outcome.unwrap().status(), 408);
}

#[test]
fn a_wrong_path_method_or_timeout_gets_its_own_status() {
    let (server, body) = (shared(), azure_json().to_string());
    assert_eq!(
        post(
            &server.client,
            &server.hook_url("generatepatches/validate"),
            body.clone()
        )
        .0,
        404
    );
    assert_eq!(
        server
            .client
            .get(server.hook_url(GENERATE))
            .send()
            .unwrap()
            .status(),
        405
    );
    for timeout in ["soon", "-1s", "10", "99999999999999999999999h"] {
        let (status, text) = post(
            &server.client,
            &server.hook_url(&format!("{GENERATE}?timeout={timeout}")),
            body.clone(),
        );
        assert_eq!(
            (status, text.contains("timeout parameter")),
            (400, true),
            "{timeout}: {text}"
        );
    }
}
