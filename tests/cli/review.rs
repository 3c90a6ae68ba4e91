//! `host plan` for reviewers and programs: deletions, budgets, Markdown, masks, annotations and JSON.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use crate::{
    check::class_with,
    session::{CLASS, CLUSTER, Session, assert_has, cluster, edit},
};

const PLAN: &str = "plan --from class.yaml --from cluster.yaml -f new.yaml";

#[test]
fn a_cluster_that_only_the_old_side_has_is_named_and_with_prune_is_deleted() {
    let session = Session::new().with("cluster.yaml", cluster("a", "") + &cluster("b", ""));
    session.write("new.yaml", CLASS.to_owned() + &cluster("a", ""));
    assert_has(
        &session.run(&format!("{PLAN} --fail-on delete")).quiet(),
        &[
            "1 document only on the old side",
            "Cluster default/b. --prune",
        ],
    );
    for condition in ["delete", "rollout", "change"] {
        let run = session.run(&format!("{PLAN} --prune --fail-on {condition}"));
        assert_eq!(run.code, 3);
        assert_has(
            &run.stdout,
            &["8 removed; 1 Cluster deleted", "DELETED, and 8 machines"],
        );
    }
}

#[test]
fn pruning_what_is_still_used_is_an_error() {
    let session = Session::new();
    let class_alone = CLASS.split("---\n").next().unwrap();
    for (new, phrase) in [
        (CLUSTER.to_owned(), "ClusterClass default/azure is deleted"),
        (class_alone.to_owned(), "Template default/worker is deleted"),
    ] {
        session.write("new.yaml", new);
        let run = session.run(&format!("{PLAN} --prune -o markdown"));
        assert!(run.code == 1 && run.stdout.contains(phrase), "{run:?}");
    }
}

#[test]
fn a_budget_counts_replaced_and_removed_machines_as_a_number_or_a_share() {
    let session = Session::new().with(
        "new.yaml",
        edit(
            CLUSTER,
            "replicas: 5",
            "replicas: 4\n        failureDomain: a",
        ),
    );
    let codes = ["4", "5", "62%", "62.5%", "101%"]
        .map(|budget| session.run(&format!("{PLAN} --max-machines {budget}")).code);
    assert_eq!(codes, [3, 0, 3, 0, 2]);
}

#[test]
fn a_module_that_both_sides_read_from_one_folder_is_pointed_out() {
    let session = Session::new();
    for (side, module) in [("old", "azure_json.wasm"), ("new", "test_guest.wasm")] {
        session.write(
            &format!("{side}/all.yaml"),
            CLASS.to_owned() + &cluster("a", ""),
        );
        session.write(
            &format!("{side}/azure_json.wasm"),
            std::fs::read(session.path().join(module)).unwrap(),
        );
    }
    assert_has(
        &session
            .run("plan --from old -f old --fail-on warning")
            .quiet(),
        &["--from-module-dir"],
    );
    assert_eq!(
        session.run("plan --from old -f new --fail-on warning").code,
        3
    );
}

#[test]
fn markdown_opens_with_the_verdict_fits_a_comment_and_counts_what_it_leaves_out() {
    let fleet = |size: &str| {
        (0..400)
            .map(|n| {
                cluster(
                    &format!("c{n}"),
                    &format!("    variables: [{{name: workerSize, value: {size}{n}}}]"),
                )
            })
            .collect::<String>()
    };
    let session = Session::new()
        .with("cluster.yaml", fleet("old"))
        .with("new.yaml", fleet("new"));
    let page = session
        .run(&format!("{PLAN} -o markdown --skip-patch azure-json"))
        .ok();
    assert!(
        page.starts_with("## 400 of 400 Clusters affected") && page.len() < 65_536,
        "{}",
        page.len()
    );
    let (_, note) = page.split_once("Left out to fit a comment: ").unwrap();
    let left_out: usize = note.split_once(" diffs").unwrap().0.parse().unwrap();
    // Each Cluster has its own variable and machine template, and all share the diff of the deployment.
    assert_eq!(page.matches("```diff").count() + left_out, 801);
    assert_eq!(
        page.matches("<details>").count(),
        page.matches("</details>").count()
    );
}

#[test]
fn secrets_are_masked_and_still_show_as_changed() {
    let value = json!({
        "users": [{"passwd": "S1"}], "args": [{"name": "oidc-client-secret", "value": "S2"}],
        "files": [{"path": "/etc/tls.key", "content": "S3"}],
        "script": "login --token S4 && export API_KEY=S5 https://me:S6@example.com",
        "pem": "-----BEGIN EC PRIVATE KEY-----\nS7\n-----END EC PRIVATE KEY-----",
        "used": "{{ .pin }} and {{ printf `x:%s` .login.word | b64enc }}",
        "contentFrom": {"secret": {"name": "public-name", "key": "public-key"}},
    });
    let side = |secret: &str| {
        let template = (1..=7).fold(value.to_string(), |text, n| {
            text.replace(&format!("S{n}"), &format!("{secret}-{n}"))
        });
        let variables = json!({
            "pin": {"type": "string", "format": "password", "default": format!("{secret}-8")},
            "login": {"type": "object", "default": {"word": format!("{secret}-9")}, "additionalProperties": {"type": "string"},
                "x-metadata": {"annotations": {"capi-wasm/sensitive": "true"}}},
        });
        let operation = json!({"op": "add", "path": "/spec/template/spec/x", "valueFrom": {"template": template}});
        class_with(&variables.to_string(), None, &operation.to_string())
    };
    let printed = "valueFrom:\n          template: 'a {{ list .pin }}'";
    let new = edit(
        &side("hunter-new"),
        "valueFrom:\n          variable: workerSize",
        printed,
    );
    let session = Session::new()
        .with("class.yaml", side("hunter-old"))
        .with("new.yaml", new);
    for format in ["text", "markdown"] {
        let run = session.run(&format!("{PLAN} -o {format}"));
        assert_has(&run.stderr, &["collection-printed"]);
        assert!(!run.stderr.contains("hunter"), "{}", run.stderr);
        let plan = run.ok();
        assert!(
            !plan.contains("hunter") && !plan.contains(&STANDARD.encode("x:hunter-new-9")),
            "{plan}"
        );
        assert_eq!(
            plan.lines()
                .filter(|line| line.contains("passwd: (sensitive"))
                .count(),
            2,
            "{plan}"
        );
        assert_has(&plan, &["key: public-key", "example.com"]);
        assert_has(
            &session
                .run(&format!("{PLAN} -o {format} --show-sensitive"))
                .ok(),
            &["hunter-old-1", "hunter-new-8"],
        );
    }
}

#[test]
fn annotations_sit_on_their_lines_and_no_users_text_becomes_a_command() {
    let text = "x\n::error::mine %0A ##[error]mine\n ::add-mask::mine\nend";
    let class = |size: &str| {
        let operation = json!({"op": "add", "path": "/spec/template/spec/vmSize", "value": format!("{text}{size}")});
        let class = class_with(
            "{}",
            Some(r#"{{ if .typo }}false{{ else }}true{{ end }}"#),
            &operation.to_string(),
        );
        edit(&class, "name: extra", &format!("name: {}", json!(text)))
    };
    let session = Session::new()
        .with("new.yaml", class(""))
        .with("newer.yaml", class("!"));
    let line = 1 + session
        .read("new.yaml")
        .lines()
        .position(|line| line.contains(".typo"))
        .unwrap();
    let commands = [
        "check -f new.yaml",
        PLAN,
        "plan --from new.yaml --from cluster.yaml -f newer.yaml",
    ];
    for (command, format) in commands
        .into_iter()
        .flat_map(|it| [(it, "text"), (it, "json")])
        .chain([(PLAN, "markdown")])
    {
        let run = session.run(&format!("{command} -o {format} --annotations github"));
        let output = run.stdout + &run.stderr;
        let mut commands = output
            .lines()
            .filter(|line| line.trim_start().starts_with("::"));
        assert!(
            commands.all(|it| it.starts_with("::warning title=")) && !output.contains("##["),
            "{output}"
        );
        let annotation = format!("::warning title=never-set,file=new.yaml,line={line}::patch ");
        assert_eq!(
            output.contains(&annotation),
            !command.contains("newer"),
            "{output}"
        );
    }
}

/// As a CRD's schema, which also refuses the fields that it does not name.
fn structural(schema: &Value, definitions: &Value) -> Value {
    if let Some(name) = schema["$ref"].as_str() {
        return structural(
            &definitions[name.trim_start_matches("#/$defs/")],
            definitions,
        );
    }
    let mut result = json!({"nullable": schema["type"][1] == "null", "x-kubernetes-preserve-unknown-fields": schema["type"].is_null()});
    for (keyword, value) in schema.as_object().unwrap() {
        result[keyword] = match keyword.as_str() {
            "type" => value.get(0).unwrap_or(value).clone(),
            "items" | "additionalProperties" => structural(value, definitions),
            "properties" => value
                .as_object()
                .unwrap()
                .iter()
                .map(|(key, it)| (key.clone(), structural(it, definitions)))
                .collect(),
            "required" | "enum" => value.clone(),
            _ => continue,
        };
    }
    result
}

#[track_caller]
pub(crate) fn assert_follows_schema(plan: &Value) {
    let published: Value = include_str!("../../docs/plan.schema.json").parse().unwrap();
    let schema =
        capi_schema::Schema::for_resource(&structural(&published, &published["$defs"])).unwrap();
    assert_eq!(schema.validate(plan, None), []);
}

#[test]
fn json_follows_its_published_schema() {
    let old: String = ["upgraded", "deleted", "failed", "held"]
        .map(|name| cluster(name, ""))
        .concat();
    let held = "        rollout: {strategy: {type: OnDelete}}\n        failureDomain: a";
    let new = [
        edit(CLASS, "Standard_D4s_v5", "Larger"),
        edit(
            &edit(&cluster("upgraded", ""), "v1.33.1", "v1.34.0"),
            "metadata:\n",
            "metadata:\n  labels: {a: b}\n",
        ),
        edit(&cluster("failed", ""), "v1.33.1", "v1.20.0"),
        cluster("held", held),
        cluster("new", ""),
        "---\n{apiVersion: v1, kind: Secret, metadata: {name: other}}".to_owned(),
    ];
    let session = Session::new()
        .with("cluster.yaml", old)
        .with("new.yaml", new.concat());
    let plan: Value = session
        .run(&format!(
            "{PLAN} --prune --trial-clusters --fail-on change -o json"
        ))
        .stdout
        .parse()
        .unwrap();
    assert_follows_schema(&plan);
    let clusters = plan["clusters"].as_array().unwrap();
    let upgraded = clusters
        .iter()
        .find(|cluster| cluster["name"] == "upgraded")
        .unwrap();
    assert_eq!(
        [
            &upgraded["class"],
            &upgraded["labels"],
            &upgraded["version"]
        ],
        [
            &json!("default/azure"),
            &json!({"a": "b"}),
            &json!("v1.34.0")
        ]
    );
}
