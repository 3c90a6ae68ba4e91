//! Kubeconfigs as people have them: behind a proxy, and with a plugin that logs in.

use std::{
    fs,
    io::{self, Write},
    net::TcpStream,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use capi_testkit::{ApiServer, Process, http};
use serde_json::{Value, json};

use crate::session::Session;

const STATUS: &str = "status -n nobody --kubeconfig kubeconfig";

fn kubeconfig() -> Value {
    serde_json::from_slice(&fs::read(ApiServer::shared().kubeconfig()).unwrap()).unwrap()
}

#[test]
fn a_proxy_in_the_kubeconfig_or_the_environment_is_used() {
    let tunnels = Arc::new(AtomicUsize::new(0));
    let counted = tunnels.clone();
    let port = http::serve(move |mut near| {
        let request = http::read(&near)?;
        assert_eq!(request.method, "CONNECT");
        let mut far = TcpStream::connect(ApiServer::shared().url().trim_start_matches("https://"))?;
        counted.fetch_add(1, Ordering::Relaxed);
        near.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        let (mut from, mut to) = (near.try_clone()?, far.try_clone()?);
        thread::spawn(move || io::copy(&mut from, &mut to));
        io::copy(&mut far, &mut near).map(drop)
    });
    let (proxy, mut config) = (format!("http://127.0.0.1:{port}"), kubeconfig());
    // Only the proxy knows this name.
    config["clusters"][0]["cluster"]["server"] = "https://management.invalid".into();
    config["clusters"][0]["cluster"]["tls-server-name"] = "localhost".into();
    let session = Session::new().with("kubeconfig", config.to_string());
    let mut command = session.command(STATUS);
    let output = command
        .env_remove("NO_PROXY")
        .env_remove("no_proxy")
        .env("HTTPS_PROXY", &proxy)
        .output()
        .unwrap();
    assert!(
        output.status.success() && tunnels.swap(0, Ordering::Relaxed) > 0,
        "{output:?}"
    );

    config["clusters"][0]["cluster"]["proxy-url"] = proxy.into();
    session
        .with("kubeconfig", config.to_string())
        .run(STATUS)
        .quiet();
    assert!(tunnels.load(Ordering::Relaxed) > 0);
}

/// A session whose plugin notes each run in the file `runs`, and prints the file `credential`.
fn with_plugin(status: Value) -> Session {
    let (mut config, version) = (kubeconfig(), "client.authentication.k8s.io/v1");
    let plugin = json!({"apiVersion": version, "command": "sh", "args": ["-c", "echo >>runs; cat credential"], "interactiveMode": "Never"});
    config["users"][0]["user"] = json!({"exec": plugin});
    let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": status});
    Session::new()
        .with("kubeconfig", config.to_string())
        .with("credential", credential.to_string())
        .with("runs", "")
}

#[test]
fn an_exec_plugin_runs_once_and_again_when_what_it_gave_runs_out() {
    let token = kubeconfig()["users"][0]["user"]["token"].take();
    let session = with_plugin(json!({"token": token}));
    session.run(STATUS).quiet();
    assert_eq!(session.read("runs"), "\n");

    let identity = capi_testkit::Authority::default().issue(&["someone"]);
    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(2);
    let session = with_plugin(json!({
        "token": token, "clientCertificateData": identity.certificate, "clientKeyData": identity.key, "expirationTimestamp": soon,
    }));
    let mut watching =
        Process::start(&mut session.command(&format!("{STATUS} --watch --interval=200ms")));
    watching.wait_until("the plugin has run again", |_| {
        (session.read("runs").len() > 2).then_some(())
    });
    assert!(!watching.log().contains("warning"), "{}", watching.log());

    with_plugin(json!({}))
        .run(STATUS)
        .assert_refused(&["exec plugin sh printed no ExecCredential"]);
}
