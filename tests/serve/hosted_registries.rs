//! What hosted registries add to a plain one: tokens, rate limits, redirects and other tools' artifacts.

use std::{
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::fs::PermissionsExt,
    process::Command,
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use capi_testkit::{Registry, Scratch, TokenService, http, module, tool};
use serde_json::{Value, json};

use crate::{registries::*, support::*};

/// Runs it in `folder`, with the registry's login.
fn oras(registry: &Registry, folder: &Scratch, arguments: &str) -> String {
    let mut command = tool("oras");
    command.current_dir(folder.path()).args(
        arguments
            .replace('@', &format!("{}/patches/azure-json", registry.host()))
            .split(' '),
    );
    succeed(
        command
            .arg("--plain-http")
            .env("DOCKER_CONFIG", registry.docker_config())
            .env("NO_PROXY", "*"),
    )
    .0
}

fn inspect(host_name: &str, tag: &str) -> Command {
    host(&[
        "inspect",
        &format!("oci://{host_name}/patches/azure-json:{tag}"),
    ])
}

#[track_caller]
fn assert_pulls(command: &mut Command) {
    assert_has(&succeed(command).0, &[&digest_of(&module("azure_json"))]);
}

#[test]
fn what_we_push_comes_back_with_oras_in_the_cncf_layout() {
    let (registry, folder) = (
        Registry::start_behind(&TokenService::start()),
        Scratch::default(),
    );
    push(push_command(&registry).env("DOCKER_CONFIG", registry.docker_config()));
    oras(&registry, &folder, "pull @:v1");
    assert_eq!(
        digest_of(&folder.path().join("module.wasm")),
        digest_of(&module("azure_json"))
    );
    let config: Value =
        serde_json::from_str(&oras(&registry, &folder, "manifest fetch-config @:v1")).unwrap();
    assert_eq!([&config["architecture"], &config["os"]], ["wasm", "wasip2"]);
    assert_eq!(
        config["layerDigests"],
        json!([digest_of(&module("azure_json"))])
    );
    assert_has(&config["component"]["exports"].to_string(), &["generate"]);
}

#[test]
fn what_oras_pushes_is_pulled_and_so_is_an_index_of_it() {
    let (registry, folder) = (
        Registry::start_behind(&TokenService::start()),
        Scratch::default(),
    );
    folder.write("m.wasm", fs::read(module("azure_json")).unwrap());
    folder.write("README.md", "# Read me");
    oras(&registry, &folder, "push @:plain m.wasm README.md");
    oras(&registry, &folder, "push @:typed m.wasm:application/wasm");
    oras(&registry, &folder, "push @:none README.md");
    let entry = |tag: &str, architecture: &str| {
        let mut entry: Value = serde_json::from_str(&oras(
            &registry,
            &folder,
            &format!("manifest fetch --descriptor @:{tag}"),
        ))
        .unwrap();
        entry["platform"] = json!({"architecture": architecture, "os": "wasip2"});
        entry
    };
    let entries = [entry("none", "amd64"), entry("typed", "wasm")];
    let index = json!({"schemaVersion": 2, "mediaType": "application/vnd.oci.image.index.v1+json", "manifests": entries});
    folder.write("index.json", index.to_string());
    oras(&registry, &folder, "manifest push @:index index.json");

    for tag in ["plain", "typed", "index"] {
        assert_pulls(inspect(registry.host(), tag).env("DOCKER_CONFIG", registry.docker_config()));
    }
    let refusal = fail(
        1,
        inspect(registry.host(), "none").env("DOCKER_CONFIG", registry.docker_config()),
    );
    assert_has(&refusal, &["exactly one layer"]);
}

#[test]
fn identity_tokens_and_stores_log_in_and_an_outage_is_no_refusal() {
    let (tokens, folder) = (TokenService::start(), Scratch::default());
    let registry = Registry::start_behind(&tokens);
    push(push_command(&registry).env("DOCKER_CONFIG", registry.docker_config()));
    let helper = folder.write(
        "docker-credential-test",
        "#!/bin/sh\necho '{\"Username\":\"<token>\",\"Secret\":\"refresh-me\"}'",
    );
    fs::set_permissions(helper, fs::Permissions::from_mode(0o755)).unwrap();
    let with = |config: Value| {
        folder.write("config.json", config.to_string());
        let mut command = inspect(registry.host(), "v1");
        command
            .env("DOCKER_CONFIG", folder.path())
            .env("PATH", folder.path());
        command
    };
    let stale = json!({registry.host(): {"username": "tester", "password": "old"}});
    assert_has(
        &fail(1, &mut with(json!({"auths": stale}))),
        &["refused access"],
    );
    assert_pulls(&mut with(json!({"auths": stale, "credsStore": "test"})));
    let identity =
        json!({"auths": {format!("{}/patches", registry.host()): {"identitytoken": "refresh-me"}}});
    assert_pulls(&mut with(identity.clone()));
    tokens.go_down();
    assert_has(
        &fail(1, &mut with(identity)),
        &["token service is unavailable", "503"],
    );
}

/// A host that gives these answers to the requests for blobs, and otherwise sends the caller to the registry.
fn front(registry: &Registry, answers: &[&str]) -> String {
    let answers = Mutex::new(Vec::from_iter(
        answers.iter().rev().map(|answer| answer.to_string()),
    ));
    let behind = registry.host().to_owned();
    let port = http::serve(move |mut connection| {
        let path = http::read(&connection)?.path;
        let answer = path
            .contains("/blobs/")
            .then(|| answers.lock().unwrap().pop())
            .flatten();
        let answer = answer.unwrap_or_else(|| format!("307 -\r\nLocation: http://{behind}{path}"));
        write!(
            connection,
            "HTTP/1.1 {answer}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
        )
    });
    format!("127.0.0.1:{port}")
}

#[test]
fn a_busy_registry_is_asked_again_when_it_says() {
    let registry = Registry::start();
    push(&mut push_command(&registry));
    let started = Instant::now();
    assert_pulls(&mut inspect(
        &front(&registry, &["429 -\r\nRetry-After: 3", "502 -"]),
        "v1",
    ));
    assert!(started.elapsed() >= Duration::from_secs(3));
    let refusal = fail(
        1,
        &mut inspect(&front(&registry, &["429 -\r\nRetry-After: 0"; 9]), "v1"),
    );
    assert_has(&refusal, &["the registry is unavailable", "429"]);
}

#[test]
fn a_signed_link_is_never_printed() {
    let registry = Registry::start();
    push(&mut push_command(&registry));
    for storage in [
        registry.host().to_owned(),
        format!("127.0.0.1:{}", capi_testkit::free_port()),
    ] {
        let redirect = format!("307 -\r\nLocation: http://{storage}/gone?signature=hush");
        let refusal = fail(1, &mut inspect(&front(&registry, &[&redirect]), "v1"));
        assert!(
            refusal.contains("registry") && !refusal.contains("hush"),
            "{refusal}"
        );
    }
}

#[test]
fn an_upload_outlasts_the_timeout_while_it_makes_progress() {
    let port = http::serve(|mut connection| {
        let mut reader = BufReader::new(&connection);
        let head: Vec<_> = reader
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let length = head
            .iter()
            .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = reader.take(length.unwrap_or(0));
        // The end of the body waits in buffers, where the sender sees no progress.
        while body.limit() > 16 << 20 {
            io::copy(&mut body.by_ref().take(1 << 20), &mut io::sink())?;
            thread::sleep(Duration::from_millis(600));
        }
        io::copy(&mut body, &mut io::sink())?;
        let status = if head[0].starts_with("HEAD") {
            404
        } else {
            201
        };
        write!(
            connection,
            "HTTP/1.1 {status} -\r\nLocation: /up\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
        )
    });
    // A custom section of 28 MiB, with an empty name.
    let padding = [&[0, 0x80, 0x80, 0x80, 14][..], &vec![0; 28 << 20]].concat();
    let folder = Scratch::default();
    let file = folder.write(
        "large.wasm",
        [fs::read(module("azure_json")).unwrap(), padding].concat(),
    );
    succeed(&mut host(&[
        "push",
        "--registry-timeout=5s",
        &file,
        &format!("127.0.0.1:{port}/large"),
    ]));
}
