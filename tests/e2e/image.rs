//! The image of `make image`, unpacked and run as a pod would be: as its user, with the flags, the ServiceAccount and the
//! memory of the manifests. Faulty tenants work on it meanwhile. Changing the user needs root.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    process::Command,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use capi_testkit::{
    Process, Scratch, costly_to_compile, eventually, module, pod_arguments, succeed, tool,
};
use serde_json::{Value, json};

use crate::{
    files::Files,
    management::{CLUSTER_API, Controller, Management, items, manifests, project, release, text},
    tenant::Tenant,
};

const NAMESPACE: &str = "capi-wasm-system";
const SIZE: &str = "$SPEC/backend/inMemory/vm/provisioning/startupDuration";

/// What a container runtime does, less the limits. `bundle` gets the root.
fn run_pod(management: &Management, pod: &Value, bundle: &Scratch) -> Process {
    let image = format!(
        "{}:{}",
        project("target/image").display(),
        env!("CARGO_PKG_VERSION")
    );
    succeed(
        tool("umoci")
            .args(["unpack", "--image", &image])
            .arg(bundle.path()),
    );
    let process =
        &serde_json::from_slice::<Value>(&fs::read(bundle.path().join("config.json")).unwrap())
            .unwrap()["process"];
    assert_eq!(process["user"]["uid"], pod["securityContext"]["runAsUser"]);

    let (container, identity) = (
        &pod["containers"][0],
        management.authority.issue_for_loopback(),
    );
    let tls = format!("rootfs{}", text(&container["volumeMounts"][0]["mountPath"]));
    bundle.write(&format!("{tls}/tls.crt"), identity.certificate);
    bundle.write(&format!("{tls}/tls.key"), identity.key);
    let cache = format!("rootfs{}", text(&container["volumeMounts"][1]["mountPath"]));
    let cache = bundle.path().join(cache);
    fs::create_dir_all(&cache).unwrap();
    fs::set_permissions(cache, fs::Permissions::from_mode(0o777)).unwrap();
    let kubeconfig = management
        .api
        .kubeconfig_for(NAMESPACE, text(&pod["serviceAccountName"]));
    let kubeconfig: Value = serde_json::from_slice(&fs::read(kubeconfig).unwrap()).unwrap();
    let account = "rootfs/var/run/secrets/kubernetes.io/serviceaccount";
    bundle.write(
        &format!("{account}/token"),
        text(&kubeconfig["users"][0]["user"]["token"]),
    );
    bundle.write(&format!("{account}/ca.crt"), management.api.ca());
    bundle.write(&format!("{account}/namespace"), NAMESPACE);

    // The shell stays as the first process: one that has changed its user would not be told of its parent's end.
    let enter = format!(
        "mkdir dev proc && mount --rbind /dev dev && mount -t proc proc proc && unshare -R . -G {} -S {} \"$@\"; exit",
        process["user"]["gid"], process["user"]["uid"]
    );
    let entry_point = items(&process["args"]).iter().map(|it| text(it).to_owned());
    let arguments = entry_point.chain(pod_arguments(pod, NAMESPACE));
    let mut command = Command::new("unshare");
    command
        .args([
            "--mount",
            "--pid",
            "--kill-child",
            "sh",
            "-ec",
            &enter,
            "sh",
        ])
        .args(arguments.map(|it| it.replace("1.13", &release())));
    command
        .current_dir(bundle.path().join("rootfs"))
        .env_clear()
        .env("PATH", "/usr/bin:/bin");
    command.env("KUBERNETES_SERVICE_HOST", "127.0.0.1");
    let mut process = Process::start(command.env(
        "KUBERNETES_SERVICE_PORT",
        management.api.url().rsplit(':').next().unwrap(),
    ));
    process.wait_for_line("\"ready\"");
    process
}

/// A patch whose module is in a ConfigMap of the shared namespace.
fn shipped(management: &Management, bytes: &[u8], mut settings: Value) -> Value {
    let config_map =
        json!(capi_modules::config_map::pack(bytes, None, "module", NAMESPACE, false).unwrap());
    management.api.apply(&config_map);
    settings["module"] = format!(
        "configmap://{NAMESPACE}/{}",
        text(&config_map["metadata"]["name"])
    )
    .into();
    settings["sha256"] = capi_sandbox::digest(bytes).into();
    json!({"name": "module", "external": {"generatePatchesExtension": "generate.wasm", "settings": settings}})
}

/// Each faulty patch, with the flag that its refusal names.
fn faults(management: &Management) -> Vec<(Value, &'static str)> {
    let guest = fs::read(module("test_guest")).unwrap();
    let copies: Value = (0..40)
        .map(|n| json!({"op": "copy", "from": "/spec", "path": format!("/spec/{n}")}))
        .collect();
    let is_stock = management.controller() == Controller::Stock;
    let mut faults = vec![
        (
            shipped(management, &guest, json!({"do": "leak"})),
            "--max-memory",
        ),
        (
            shipped(management, &guest, json!({"do": "loop"})),
            "exceeded the",
        ),
        (
            shipped(management, &costly_to_compile(4000), json!({})),
            "--max-compile-memory",
        ),
        (
            shipped(management, &costly_to_compile(4001), json!({})),
            "--max-compile-memory",
        ),
        (
            shipped(
                management,
                &guest,
                json!({"do": "json-patch", "text": copies.to_string()}),
            ),
            if is_stock {
                "--max-memory"
            } else {
                "--budget-memory"
            },
        ),
    ];
    // Stock would render this one itself, with no limit.
    if !is_stock {
        let mut inline = Files::shop("").objects().nth(6).unwrap()["spec"]["patches"][1].clone();
        let endless =
            "{{ range 9000 }}{{ range 9000 }}{{ range 9000 }}{{ end }}{{ end }}{{ end }}[]";
        inline["definitions"][0]["jsonPatches"][0]["valueFrom"]["template"] = endless.into();
        faults.push((inline, "limit"));
    }
    faults
}

/// Returns the namespace.
fn add_faulty_tenant(management: &Management, patch: &Value) -> String {
    let namespace = management.api.namespace("faulty");
    let files = Files::shop(&namespace).edited(&json!({"class": {"/spec/patches": [patch]}}));
    for mut object in files.objects().cloned() {
        for copy in 0..if object["kind"] == "Cluster" { 4 } else { 1 } {
            if object["kind"] == "Cluster" {
                object["metadata"]["name"] = format!("shop-{copy}").into();
            }
            management.api.apply(&object);
        }
    }
    namespace
}

/// The most that all of a user's processes held at once, in MiB.
fn peak_memory(user: &Value, is_over: &AtomicBool) -> u64 {
    let mut peak = 0;
    while !is_over.load(Ordering::Relaxed) {
        let sizes = succeed(Command::new("ps").args(["-o", "rss=", "-u", &user.to_string()]));
        peak = peak.max(
            sizes
                .split_whitespace()
                .map(|kib| kib.parse::<u64>().unwrap())
                .sum(),
        );
        thread::sleep(Duration::from_millis(100));
    }
    peak >> 10
}

fn a_healthy_tenant_rolls_beside_faulty_ones(controller: Controller, folder: &str) {
    let (management, bundle, folder) = (
        Management::under(controller),
        Scratch::default(),
        project(folder),
    );
    let rights = [
        manifests(&project("deploy/base/namespace.yaml")),
        manifests(&folder.join("rbac.yaml")),
    ]
    .concat();
    rights
        .iter()
        .for_each(|object| drop(management.api.apply(object)));
    let pod = manifests(&folder.join("deployment.yaml"))[0]["spec"]["template"]["spec"].take();
    let port = pod["containers"][0]["ports"][0]["containerPort"]
        .as_u64()
        .unwrap() as u16;

    management.with_host_replaced(
        port,
        || run_pod(management, &pod, &bundle),
        |process| {
            let is_over = AtomicBool::new(false);
            let work = || {
                let faults = faults(management);
                let namespaces: Vec<_> = faults
                    .iter()
                    .map(|(patch, _)| add_faulty_tenant(management, patch))
                    .collect();
                let patch = shipped(
                    management,
                    &fs::read(module("azure_json")).unwrap(),
                    json!({}),
                );
                let mut healthy = Tenant::new(
                    management,
                    "healthy",
                    &json!({"class": {"/spec/patches/0": patch}}),
                );
                let new = healthy
                    .files
                    .edited(&json!({"small-machine": {SIZE: "2ms"}}));
                healthy.apply(new);
                assert_eq!(healthy.settle()["deployment web"], [2, 2]);
                for (namespace, (_, flag)) in namespaces.iter().zip(faults) {
                    let events = || {
                        json!(management.api.list("events.k8s.io/v1", "Event", namespace))
                            .to_string()
                    };
                    eventually(&format!("an Event in {namespace} names {flag}"), || {
                        events().contains(flag).then_some(())
                    });
                    management
                        .api
                        .list(CLUSTER_API, "Cluster", namespace)
                        .iter()
                        .for_each(|it| management.api.delete(it));
                }
            };
            let (outcome, peak) = thread::scope(|scope| {
                let peak =
                    scope.spawn(|| peak_memory(&pod["securityContext"]["runAsUser"], &is_over));
                let outcome = scope.spawn(work).join();
                is_over.store(true, Ordering::Relaxed);
                (outcome, peak.join().unwrap())
            });
            assert!(
                outcome.is_ok() && !process.log().contains("forbidden"),
                "{}",
                process.log()
            );
            let limit = text(&pod["containers"][0]["resources"]["limits"]["memory"]);
            println!("{controller:?}: at most {peak} MiB of {limit}");
            assert!((512..limit.trim_end_matches("Mi").parse().unwrap()).contains(&peak));
        },
    );
}

/// umoci unpacks a layer that ends too early without a word, and GNU tar does not.
#[test]
#[ignore = "needs the image: make e2e-full"]
fn the_layer_is_a_whole_archive() {
    let layout = project("target/image");
    let blob = |descriptor: &Value| {
        let name = text(&descriptor["digest"]).replace(':', "/");
        layout.join("blobs").join(name)
    };
    let read = |path| serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap();
    let index = read(layout.join("index.json"));
    let manifest = read(blob(&index["manifests"][0]));
    let layer = blob(&manifest["layers"][0]);
    let names = succeed(Command::new("tar").arg("-tzf").arg(layer));
    assert!(names.lines().any(|name| name == "./host"), "{names}");
}

#[test]
#[ignore = "needs the image: make e2e-full"]
fn serve_stays_within_its_memory_limit() {
    a_healthy_tenant_rolls_beside_faulty_ones(Controller::Stock, "deploy/base");
}

#[test]
#[ignore = "needs the image: make e2e-full"]
fn the_controller_stays_within_its_memory_limit() {
    a_healthy_tenant_rolls_beside_faulty_ones(Controller::Host, "deploy/controller");
}
