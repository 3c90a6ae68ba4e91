//! What callers and answers can make the server, or Cluster API, hold.

use std::{
    io::{Read, Write},
    net::TcpStream,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::support::*;

#[test]
fn unfinished_bodies_share_one_limit_and_never_keep_a_small_request_out() {
    let server = serve(&["--max-bodies=8MiB"]);
    let start = |_| {
        post_by_hand(
            &server,
            TcpStream::connect(&server.address).unwrap(),
            4 << 20,
            "",
        )
    };
    let mut stalled: Vec<_> = (0..6).map(start).collect();
    // One that is turned out may find its connection closed.
    stalled
        .iter_mut()
        .for_each(|stream| _ = stream.write_all(&vec![b' '; 3 << 20]));
    assert_patched(&server.call(GENERATE, &azure_json()));
    capi_testkit::eventually("four are turned out", || {
        let metrics = server.probe("/metrics").text().unwrap();
        let count = metrics.lines().find_map(|line| {
            line.strip_prefix("capi_wasm_refused_requests_total{status=\"503\"} ")
        });
        count
            .filter(|count| count.parse::<u32>().unwrap() >= 4)
            .map(drop)
    });
}

#[test]
fn a_body_of_very_many_small_values_is_refused_before_it_is_parsed() {
    let mut request = azure_json();
    request["items"][0]["variables"][0]["value"]["many"] = vec![json!([]); 100_000].into();
    let server = serve(&["--max-body=1MiB"]);
    let response = server
        .client
        .post(server.hook_url(GENERATE))
        .json(&request)
        .send()
        .unwrap();
    assert_eq!(response.status(), 413);
    assert_has(&response.text().unwrap(), &["values", "--max-body"]);
}

#[test]
fn half_a_request_line_does_not_delay_shutdown() {
    let mut server = serve(&["--shutdown-delay=0s"]);
    let mut stream = connect_by_hand(&server, TcpStream::connect(&server.address).unwrap());
    stream.write_all(b"POST /hoo").unwrap();
    stream.flush().unwrap();
    let started = Instant::now();
    server.process.signal("TERM");
    _ = stream.read_to_end(&mut Vec::new());
    assert!(server.process.wait().success());
    assert!(
        started.elapsed() < Duration::from_secs(20),
        "it waited for the 30 s that calls get"
    );
}

#[test]
fn patches_that_copy_without_end_never_reach_cluster_api() {
    let copying = |times: usize, verb: &str| {
        let copy = |n| format!(r#"{{"op": "{verb}", "from": "/spec", "path": "/spec/{n}"}}"#);
        shared().call(
            GENERATE,
            &misbehave(
                "json-patch",
                &format!("[{}]", Vec::from_iter((0..times).map(copy)).join(",")),
            ),
        )
    };
    assert_eq!(copying(3, "copy")["status"], "Success");
    for verb in ["copy", r"c\u006fpy"] {
        assert_failure(
            &copying(40, verb),
            &["test_guest.wasm", "copy past the limit of --max-memory"],
        );
    }
}
