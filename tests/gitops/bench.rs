//! `make bench-reading`: what `--flux` costs beside the kustomize builds that it needs, on `examples/flux`.
//!
//! `PROGRAM` is another build of `host` to measure.
#![expect(clippy::print_stdout, reason = "a benchmark's result is its output")]

use std::{
    env, fs, mem,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use capi_testkit::{Scratch, host, path_with, tool};

const ROUNDS: usize = 11;
const ENTRY: &str = "clusters/management";
const FOLDERS: [&str; 3] = [ENTRY, "fleet/dev", "fleet/production"];

/// The time on the clock, and the CPU time of the process and its children, in seconds.
type Cost = [f64; 2];

fn main() {
    println!(
        "--flux on examples/flux, in medians of {ROUNDS} rounds. Reading is render --flux, less render on the built objects."
    );
    println!(
        "{:>8}  {:6}{:>10}{:>16}{:>10}{:>20}{:>18}",
        "Clusters", "", "builds", "render --flux", "reading", "reading / builds", "render / builds"
    );
    for extra_clusters in [0, 147] {
        let scratch = Scratch::default();
        let repository = scratch.path().join("repository");
        copy_example(&repository, extra_clusters);
        compare(&repository, 3 + extra_clusters);
    }
}

fn copy_example(repository: &Path, extra_clusters: usize) {
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/flux");
    run(Command::new("cp").arg("-R").arg(example).arg(repository));
    // Flux would make this kustomization up, and kustomize by itself needs it written.
    let resources = "resources: [dev.yaml, flux-system.yaml, production.yaml, settings.yaml]";
    fs::write(repository.join(ENTRY).join("kustomization.yaml"), resources).unwrap();

    let file = repository.join("fleet/production/blog.yaml");
    let blog = fs::read_to_string(&file).unwrap();
    let mut clusters = vec![blog.clone()];
    for number in 0..extra_clusters {
        clusters.push(blog.replace("name: blog", &format!("name: blog-{number}")));
    }
    fs::write(file, clusters.join("---\n")).unwrap();
}

fn compare(repository: &Path, clusters: usize) {
    let program = env::var("PROGRAM").unwrap_or_else(|_| env!("CARGO_BIN_EXE_host").to_owned());
    let render = |arguments: &[&str]| {
        let mut command = host(&program);
        command
            .current_dir(repository)
            .env("PATH", path_with("kustomize"));
        command.arg("render").args(arguments);
        command
    };
    let mut builds = FOLDERS.map(|folder| {
        let mut command = tool("kustomize");
        command.current_dir(repository).args(["build", folder]);
        command
    });

    // These are the same Clusters and classes, ready for a render that has nothing to build.
    let mut built = Vec::new();
    for (namespace, build) in ["dev", "production"].iter().zip(&mut builds[1..]) {
        let objects = run(build).replace(
            "\nmetadata:\n",
            &format!("\nmetadata:\n  namespace: {namespace}\n"),
        );
        built.push(
            objects
                .replace("${IMAGE}", "image")
                .replace("${CPUS:=4}", "4"),
        );
    }
    fs::write(repository.join("built.yaml"), built.join("---\n")).unwrap();
    let mut with_flux = [render(&["--flux", ENTRY])];
    let mut without_flux = [render(&["-f", "built.yaml"])];

    // The commands take turns, so that a change in the machine's load hits all.
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push([
            cost(&mut builds),
            cost(&mut with_flux),
            cost(&mut without_flux),
        ]);
    }
    for (index, name) in ["clock", "CPU"].into_iter().enumerate() {
        let median = |figure: fn([f64; 3]) -> f64| {
            let mut figures: Vec<f64> = rounds
                .iter()
                .map(|round| figure(round.map(|it| it[index])))
                .collect();
            figures.sort_by(f64::total_cmp);
            figures[ROUNDS / 2]
        };
        println!(
            "{clusters:>8}  {name:6}{:>7.0} ms{:>13.0} ms{:>7.0} ms{:>20.2}{:>18.2}",
            median(|[builds, _, _]| builds * 1000.0),
            median(|[_, whole, _]| whole * 1000.0),
            median(|[_, whole, rest]| (whole - rest) * 1000.0),
            median(|[builds, whole, rest]| (whole - rest) / builds),
            median(|[builds, whole, _]| whole / builds),
        );
    }
}

/// Runs the commands one after another.
fn cost(commands: &mut [Command]) -> Cost {
    let cpu_before = cpu_time_of_children();
    let start = Instant::now();
    for command in commands {
        run(command);
    }
    [start.elapsed(), cpu_time_of_children() - cpu_before].map(|it| it.as_secs_f64())
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

#[expect(unsafe_code, reason = "std does not tell a child's CPU time")]
fn cpu_time_of_children() -> Duration {
    // SAFETY: all zeros are a valid `rusage`, and the call writes to nothing else.
    let usage = unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &raw mut usage);
        usage
    };
    let duration = |time: libc::timeval| {
        Duration::from_secs_f64(time.tv_sec as f64 + time.tv_usec as f64 / 1e6)
    };
    duration(usage.ru_utime) + duration(usage.ru_stime)
}
