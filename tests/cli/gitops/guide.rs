//! The walk through `examples/flux` in docs/gitops.md, with the output that it shows.

use super::{OVERLAY, PLAN, SETTINGS};
use crate::session::{Session, assert_has};

const GUIDE: &str = include_str!("../../../docs/gitops.md");

#[test]
fn the_example_gives_what_the_guide_shows() {
    let session = Session::flux_example();
    let shows = |command: &str, lines: usize| {
        let output = session.run(command).quiet();
        let start: Vec<&str> = output.lines().take(lines).collect();
        assert_has(
            GUIDE,
            &[&format!("$ host {command}\n{}\n", start.join("\n"))],
        );
    };
    shows("render --flux clusters/management -o tree", 1);
    session.run("check --flux clusters/management").quiet();
    shows(PLAN, 1);
    session.replace(SETTINGS, "ubuntu-2404-r1", "ubuntu-2404-r2");
    shows(PLAN, 1);
    session.revert();
    session.replace(OVERLAY, "- blog.yaml\n", "");
    shows(PLAN, 1);
}

#[test]
fn the_example_can_be_read_where_it_lies_in_this_repository() {
    let entry = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../examples/flux/clusters/management"
    );
    let mut render = Session::empty().command("render --flux");
    let output = render.arg(entry).current_dir("/").output().unwrap();
    let copy = Session::flux_example()
        .run("render --flux clusters/management")
        .quiet();
    assert_eq!(String::from_utf8_lossy(&output.stdout), copy, "{output:?}");
}
