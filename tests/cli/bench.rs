//! `make bench-fleet`: `render` and `plan` on 1, 100 and 1,000 Clusters of the Azure example, as whole processes.
//!
//! `BASELINE` is another build of `host`, such as one from before a change, to compare `render` and `plan` with.
//! `ROWS=plan` runs only the last part: `plan` on up to 10,000 Clusters with a secret each, and beside the baseline.
#![expect(clippy::print_stdout, reason = "a benchmark's result is its output")]

#[expect(dead_code, reason = "shared with the tests")]
mod session;

use std::{
    fs,
    process::Stdio,
    thread::sleep,
    time::{Duration, Instant},
};

use session::{CLASS, Session, cluster, edit};

const RUNS: usize = 9;

const SECOND_DEPLOYMENT: &str = "      - {class: worker, name: jobs, replicas: 2}";

fn main() {
    if !std::env::var("ROWS").is_ok_and(|rows| rows == "plan") {
        every_command();
    }
    plan_with_secrets();
    plan_beside_baseline();
}

fn every_command() {
    let session = Session::new().with(
        "new.yaml",
        edit(CLASS, "default: Standard_D2s_v5", "default: Larger"),
    );
    session.write("plane.yaml", edit(CLASS, "Standard_D4s_v5", "Larger"));
    let commands = [
        ("render", "render -f class.yaml -f cluster.yaml"),
        ("check", "check -f class.yaml -f cluster.yaml"),
        (
            "plan, no change",
            "plan -f class.yaml -f cluster.yaml --from class.yaml --from cluster.yaml",
        ),
        (
            "plan, control planes roll",
            "plan -f plane.yaml -f cluster.yaml --from class.yaml --from cluster.yaml",
        ),
        (
            "plan, all workers roll",
            "plan -f new.yaml -f cluster.yaml --from class.yaml --from cluster.yaml",
        ),
        (
            "the same, as JSON",
            "plan -f new.yaml -f cluster.yaml --from class.yaml --from cluster.yaml -o json",
        ),
        (
            "plan, all Clusters upgrade",
            "plan -f upgraded.yaml --from class.yaml --from cluster.yaml",
        ),
    ];
    println!(
        "{:>8}  {:28}{:>10}{:>10}{:>14}",
        "Clusters", "command", "median", "peak MiB", "times render"
    );
    for clusters in [1, 100, 1000] {
        let fleet = fleet(clusters);
        session.write("upgraded.yaml", edit(&fleet, "v1.33.1", "v1.34.0"));
        session.write("cluster.yaml", fleet);
        // The commands take turns, so that a change in the machine's load hits all. The first round fills the cache.
        let rounds: Vec<_> = (0..=RUNS)
            .map(|_| commands.map(|(_, arguments)| measure(&session, arguments)))
            .collect();
        let median = |command: usize| {
            let mut runs: Vec<_> = rounds[1..].iter().map(|round| round[command]).collect();
            runs.sort();
            runs[RUNS / 2]
        };
        for (command, (name, _)) in commands.iter().enumerate() {
            let (time, peak) = median(command);
            let mut ratios: Vec<_> = rounds[1..]
                .iter()
                .map(|round| round[command].0.div_duration_f64(round[0].0))
                .collect();
            ratios.sort_by(f64::total_cmp);
            let ratio = ratios[RUNS / 2];
            println!(
                "{clusters:>8}  {name:28}{:>7} ms{:>10}{ratio:>14.1}",
                time.as_millis(),
                peak >> 10
            );
        }
    }
    beside_baseline(&session);
    one_wide_cluster(&session);
    published_classes(&session);
}

fn fleet(clusters: u32) -> String {
    (0..clusters)
        .map(|n| cluster(&format!("c{n}"), SECOND_DEPLOYMENT))
        .collect()
}

/// The time for each Cluster stays level if masking is linear. No two diffs are alike, so each is masked and printed.
fn plan_with_secrets() {
    let class = |word: &str| {
        let with_secret = format!("template: '{word} {{{{ .workerSize }}}}'");
        let class = edit(CLASS, "variable: workerSize", &with_secret);
        edit(&class, "default: Standard_D2s_v5", "format: password")
    };
    let session = Session::new()
        .with("class.yaml", class("old"))
        .with("new.yaml", class("new"));
    println!(
        "\nplan, with a secret in each Cluster's diff\n{:>8}{:>10}{:>10}{:>10}{:>16}",
        "Clusters", "median", "for each", "peak MiB", "times unmasked"
    );
    for clusters in [100, 1000, 10_000] {
        let with_secret = |n| {
            let variable =
                format!("    variables: [{{name: workerSize, value: secret-{n}-of-many}}]");
            cluster(&format!("c{n}"), &variable)
        };
        session.write(
            "cluster.yaml",
            String::from_iter((0..clusters).map(with_secret)),
        );
        let plan = "plan -f new.yaml --from class.yaml --from cluster.yaml";
        let mut runs = [(); 3].map(|()| measure(&session, plan));
        runs.sort();
        let (time, peak) = runs[1];
        let (unmasked, _) = measure(&session, &format!("{plan} --show-sensitive"));
        println!(
            "{clusters:>8}{time:>10.1?}{:>10.1?}{:>10}{:>16.2}",
            time / clusters,
            peak >> 10,
            time.div_duration_f64(unmasked)
        );
    }
}

fn plan_beside_baseline() {
    let Ok(baseline) = std::env::var("BASELINE") else {
        return;
    };
    let session = Session::new().with("cluster.yaml", fleet(1000)).with(
        "new.yaml",
        edit(CLASS, "default: Standard_D2s_v5", "default: Larger"),
    );
    println!("\nplan on 1,000 Clusters without secrets, times the baseline's");
    for (name, class) in [
        ("no change", "class.yaml"),
        ("all workers roll", "new.yaml"),
    ] {
        let plan = format!("plan -f {class} -f cluster.yaml --from class.yaml --from cluster.yaml");
        let ratio = times_baseline(&session, &baseline, &plan, 5);
        println!("  {name:18}{ratio:>8.3}");
    }
}

/// The median ratio of so many rounds, in which the two builds take turns.
fn times_baseline(session: &Session, baseline: &str, arguments: &str, rounds: usize) -> f64 {
    let time = |binary: &str| {
        let mut command = capi_testkit::host(binary);
        command
            .args(arguments.split(' '))
            .current_dir(session.path());
        let start = Instant::now();
        assert!(
            command.output().unwrap().status.success(),
            "{binary} {arguments} failed"
        );
        start.elapsed()
    };
    let round = |_| time(env!("CARGO_BIN_EXE_host")).div_duration_f64(time(baseline));
    let mut ratios: Vec<f64> = (0..rounds).map(round).collect();
    ratios.sort_by(f64::total_cmp);
    ratios[rounds / 2]
}

/// The 1,000 Clusters, and each recorded class.
fn beside_baseline(session: &Session) {
    let Ok(baseline) = std::env::var("BASELINE") else {
        return;
    };
    let ratio = |arguments: &str| times_baseline(session, &baseline, arguments, 21);
    println!(
        "\nrender, times the baseline's\n  1,000 Clusters{:>12.3}",
        ratio("render -f class.yaml -f cluster.yaml")
    );
    let Ok(folder) = std::env::var("CAPI_CONFORMANCE") else {
        return;
    };
    let cases = fs::read_dir(format!("{folder}/public"))
        .unwrap()
        .map(|it| it.unwrap().path());
    let mut ratios: Vec<_> = cases
        .map(|case| ratio(&format!("render -f {}/input.yaml", case.display())))
        .collect();
    ratios.sort_by(f64::total_cmp);
    println!(
        "  published classes{:>9.3} at the median, {:.3} at most",
        ratios[ratios.len() / 2],
        ratios[ratios.len() - 1]
    );
}

/// Those among the recordings, if there are any, each beside its `render`.
fn published_classes(session: &Session) {
    let Ok(folder) = std::env::var("CAPI_CONFORMANCE") else {
        return;
    };
    let time = |command: &str, case: &str| {
        let mut runs = [(); 3].map(|()| {
            measure(
                session,
                &format!("{command} -f {folder}/public/{case}/input.yaml"),
            )
            .0
        });
        runs.sort();
        runs[1]
    };
    let cases = fs::read_dir(format!("{folder}/public"))
        .unwrap()
        .map(|it| it.unwrap().file_name().into_string().unwrap());
    let mut times: Vec<_> = cases
        .map(|case| (time("check", &case), time("render", &case), case))
        .collect();
    times.sort();
    println!("\ncheck on {} published classes", times.len());
    for (label, (check, render, case)) in [
        ("median", &times[times.len() / 2]),
        ("slowest", &times[times.len() - 1]),
    ] {
        println!("  {label:8}{check:>8.0?}   render {render:.0?}   {case}");
    }
}

/// The time for each deployment stays level if planning an upgrade is linear.
fn one_wide_cluster(session: &Session) {
    println!(
        "\n{:>11}{:>18}{:>16}",
        "deployments", "plan an upgrade", "for each"
    );
    for deployments in [100, 400, 1600] {
        let more: String = (1..deployments)
            .map(|n| format!("      - {{class: worker, name: d{n}}}\n"))
            .collect();
        session.write("cluster.yaml", cluster("wide", &more));
        session.write(
            "upgraded.yaml",
            edit(&cluster("wide", &more), "v1.33.1", "v1.34.0"),
        );
        let mut runs = [(); 5].map(|()| {
            measure(
                session,
                "plan -f upgraded.yaml --from class.yaml --from cluster.yaml",
            )
            .0
        });
        runs.sort();
        println!(
            "{deployments:>11}{:>18.0?}{:>16.0?}",
            runs[2],
            runs[2] / deployments
        );
    }
}

/// The time, and the peak resident size in KiB as last seen in /proc.
fn measure(session: &Session, arguments: &str) -> (Duration, u64) {
    let (start, mut peak) = (Instant::now(), 0);
    let mut child = session
        .command(arguments)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let seen = status.lines().find_map(|line| {
            line.strip_prefix("VmHWM:")?
                .trim()
                .strip_suffix(" kB")?
                .parse()
                .ok()
        });
        peak = peak.max(seen.unwrap_or(0));
        sleep(Duration::from_millis(1));
    }
    assert!(child.wait().unwrap().success(), "{arguments} failed");
    (start.elapsed(), peak)
}
