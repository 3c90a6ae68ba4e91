//! `make bench-fleet`: `render` and `plan` on 1, 100 and 1,000 Clusters of the Azure example, as whole processes.
//!
//! `BASELINE` is another build of `host`, such as one from before a change, to compare `render` with.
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

fn main() {
    let second_deployment = "      - {class: worker, name: jobs, replicas: 2}";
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
        let fleet: String = (0..clusters)
            .map(|n| cluster(&format!("c{n}"), second_deployment))
            .collect();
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

/// The 1,000 Clusters, and each recorded class. The two builds take turns.
fn beside_baseline(session: &Session) {
    let Ok(baseline) = std::env::var("BASELINE") else {
        return;
    };
    let ratio = |arguments: &str| {
        let time = |binary: &str| {
            let (mut command, start) = (capi_testkit::host(binary), Instant::now());
            assert!(
                command
                    .args(arguments.split(' '))
                    .current_dir(session.path())
                    .output()
                    .unwrap()
                    .status
                    .success()
            );
            start.elapsed()
        };
        let mut ratios =
            [(); 21].map(|()| time(env!("CARGO_BIN_EXE_host")).div_duration_f64(time(&baseline)));
        ratios.sort_by(f64::total_cmp);
        ratios[10]
    };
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
