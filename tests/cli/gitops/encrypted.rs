//! Objects that SOPS has encrypted. Nothing is decrypted, so any text in SOPS's form will do as ciphertext.

use super::{BLOG, DEV, PLAN, PRODUCTION, SETTINGS};
use crate::session::{CLASS, CLUSTER, Session, cluster, edit};

fn ciphertext(data: &str, of_type: &str) -> String {
    format!("ENC[AES256_GCM,data:{data},iv:aXY=,tag:dGFn,type:{of_type}]")
}

fn metadata(data: &str) -> String {
    format!(
        "sops:\n  mac: {}\n  version: 3.9.0\n",
        ciphertext(data, "str")
    )
}

fn encrypted_blog(data: &str) -> String {
    let variables = format!(
        "    variables:\n    - name: workerSize\n      value: {}",
        ciphertext(data, "int")
    );
    cluster("blog", &variables) + &metadata(data)
}

const GATED: &str = "plan -f . --from-ref HEAD --fail-on rollout";

#[test]
fn an_encrypted_cluster_is_named_once_and_only_what_can_be_read_trips_a_gate() {
    let session = Session::new().with("blog.yaml", encrypted_blog("YQ=="));
    session.commit();
    for command in ["check -f .", "render -f ."] {
        let output = session.run(command).says(
            0,
            &["not compared, as it is encrypted with SOPS: Cluster default/blog"],
        );
        assert_eq!(output.matches("encrypted").count(), 1, "{output}");
    }
    session
        .run(GATED)
        .says(0, &["0 of 1 Cluster affected; 1 document not compared"]);
    session.write("blog.yaml", encrypted_blog("Yg=="));
    session
        .run(GATED)
        .says(0, &["changed and not planned", "encrypted with SOPS"]);

    session.replace("blog.yaml", "v1.33.1", "v1.34.0");
    session.run(GATED).says(3, &["spec.topology.version"]);
    session.remove("blog.yaml");
    session
        .run("plan -f . --from-ref HEAD --fail-on delete")
        .says(3, &["Cluster default/blog deleted"]);
    session.revert();
    session.replace("class.yaml", "default: Standard_D2s_v5", "default: Larger");
    session
        .run("plan -f . --from-ref HEAD --max-machines 100")
        .says(3, &["does not follow"]);
}

#[test]
fn encrypting_or_decrypting_a_cluster_neither_deletes_nor_adds_it() {
    let plain = cluster("blog", "");
    for [old, new] in [
        [&plain, &encrypted_blog("YQ==")],
        [&encrypted_blog("YQ=="), &plain],
    ] {
        let session = Session::new().with("blog.yaml", old);
        session.commit();
        session.write("blog.yaml", new);
        let output = session
            .run("plan -f . --from-ref HEAD")
            .says(0, &["0 of 1 Cluster affected", "encrypted"]);
        assert!(
            !output.contains("deleted") && !output.contains("added"),
            "{output}"
        );
    }
}

#[test]
fn new_ciphertext_in_a_template_or_a_secret_is_no_rollout_and_the_rest_is_planned() {
    let write = |session: &Session, data: &str| {
        let encrypted = format!(
            "      - {}\n{}---\napiVersion: infra",
            ciphertext(data, "str"),
            metadata(data)
        );
        session.write(
            "class.yaml",
            edit(
                CLASS,
                "      - swapoff -a\n---\napiVersion: infra",
                &encrypted,
            ),
        );
        let secret = format!(
            "apiVersion: v1\nkind: Secret\nmetadata: {{name: s}}\ndata:\n  a: {}\n",
            ciphertext(data, "str")
        );
        session.write("secret.yaml", secret + &metadata(data));
    };
    let session = Session::new();
    write(&session, "YQ==");
    session.commit();
    write(&session, "Yg==");
    let output = session.run(GATED).says(
        0,
        &[
            "0 of 1 Cluster affected",
            "Secret default/s",
            "encrypted with SOPS",
        ],
    );
    assert!(!output.contains("ENC["), "{output}");
    session.write("cluster.yaml", edit(CLUSTER, "v1.33.1", "v1.34.0"));
    session.run(GATED).says(3, &["8 of 8 machines replaced"]);
}

#[test]
fn a_value_in_an_encrypted_secret_is_not_compared_and_a_cluster_that_needs_it_is_withheld() {
    let session = Session::flux_example();
    let secret = |data: &str| {
        let value = ciphertext(data, "str");
        let secret = format!(
            "apiVersion: v1\nkind: Secret\nmetadata: {{name: private, namespace: flux-system}}\nstringData:\n  VCENTER: {value}\n  VERSION: {value}\n"
        );
        session.write("clusters/management/private.yaml", secret + &metadata(data));
    };
    secret("YQ==");
    for file in [DEV, PRODUCTION] {
        session.replace(
            file,
            "      name: settings\n",
            "      name: settings\n    - {kind: Secret, name: private}\n",
        );
    }
    session.replace(BLOG, "v1.33.1", "${VERSION}");
    session.commit();

    let gated = format!("{PLAN} --fail-on rollout");
    session.run(&gated).says(
        0,
        &[
            "0 of 2 Clusters affected; 2 documents not compared",
            "Secret flux-system/private",
            "Cluster production/blog",
        ],
    );
    secret("Yg==");
    session
        .run(&gated)
        .says(0, &["does not follow, through Secret flux-system/private"]);
    session.replace(SETTINGS, "ubuntu-2404-r1", "ubuntu-2404-r2");
    session
        .run(&format!("{gated} --var VERSION=v1.33.1"))
        .says(3, &["13 of 16 machines replaced"]);
}
