//! The action's script, in a checkout that is made as GitHub makes it.

use std::{fs, path::Path, process::Command};

use capi_testkit::path_with;
use serde_json::{Value, json};

use crate::{
    git::git,
    session::{CLASS, CLUSTER, Session, assert_has, cluster, edit},
};

pub(crate) const PATH: (&str, &str) = ("INPUT_PATH", "fleet\n");
pub(crate) const BUILD: (&str, &str) = (
    "INPUT_BUILD",
    "for file in fleet/*; do echo ---; cat $file; done",
);
/// The branch upgrades shop. Meanwhile, main upgrades blog.
const ONLY_THE_BRANCHS_CHANGE: &str = "1 of 2 Clusters affected; 8 of 16";

/// The repository on GitHub, with the branches main and change, and merge for the pull request's merge commit.
pub(crate) struct Origin(Session);

pub(crate) struct Job {
    code: i32,
    pub(crate) summary: String,
    /// The file that the output `plan` names.
    plan: String,
}

impl Origin {
    pub(crate) fn new() -> Self {
        let session = Session::new()
            .with("fleet/class.yaml", CLASS)
            .with("fleet/shop.yaml", CLUSTER)
            .with("fleet/blog.yaml", cluster("blog", ""));
        for step in [
            "init -qb main",
            "add .",
            "commit -qm first",
            "tag fork",
            "switch -qc change",
        ] {
            git(&session, step);
        }
        let origin = Self(session);
        origin.commit("fleet/shop.yaml", &edit(CLUSTER, "v1.33.1", "v1.33.2"));
        origin.commit("notes.txt", "a later commit");
        git(&origin.0, "switch -q main");
        origin.commit(
            "fleet/blog.yaml",
            &edit(&cluster("blog", ""), "v1.33.1", "v1.33.2"),
        );
        git(&origin.0, "switch -qc merge");
        git(&origin.0, "merge -q --no-ff --no-edit change");
        origin
    }

    pub(crate) fn commit(&self, file: &str, text: &str) {
        self.0.write(file, text);
        git(&self.0, &format!("add {file}"));
        git(&self.0, "commit -qm edit");
    }

    pub(crate) fn sha(&self, revision: &str) -> String {
        let sha = git(&self.0, &format!("rev-parse {revision}"));
        sha.trim().to_owned()
    }

    /// GitHub does not move `base.sha` when the target branch moves.
    pub(crate) fn pull_request(&self) -> Value {
        json!({"pull_request": {
            "number": 7,
            "base": {"ref": "main", "sha": self.sha("fork")},
            "head": {"sha": self.sha("change")},
        }})
    }

    fn push(&self, before: &str) -> Value {
        json!({"before": before, "repository": {"default_branch": "main"}})
    }

    /// In a clone that has one commit alone.
    pub(crate) fn run(&self, revision: &str, event: &Value, inputs: &[(&str, &str)]) -> Job {
        let runner = capi_testkit::Scratch::default();
        let checkout = runner.path().join("checkout");
        let in_checkout =
            |arguments: &str| git(&self.0, &format!("-C {} {arguments}", checkout.display()));
        fs::create_dir(&checkout).unwrap();
        in_checkout("init -q");
        in_checkout(&format!(
            "remote add origin file://{}",
            self.0.path().display()
        ));
        in_checkout(&format!(
            "fetch -q --no-tags --depth 1 origin {}",
            self.sha(revision)
        ));
        in_checkout("checkout -q FETCH_HEAD");
        let file = |name: &str| runner.path().join(name);
        fs::write(file("event.json"), event.to_string()).unwrap();

        let binaries = Path::new(env!("CARGO_BIN_EXE_host")).parent().unwrap();
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/action"));
        for (name, value) in self.0.command("").get_envs() {
            script.envs(value.map(|value| (name, value)));
        }
        let output = script
            .current_dir(&checkout)
            .env(
                "PATH",
                format!(
                    "{}:{}",
                    binaries.display(),
                    path_with("kustomize").display()
                ),
            )
            .env("RUNNER_TEMP", runner.path())
            .env("GITHUB_EVENT_PATH", file("event.json"))
            .env("GITHUB_STEP_SUMMARY", file("summary.md"))
            .env("GITHUB_OUTPUT", file("outputs"))
            .envs(inputs.iter().copied())
            .output()
            .unwrap();
        assert_eq!(in_checkout("worktree list").lines().count(), 1);
        assert_eq!(in_checkout("status --short"), "");

        let outputs = fs::read_to_string(file("outputs")).unwrap();
        Job {
            code: output.status.code().unwrap(),
            summary: fs::read_to_string(file("summary.md")).unwrap(),
            plan: fs::read_to_string(outputs.trim().strip_prefix("plan=").unwrap()).unwrap(),
        }
    }
}

impl Job {
    #[track_caller]
    pub(crate) fn assert(&self, code: i32, phrases: &[&str]) {
        assert_eq!(self.code, code, "{}", self.summary);
        assert_has(&self.summary, phrases);
    }
}

#[test]
fn a_pull_request_is_compared_with_the_first_parent_of_its_merge_commit() {
    let origin = Origin::new();
    let base = format!("The base is {}", origin.sha("main"));
    for source in [PATH, BUILD] {
        for (arguments, code) in [
            ("--fail-on delete", 0),
            ("--fail-on delete\n--fail-on rollout", 3),
        ] {
            let inputs = [source, ("INPUT_PLAN_ARGUMENTS", arguments)];
            let job = origin.run("merge", &origin.pull_request(), &inputs);
            job.assert(
                code,
                &[ONLY_THE_BRANCHS_CHANGE, "    0 errors, 0 warnings.", &base],
            );
            assert_has(&job.plan, &[ONLY_THE_BRANCHS_CHANGE, "default/shop"]);
        }
    }
}

#[test]
fn each_other_event_has_its_own_base() {
    let origin = Origin::new();
    let merge_group = json!({"merge_group": {"base_sha": origin.sha("main")}});
    let cases = [
        ("merge", merge_group, "main"),
        ("merge", origin.push(&origin.sha("main")), "main"),
        ("change", origin.push(&"0".repeat(40)), "fork"),
        ("change", origin.pull_request(), "fork"),
    ];
    for (checkout, event, base) in cases {
        let base = format!("The base is {}", origin.sha(base));
        let job = origin.run(checkout, &event, &[PATH]);
        job.assert(0, &[ONLY_THE_BRANCHS_CHANGE, &base]);
    }
    origin
        .run(
            "merge",
            &origin.pull_request(),
            &[BUILD, ("INPUT_BASE", "fork")],
        )
        .assert(0, &["2 of 2 Clusters affected"]);
}

#[test]
fn without_two_different_commits_it_refuses() {
    let origin = Origin::new();
    let same = "are the same commit";
    let cases = [
        (origin.push(&origin.sha("main")), same),
        (origin.push(&"0".repeat(40)), same),
        (origin.push(&"1".repeat(40)), "cannot be fetched"),
        (
            origin.pull_request(),
            "neither the pull request's merge commit nor its head",
        ),
        (json!({"schedule": "0 0 * * *"}), "names no revision"),
    ];
    for (event, reason) in cases {
        let job = origin.run("main", &event, &[PATH]);
        job.assert(
            1,
            &["could not find the revision before the change", reason],
        );
        assert_has(&job.plan, &["could not be planned"]);
    }
    origin
        .run("main", &json!({}), &[PATH, ("INPUT_BASE", "HEAD")])
        .assert(1, &[same]);
}

#[test]
fn the_summary_says_which_build_failed_and_why() {
    let origin = Origin::new();
    let run = |build| origin.run("merge", &origin.pull_request(), &[("INPUT_BUILD", build)]);
    let job = run("ls notes.txt | sed d; cat fleet/class.yaml");
    job.assert(
        1,
        &[
            "could not build the base",
            "notes.txt",
            "The build ended with exit code",
        ],
    );
    assert!(!job.plan.contains("notes.txt"), "{}", job.plan);
    origin
        .run(
            "merge",
            &origin.pull_request(),
            &[BUILD, ("INPUT_VARS_FILE", "values.env")],
        )
        .assert(1, &["neither flux nor vars-file"]);
    run("true").assert(1, &["could not build the change", "printed nothing"]);
    origin
        .run("merge", &origin.pull_request(), &[])
        .assert(1, &["Give one of the inputs path, flux and build"]);
}

#[test]
fn the_summary_has_the_place_and_the_help_of_each_error() {
    let origin = Origin::new();
    let event = origin.push(&origin.sha("main"));
    let slips = [
        (
            "kind: Cluster",
            "kind: Clustre",
            "did you mean \"Cluster\"?",
        ),
        ("class: worker", "class: workr", "did you mean \"worker\"?"),
    ];
    for (from, to, help) in slips {
        origin.commit("fleet/shop.yaml", &edit(CLUSTER, from, to));
        let job = origin.run("merge", &event, &[PATH]);
        job.assert(1, &["--> fleet/shop.yaml:", help]);
        assert!(!job.summary.contains("::error"), "{}", job.summary);
    }
    origin
        .run(
            "merge",
            &event,
            &[PATH, ("INPUT_ARGUMENTS", "--no-such-flag")],
        )
        .assert(2, &["could not be planned", "--no-such-flag"]);
}

#[test]
fn each_input_of_the_action_reaches_its_script() {
    let action = capi_testkit::yaml_objects(include_str!("../../action.yml")).remove(0);
    let environment = &action["runs"]["steps"][0]["env"];
    let script = include_str!("../../scripts/action");
    for input in action["inputs"].as_object().unwrap().keys() {
        let variable = format!("INPUT_{}", input.to_uppercase().replace('-', "_"));
        assert_eq!(environment[&variable], format!("${{{{ inputs.{input} }}}}"));
        assert_has(script, &[&variable]);
    }
}

#[test]
fn flux_and_variables_are_read_at_both_revisions() {
    let origin = Origin::new();
    let kustomization = "\
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: fleet, namespace: flux-system}
spec:
  path: ./fleet
  prune: true
  sourceRef: {kind: GitRepository, name: flux-system}
  postBuild:
    substituteFrom: [{kind: Secret, name: not-in-git}]
";
    let template = edit(CLUSTER, "v1.33.1", "${VERSION}");
    let template = edit(&template, "replicas: 5", "replicas: ${WORKERS}");
    origin.commit("fleet/shop.yaml", &template);
    origin.commit("management/fleet.yaml", kustomization);
    origin.commit("values.env", "VERSION=v1.33.2\n");
    let event = origin.push(&origin.sha("merge"));
    origin.commit("values.env", "VERSION=v1.33.3\n");

    let binaries = Path::new(env!("CARGO_BIN_EXE_host")).parent().unwrap();
    let tools = capi_testkit::path_with("kustomize");
    let path = format!("{}:{}", binaries.display(), tools.display());
    for source in [PATH, ("INPUT_FLUX", "management")] {
        let inputs = [
            source,
            ("PATH", &path),
            ("INPUT_VARS", "UNUSED=two words\r\nWORKERS=9\r\n"),
            ("INPUT_VARS_FILE", "values.env"),
        ];
        let job = origin.run("merge", &event, &inputs);
        job.assert(0, &["12 of 20 machines replaced", "v1.33.2 to v1.33.3"]);
    }
}
