//! Modules in the module folder.

use std::{fs, os::unix::fs::symlink, time::UNIX_EPOCH};

use capi_testkit::{Scratch, Serve, module};
use serde_json::json;

use crate::support::*;

#[test]
fn no_path_leaves_the_module_folder() {
    let scratch = Scratch::default();
    let outside = scratch.write("outside.wasm", fs::read(module("azure_json")).unwrap());
    scratch.write("modules/team/inside.wasm", fs::read(&outside).unwrap());
    let folder = scratch.path().join("modules");
    symlink("../outside.wasm", folder.join("escape.wasm")).unwrap();
    symlink("team/inside.wasm", folder.join("link.wasm")).unwrap();
    let server = Serve::start(host(&["serve", "--module-dir"]).arg(folder));
    let call = |path: &str| server.call(GENERATE, &request(json!({"module": path})));

    assert_patched(&call("team/inside.wasm"));
    assert_patched(&call("link.wasm"));
    for path in [
        "../outside.wasm",
        "team/../../outside.wasm",
        "escape.wasm",
        "../absent.wasm",
        &outside,
    ] {
        assert_failure(&call(path), &[path, "outside the module folder"]);
    }
    assert_failure(&call("absent.wasm"), &["absent.wasm", "no such file"]);
    assert_failure(&call("team"), &["not a regular file"]);
}

#[test]
fn a_wrong_pin_is_refused_even_if_both_modules_are_compiled_already() {
    let (own, other) = (
        digest_of(&module("azure_json")),
        digest_of(&module("test_guest")),
    );
    let call = |pin: &str| {
        shared().call(
            GENERATE,
            &request(json!({"module": "azure_json.wasm", "sha256": pin})),
        )
    };
    assert_eq!(
        shared().call(GENERATE, &misbehave("mark", ""))["status"],
        "Success"
    );
    assert_patched(&call(&own));
    assert_patched(&call(own.trim_start_matches("sha256:")));
    assert_failure(&call(&other), &["azure_json.wasm", &own, &other]);
    assert_failure(&call(""), &["64 hex digits"]);
}

#[test]
fn a_replaced_file_is_noticed_and_its_pin_is_checked_before_it_is_compiled() {
    let (scratch, good) = (Scratch::default(), fs::read(module("azure_json")).unwrap());
    let server = Serve::start(host(&["serve", "--module-dir"]).arg(scratch.path()));
    let unpinned = request(json!({"module": "patch.wasm"}));
    let pinned = request(json!({"module": "patch.wasm", "sha256": capi_sandbox::digest(&good)}));

    scratch.write("patch.wasm", &good);
    assert_patched(&server.call(GENERATE, &pinned));
    scratch.write("patch.wasm", &good[..good.len() / 2]);
    assert_failure(
        &server.call(GENERATE, &pinned),
        &["module patch.wasm", "pins"],
    );
    assert_failure(&server.call(GENERATE, &unpinned), &["module patch.wasm "]);
    scratch.write("patch.wasm", &good);
    assert_patched(&server.call(GENERATE, &unpinned));
}

#[test]
fn a_full_cache_drops_a_module_and_loads_it_again_when_it_is_called() {
    let server = serve(&["--max-cache-size=1KiB"]);
    let loads = || server.process.log().matches("module loaded").count();
    assert_patched(&server.call(GENERATE, &azure_json()));
    assert_patched(&server.call(GENERATE, &azure_json()));
    assert_eq!(loads(), 1, "one module stays, however large");
    assert_eq!(
        server.call(GENERATE, &misbehave("mark", ""))["status"],
        "Success"
    );
    assert_patched(&server.call(GENERATE, &azure_json()));
    assert_eq!(loads(), 3);
}

#[test]
fn without_a_folder_or_an_api_server_the_failure_says_what_is_missing() {
    let server = Serve::start(&mut host(&["serve"]));
    assert_failure(&server.call(GENERATE, &azure_json()), &["--module-dir"]);
    let settings = json!({"module": "configmap://team-a/patch", "sha256": "0".repeat(64)});
    assert_failure(
        &server.call(GENERATE, &request(settings)),
        &["no API server"],
    );
}

#[test]
fn a_swapped_link_and_a_file_of_the_same_size_and_time_are_both_noticed() {
    let scratch = Scratch::default();
    let good = fs::read(module("azure_json")).unwrap();
    let bad = vec![0; good.len()];
    let write = |name: &str, bytes: &[u8]| {
        let file = fs::File::open(scratch.write(name, bytes)).unwrap();
        file.set_modified(UNIX_EPOCH).unwrap();
    };
    write("one/patch.wasm", &good);
    write("two/patch.wasm", &bad);
    let current = scratch.path().join("current");
    symlink("one", &current).unwrap();
    let server = Serve::start(host(&["serve", "--module-dir"]).arg(&current));
    let call = || server.call(GENERATE, &request(json!({"module": "patch.wasm"})));
    assert_patched(&call());

    fs::remove_file(&current).unwrap();
    assert_failure(&call(), &["cannot open the module folder"]);
    symlink("two", &current).unwrap();
    assert_failure(&call(), &["module patch.wasm "]);
    write("two/patch.wasm", &good);
    assert_patched(&call());
    write("two/patch.wasm", &bad);
    assert_failure(&call(), &["module patch.wasm "]);
}
