//! The action's label and its comment, against a stand-in for GitHub.

use std::process::Command;

use capi_testkit::Scratch;
use serde_json::{Value, json};

use crate::{
    action::{BUILD, Origin, PATH},
    github::{GitHub, State, TOKEN},
    session::{CLASS, assert_has, edit},
};

const LABEL: &str = "Rollout OK";
const HEAD: &str = "0123456789abcdef0123456789abcdef01234567";
const GATE: (&str, &str) = ("INPUT_PLAN_ARGUMENTS", "--max-machines 10%");
const COMMENT: (&str, &str) = ("INPUT_COMMENT", "true");

fn at(minute: u8) -> String {
    format!("2026-05-04T10:{minute:02}:00Z")
}

fn labeled(name: &str, minute: u8) -> Value {
    let actor = json!({"login": "reviewer"});
    json!({"event": "labeled", "label": {"name": name}, "actor": actor, "created_at": at(minute)})
}

/// The commit was pushed in minute 10, and got the label in minute 20, after more than a page of other events.
fn with_label(head: &str) -> GitHub {
    let github = GitHub::start();
    let mut events = vec![labeled("other", 1); 100];
    events.push(labeled(LABEL, 20));
    *github.state() = State {
        head: head.to_owned(),
        labels: vec!["other", LABEL],
        events,
        pushes: vec![json!({"after": head, "timestamp": at(10)})],
        ..State::default()
    };
    github
}

fn event(action: &str, label: &str) -> Value {
    let pull_request = json!({"number": 7, "head": {"sha": HEAD}});
    json!({"action": action, "label": {"name": label}, "pull_request": pull_request})
}

/// Whether `scripts/action-NAME` succeeded, and what it printed.
fn script(github: &GitHub, event: &Value, name: &str, arguments: &[&str]) -> (bool, String) {
    let scratch = Scratch::default();
    scratch.write("plan.md", "## The plan\n");
    let scripts = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts");
    let output = Command::new(format!("{scripts}/action-{name}"))
        .args(arguments)
        .current_dir(scratch.path())
        .envs(github.environment(&[("CAPI_WASM_TOKEN", TOKEN)]))
        .env(
            "GITHUB_EVENT_PATH",
            scratch.write("event.json", event.to_string()),
        )
        .output()
        .unwrap();
    (
        output.status.success(),
        String::from_utf8(output.stdout).unwrap(),
    )
}

#[test]
fn a_label_accepts_the_gates_and_the_comment_follows_each_run() {
    let origin = Origin::new();
    let head = origin.sha("change");
    let github = with_label(&head);
    let inputs = github.environment(&[PATH, GATE, COMMENT, ("INPUT_ACCEPT_LABEL", LABEL)]);
    let run = |checkout| origin.run(checkout, &origin.pull_request(), &inputs);
    let only_comment = || {
        let comments = github.state().comments.clone();
        assert_eq!(comments.len(), 1);
        comments[0]["body"].as_str().unwrap().to_owned()
    };

    github.state().labels.clear();
    let phrases = ["above --max-machines", "add the label `Rollout OK`"];
    run("merge").assert(3, &phrases);
    assert_has(&only_comment(), &phrases);

    github.state().labels.push(LABEL);
    let record = format!(
        "accepted: reviewer added the label Rollout OK for the commit {}",
        &head[..7]
    );
    let phrases = ["above --max-machines", &record, &head];
    run("merge").assert(0, &phrases[..2]);
    assert_has(&only_comment(), &phrases);

    run("main").assert(1, &["could not be planned"]);
    assert!(!only_comment().contains("accepted"));
    assert_has(&only_comment(), &["could not be planned"]);
}

#[test]
fn a_label_accepts_the_warnings_of_check_and_never_an_error() {
    let origin = Origin::new();
    let class = "apiVersion: cluster.x-k8s.io/v1beta2\nkind: ClusterClass\nmetadata:\n";
    let misspelt = format!("{class}  annotations: {{capi-wasm/sook: 1m}}\n");
    let job = |class_text: &str| {
        origin.commit("fleet/class.yaml", class_text);
        let mut event = origin.pull_request();
        event["pull_request"]["head"]["sha"] = origin.sha("merge").into();
        let github = with_label(&origin.sha("merge"));
        let gate = ("INPUT_ARGUMENTS", "--fail-on warning");
        let inputs = github.environment(&[PATH, gate, ("INPUT_ACCEPT_LABEL", LABEL)]);
        origin.run("merge", &event, &inputs)
    };
    job(&edit(CLASS, class, &misspelt))
        .assert(0, &["has warnings, which the label", "unknown-key"]);
    job(&edit(CLASS, "variable: workerSize", "variable: none"))
        .assert(1, &["failed, with exit code 1"]);
}

#[test]
fn a_label_counts_only_for_the_change_that_it_was_added_to() {
    type Edit = fn(&mut State);
    let cases: [(Edit, &str); 8] = [
        (|state| state.labels.truncate(1), "add the label"),
        (|state| state.head = "f".repeat(40), "has a later commit"),
        (
            |state| state.pushes[0]["timestamp"] = at(30).into(),
            "older than the last push",
        ),
        (
            |state| state.pushes[0]["after"] = "f".into(),
            "does not tell when",
        ),
        (
            |state| {
                state
                    .events
                    .push(json!({"event": "base_ref_changed", "created_at": at(30)}))
            },
            "since the target branch was set",
        ),
        (
            |state| state.refused = Some("/activity"),
            "does not tell when",
        ),
        (|state| state.refused = Some("&page=2"), "could not be read"),
        (|state| state.refused = Some("/pulls"), "could not be read"),
    ];
    for (change, advice) in cases {
        let github = with_label(HEAD);
        change(&mut github.state());
        // Adding another label must not bring an outdated one back to life.
        let (is_accepted, text) = script(&github, &event("labeled", "other"), "label", &[LABEL]);
        assert!(!is_accepted && text.contains(advice), "{advice}: {text}");
    }
}

#[test]
fn a_label_counts_in_any_letter_case_and_in_the_merge_queue_but_not_on_a_push() {
    let github = with_label(HEAD);
    let accepts = |event: Value| script(&github, &event, "label", &["rollout ok"]).0;
    let branch = format!("refs/heads/gh-readonly-queue/main/pr-7-{HEAD}");
    assert!(accepts(json!({"merge_group": {"head_ref": branch}})));
    assert!(accepts(event("synchronize", "")));
    assert!(!accepts(json!({"before": HEAD})));

    // The label's own event needs no record of pushes, which a private fork does not give.
    github.state().pushes.clear();
    assert!(accepts(event("labeled", LABEL)));
}

#[test]
fn only_the_comment_of_the_same_job_and_author_is_updated() {
    for user in [None, Some("release-account")] {
        let github = with_label(HEAD);
        github.state().user = user;
        let copy = json!("<!-- capi-wasm dev -->\nA copy.");
        for _ in 0..100 {
            github.state().add_comment(Some("visitor"), copy.clone());
        }
        for key in ["dev", "prod", "dev"] {
            assert!(script(&github, &event("opened", ""), "comment", &["plan.md", key]).0);
        }
        let comments = github.state().comments.clone();
        assert_eq!(comments.len(), 102);
        assert!(
            comments[..100]
                .iter()
                .all(|comment| comment["body"] == copy)
        );
    }
}

#[test]
fn an_outdated_job_posts_nothing() {
    let github = with_label(&"f".repeat(40));
    assert!(
        script(
            &github,
            &event("opened", ""),
            "comment",
            &["plan.md", "dev"]
        )
        .0
    );
    assert!(github.state().comments.is_empty());
}

#[test]
fn a_comment_that_is_refused_changes_no_verdict_and_a_build_gets_no_token() {
    let origin = Origin::new();
    let github = with_label(&origin.sha("change"));
    github.state().refused = Some("POST");
    let build = format!(
        "env | grep {TOKEN} | grep -v ^INPUT_BUILD= && exit 9; {}",
        BUILD.1
    );
    let inputs = github.environment(&[("INPUT_BUILD", &build), GATE, COMMENT]);
    let job = origin.run("merge", &origin.pull_request(), &inputs);
    job.assert(3, &["could not be posted", "pull-requests: write"]);
}
