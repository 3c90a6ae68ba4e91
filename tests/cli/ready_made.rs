//! The ready-made modules: their scripts on a stand-in for a machine, and their fit with published classes.

use std::{
    collections::BTreeSet, env, fs, os::unix::fs::PermissionsExt, path::PathBuf, process::Command,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use capi_testkit::{Scratch, module, succeed, yaml_objects};
use capi_topology::json::{items, text};
use serde_json::{Value, json};

use crate::session::{Session, assert_has};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../guest-examples");
const PASSWORD: &str = "p&ss|w\\rd '$x";
const POD: &str = "etc/kubernetes/manifests/kube-vip.yaml";

/// A folder in place of `/`, with the files of a golden case's control plane. `host test` ties that case to the module.
struct Machine {
    root: Scratch,
    kubeadm: Value,
}

impl Machine {
    fn of(case: &str) -> Self {
        let expected = fs::read_to_string(format!("{EXAMPLES}/{case}/expected.yaml")).unwrap();
        let expected = capi_yaml::value(&expected).unwrap();
        let machine = Self {
            root: Scratch::default(),
            kubeadm: expected[0]["sets"]["spec"]["template"]["spec"]["kubeadmConfigSpec"].clone(),
        };
        for file in items(&machine.kubeadm["files"]) {
            let path = text(&file["path"]);
            let content = match text(&file["contentFrom"]["secret"]["key"]) {
                "username" => "robot$hub\n".to_owned(),
                "password" => format!("{PASSWORD}\n"),
                _ if path.ends_with(".sh") => machine.moved(text(&file["content"])),
                _ => text(&file["content"]).to_owned(),
            };
            machine.root.write(&path[1..], content);
        }
        machine
    }

    /// A command or a script, with each path that starts a word moved into the folder.
    fn moved(&self, script: &str) -> String {
        let root = self.root.path().display();
        let mut script = script.to_owned();
        for before in [" ", ">", "\""] {
            for folder in ["/etc/", "/run/", "/usr/"] {
                script = script.replace(
                    &format!("{before}{folder}"),
                    &format!("{before}{root}{folder}"),
                );
            }
        }
        // This one is a path in the pod's manifest, and not one that the script opens.
        script.replace(&format!("path: {root}"), "path: ")
    }

    /// A program that only records that it was run.
    fn install(&self, program: &str) {
        let script = format!(
            "#!/bin/sh\necho {program} >>'{}/ran'\n",
            self.root.path().display()
        );
        let path = self.root.write(&format!("bin/{program}"), script);
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Runs those of the commands that start a script with this name.
    fn run(&self, commands: &str, script: &str) {
        let path = format!(
            "{}/bin:{}",
            self.root.path().display(),
            env::var("PATH").unwrap()
        );
        let mut commands = items(&self.kubeadm[commands]).iter().map(text);
        let command = commands.find(|command| command.contains(script)).unwrap();
        succeed(
            Command::new("sh")
                .args(["-c", &self.moved(command)])
                .env("PATH", path),
        );
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.path().join(path)).unwrap()
    }
}

#[test]
fn a_mirrors_login_reaches_its_own_table_and_no_copy_stays() {
    let machine = Machine::of("node-settings/cases/users-cas-and-mirrors");
    machine.run("preKubeadmCommands", "mirror-logins.sh");
    let login = STANDARD.encode(format!("robot$hub:{PASSWORD}"));
    let table = format!(
        "[host.\"https://mirror.example.com/v2/hub\".header]\n  Authorization = \"Basic {login}\"\n"
    );
    assert_has(
        &machine.read("etc/containerd/certs.d/docker.io/hosts.toml"),
        &[&table],
    );
    assert!(
        !machine
            .read("etc/containerd/certs.d/_default/hosts.toml")
            .contains("Basic")
    );
    assert!(
        !machine
            .root
            .path()
            .join("etc/node-settings/logins/0")
            .exists()
    );
}

#[test]
fn cas_go_to_the_store_that_the_distribution_has() {
    for (store, file, program) in [
        (
            "usr/local/share/ca-certificates",
            "node-settings-0.crt",
            "update-ca-certificates",
        ),
        (
            "etc/pki/ca-trust/source/anchors",
            "node-settings-0.crt",
            "update-ca-trust",
        ),
        (
            "etc/pki/trust/anchors",
            "node-settings-0.crt",
            "update-ca-certificates",
        ),
        (
            "etc/ssl/certs",
            "node-settings-0.crt.pem",
            "update-ca-certificates",
        ),
        (
            "etc/ssl/certs",
            "node-settings-0.crt.pem",
            "rehash_ca_certificates.sh",
        ),
    ] {
        let machine = Machine::of("node-settings/cases/users-cas-and-mirrors");
        fs::create_dir_all(machine.root.path().join(store)).unwrap();
        machine.install(program);
        machine.run("preKubeadmCommands", "trust-cas.sh");
        assert_has(
            &machine.read(&format!("{store}/{file}")),
            &["BEGIN CERTIFICATE"],
        );
        assert_eq!(machine.read("ran").trim(), program);
    }
}

#[test]
fn kube_vip_has_super_admin_only_while_the_first_machine_runs_init() {
    for (configuration, kind, during) in [
        (
            "run/kubeadm/kubeadm.yaml",
            "InitConfiguration",
            "super-admin.conf",
        ),
        ("etc/kubeadm.yml", "InitConfiguration", "super-admin.conf"),
        (
            "run/kubeadm/kubeadm-join-config.yaml",
            "JoinConfiguration",
            "admin.conf",
        ),
        ("etc/kubeadm.yml", "JoinConfiguration", "admin.conf"),
    ] {
        let machine = Machine::of("kube-vip/cases/endpoint-of-the-class");
        machine
            .root
            .write(configuration, format!("---\nkind: {kind}\n"));
        let written = machine.read(POD);
        let mut expected = capi_yaml::value(&written).unwrap();
        expected["spec"]["volumes"][0]["hostPath"]["path"] =
            format!("/etc/kubernetes/{during}").into();

        machine.run("preKubeadmCommands", "use-kubeconfig.sh");
        assert_eq!(capi_yaml::value(&machine.read(POD)).unwrap(), expected);
        machine.run("postKubeadmCommands", "use-kubeconfig.sh");
        assert_eq!(machine.read(POD), written);
    }
}

/// A published class and its Cluster, with the module as the last patch and these variables set.
fn with_module(objects: &[Value], name: &str, variables: &[Value]) -> String {
    let mut objects = objects.to_vec();
    let extend = |list: &mut Value, more: &[Value]| *list = [items(list), more].concat().into();
    for object in &mut objects {
        if object["kind"] == "ClusterClass" {
            let field = if text(&object["apiVersion"]).ends_with("v1beta1") {
                "generateExtension"
            } else {
                "generatePatchesExtension"
            };
            let external = json!({
                field: "generate.wasm",
                "discoverVariablesExtension": "discover.wasm",
                "settings": {"module": format!("{name}.wasm")},
            });
            extend(
                &mut object["spec"]["patches"],
                &[json!({"name": "ready-made", "external": external})],
            );
        } else if object["kind"] == "Cluster" && !variables.is_empty() {
            extend(&mut object["spec"]["topology"]["variables"], variables);
        }
    }
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

#[test]
#[ignore = "needs CAPI_CONFORMANCE"]
fn published_classes_take_each_module_with_no_new_warning_and_change_only_once_it_is_used() {
    let published = PathBuf::from(env::var_os("CAPI_CONFORMANCE").unwrap()).join("public");
    for (name, case, written, classes) in [
        (
            "node_settings",
            "node-settings/cases/users-cas-and-mirrors",
            "hosts.toml",
            ["vsphere", "vsphere-v1beta1", "metal3", "openstack"],
        ),
        (
            "kube_vip",
            "kube-vip/cases/endpoint-of-the-class",
            "use-kubeconfig.sh",
            ["vsphere", "vsphere-v1beta1", "metal3", "nutanix"],
        ),
    ] {
        let cluster =
            yaml_objects(&fs::read_to_string(format!("{EXAMPLES}/{case}/cluster.yaml")).unwrap());
        let variables = items(&cluster[0]["spec"]["topology"]["variables"]);
        for class in classes {
            let input = fs::read_to_string(published.join(class).join("input.yaml")).unwrap();
            let objects = yaml_objects(&input);
            let session = Session::empty()
                .with(&format!("{name}.wasm"), fs::read(module(name)).unwrap())
                .with(
                    "crds.yaml",
                    fs::read(published.join(class).join("crds.yaml")).unwrap(),
                )
                .with("before.yaml", &input)
                .with("unused.json", with_module(&objects, name, &[]))
                .with("used.json", with_module(&objects, name, variables));
            let run = |command: &str, file: &str| {
                session.run(&format!("{command} -f crds.yaml -f {file}"))
            };

            assert_eq!(
                run("render", "unused.json").ok(),
                run("render", "before.yaml").ok(),
                "{class}"
            );
            assert_has(&run("render", "used.json").ok(), &[written]);
            let findings = |file| {
                let report: Value = run("check -o json", file).stdout.parse().unwrap();
                let all = report["diagnostics"].as_array().unwrap().iter();
                all.map(|it| format!("{}: {}", it["code"], it["message"]))
                    .collect::<BTreeSet<_>>()
            };
            let before = findings("before.yaml");
            let after = findings("used.json");
            assert!(
                after.is_subset(&before),
                "{name} in {class}: {:#?}",
                after.difference(&before)
            );
        }
    }
}
