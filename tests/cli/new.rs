//! `host new`, the tutorial that starts with it, and the examples' golden cases. tests/languages has the other languages.

#[path = "../languages/project.rs"]
mod project;

use std::{
    env,
    fs::{self, File},
    os::unix::fs::symlink,
    path::Path,
    process::Command,
};

use capi_testkit::{ApiServer, Audit, Scratch, crds_in, host, reqwest::Method, succeed};
use serde_json::Value;

use self::project::{HOST, Project};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Lends a project the dependencies that earlier ones compiled, until the result is dropped.
fn lend_build_folder(project: &Path) -> File {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("new-project");
    fs::create_dir_all(&folder).unwrap();
    let lock = File::create(folder.join("lent")).unwrap();
    lock.lock().unwrap();
    symlink(folder, project.join("target")).unwrap();
    lock
}

#[test]
fn a_new_rust_module_goes_from_an_empty_folder_to_serve() {
    let project = Project::new("rust");
    let _loan = lend_build_folder(&project.folder());
    project.build_test_push_and_serve();
    assert!(succeed(project.host().args(["pack", "say_hello.wasm"])).contains("kind: ConfigMap"));
    let unit_tests =
        succeed(
            project
                .command("cargo")
                .args(["test", "--release", "--target-dir", "target"]),
        );
    assert!(unit_tests.contains("1 passed"), "{unit_tests}");
}

/// Runs the `sh` blocks, writes those with a `title` to that file, and finds each line of a `text` block in the output
/// of the commands before it. A command that is meant to fail says `# fails`.
#[test]
fn the_tutorials_commands_print_what_it_shows() {
    let tutorial = fs::read_to_string(format!("{ROOT}/docs/writing-a-module.md")).unwrap();
    let scratch = Scratch::default();
    let path = format!(
        "{}:{}",
        Path::new(HOST).parent().unwrap().display(),
        env::var("PATH").unwrap()
    );
    let (mut folder, mut printed, mut loan) = (scratch.path().to_owned(), String::new(), None);

    for block in tutorial.split("```").skip(1).step_by(2) {
        let (label, body) = block.split_once('\n').unwrap();
        if let Some((_, file)) = label.split_once(" title=") {
            fs::write(folder.join(file.trim_matches('"')), body).unwrap();
        } else if label == "text" {
            body.lines().for_each(|line| {
                assert!(printed.contains(line.trim()), "no {line:?} in:\n{printed}")
            });
        } else {
            assert_eq!(label, "sh", "this block would not be checked:\n{body}");
            printed.clear();
            for line in body.lines() {
                if let Some(project) = line.strip_prefix("cd ") {
                    folder.push(project);
                    loan = Some(lend_build_folder(&folder));
                    continue;
                }
                let mut shell = Command::new("sh");
                shell
                    .args(["-c", line])
                    .current_dir(&folder)
                    .env("PATH", &path);
                let output = shell
                    .env("CAPI_WASM_CACHE_DIR", scratch.path().join("cache"))
                    .output()
                    .unwrap();
                printed += &String::from_utf8_lossy(&[output.stdout, output.stderr].concat());
                assert_eq!(
                    output.status.success(),
                    !line.contains("# fails"),
                    "{line}\n{printed}"
                );
            }
        }
    }
    assert!(loan.is_some(), "the tutorial never entered a project");
}

#[test]
fn every_language_gets_its_name_and_its_sdk() {
    for (language, source, sdk) in [
        ("rust", "src/lib.rs", "sdk/rust/src"),
        ("go", "main.go", "sdk/go"),
        ("js", "module.js", "sdk/js"),
        ("python", "module.py", "sdk/python"),
    ] {
        let folder = Project::new(language);
        let read = |path: &str| fs::read_to_string(folder.folder().join(path)).unwrap();
        assert!(
            read("README.md").contains(&format!("`{source}`"))
                && read("Makefile").contains("say_hello.wasm")
        );
        assert!(
            ![source, "README.md", "cases/class.yaml"]
                .iter()
                .any(|path| read(path).contains("my-module"))
        );

        for file in fs::read_dir(format!("{ROOT}/{sdk}"))
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            let name = file.file_name().unwrap().to_str().unwrap();
            let is_test = name.contains("test_") || name.contains("test.");
            if file.extension() == Path::new(source).extension() && !is_test {
                assert_eq!(
                    read(&format!("capi-wasm/{sdk}/{name}")),
                    fs::read_to_string(&file).unwrap()
                );
            }
        }
    }
}

#[test]
fn a_bad_name_is_a_usage_error_and_creates_nothing() {
    let scratch = Scratch::default();
    let inner = scratch.path().join("inner");
    fs::create_dir(&inner).unwrap();
    for name in [
        "",
        ".",
        "../out",
        "a/b",
        "Caps",
        "1st",
        "a b",
        "a--b",
        "a-",
        "é",
        "capi-wasm-sdk",
        &"a".repeat(64),
    ] {
        let output = host(HOST)
            .args(["new", name])
            .current_dir(&inner)
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(2), "{name:?}");
    }
    assert_eq!(
        [scratch.path(), &inner].map(|folder| fs::read_dir(folder).unwrap().count()),
        [1, 0]
    );
}

#[test]
fn an_existing_folder_or_file_is_left_alone() {
    let scratch = Scratch::default();
    for (name, file) in [
        ("folder", scratch.write("folder/Makefile", "mine")),
        ("file", scratch.write("file", "mine")),
    ] {
        let output = host(HOST)
            .args(["new", name])
            .current_dir(scratch.path())
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(
            String::from_utf8_lossy(&output.stderr).contains(&format!("{name} already exists"))
        );
        assert_eq!(fs::read_to_string(file).unwrap(), "mine");
    }
    assert_eq!(
        fs::read_dir(scratch.path().join("folder")).unwrap().count(),
        1
    );
}

#[test]
fn the_examples_pass_their_golden_cases() {
    for example in [
        "azure-json",
        "kube-vip",
        "node-settings",
        "openstack-api-server",
        "policy",
    ] {
        let module = capi_testkit::module(&example.replace('-', "_"));
        succeed(
            host(HOST)
                .args([
                    "test",
                    &format!("{ROOT}/guest-examples/{example}"),
                    "--module",
                ])
                .arg(module),
        );
    }
}

#[test]
#[ignore = "needs CAPI_CRDS, a folder with the OpenStack and kubeadm providers' CRDs"]
fn the_providers_real_crds_accept_what_the_examples_produce() {
    let crds = Path::new(ROOT).join(env::var("CAPI_CRDS").unwrap());
    let server = ApiServer::start(Audit::Off);
    server.install_crds(
        &[
            crds_in(&crds.join("openstack")),
            crds_in(&crds.join("kubeadm")),
        ]
        .concat(),
    );

    let mut accepted = 0;
    for version in ["v1beta1", "v1beta2"] {
        for (example, shared, case, kind) in [
            (
                "openstack-api-server",
                "classes.yaml",
                "load-balancer",
                "OpenStack",
            ),
            (
                "openstack-api-server",
                "classes.yaml",
                "floating-ip",
                "OpenStack",
            ),
            (
                "openstack-api-server",
                "classes.yaml",
                "fixed-ip",
                "OpenStack",
            ),
            ("node-settings", "cluster.yaml", "kubeadm", "Kubeadm"),
            (
                "node-settings",
                "users-cas-and-mirrors/cluster.yaml",
                "kubeadm",
                "Kubeadm",
            ),
        ] {
            let module = capi_testkit::module(&example.replace('-', "_"));
            let own = match (example, version) {
                ("node-settings", "v1beta2") => "class.yaml".to_owned(),
                ("node-settings", _) => format!("{case}-{version}/class.yaml"),
                _ => format!("{case}-{version}/cluster.yaml"),
            };
            let mut render = host(HOST);
            render.args(["render", "-o", "json", "-f", shared, "-f", &own]);
            render.arg("--module-dir").arg(module.parent().unwrap());
            let list =
                succeed(render.current_dir(format!("{ROOT}/guest-examples/{example}/cases")));
            let list: Value = serde_json::from_str(&list).unwrap();
            for object in list["items"].as_array().unwrap() {
                if object["kind"].as_str().unwrap().starts_with(kind) {
                    let path = server.path(object);
                    let path = format!(
                        "{}?dryRun=All&fieldValidation=Strict",
                        path.rsplit_once('/').unwrap().0
                    );
                    server.request(Method::POST, &path, Some(object)).unwrap();
                    accepted += 1;
                }
            }
        }
    }
    assert_eq!(accepted, 14);
}
