//! Seeded simulations of staged rollouts.

mod world;

use capi_fleet::rollout::{Hold, Policy, Stage, malformed_changes};
use capi_topology::keys;
use serde_json::{Value, json};
use world::{Cluster, WAVES, World};

/// Runs so many minutes or until all is done, and gives the most Clusters that replaced machines at once.
fn run(world: &mut World, minutes: usize, mut meddle: impl FnMut(&mut World)) -> usize {
    let mut most = 0;
    for _ in 0..minutes {
        meddle(world);
        world.tick();
        let is_counted = |cluster: &&Cluster| cluster.unsettled > 0 && !cluster.is_recovering;
        most = most.max(world.clusters.iter().filter(is_counted).count());
    }
    most
}

fn finish(world: &mut World) -> usize {
    let mut most = 0;
    for _ in 0..100 {
        most = most.max(run(world, 10, |_| ()));
        if world.is_done() {
            return most;
        }
    }
    panic!("the rollout does not finish")
}

fn rolled(world: &World) -> usize {
    world
        .clusters
        .iter()
        .filter(|cluster| cluster.rollouts > 0)
        .count()
}

#[test]
fn edits_failures_and_kills_never_pass_the_budget_and_the_fleet_finishes_once_it_recovers() {
    for seed in 0..4 {
        let mut world = World::new(seed, 1000, "5%");
        (world.spec, world.mortality) = (2, 0.1);
        let most = run(&mut world, 200, |world| {
            if world.rng.u8(..25) == 0 {
                world.spec = world.rng.choice([1, 2, 3, 4, -1]).unwrap();
            }
            let cluster = &mut world.clusters[world.rng.usize(..1000)];
            match world.rng.u8(..3) {
                0 => cluster.has_outage = true,
                1 => cluster.member.is_paused = true,
                _ => cluster.member.generation += 1,
            }
            for cluster in world
                .clusters
                .iter_mut()
                .filter(|_| world.rng.u8(..10) == 0)
            {
                (cluster.has_outage, cluster.member.is_paused) = (false, false);
            }
        });
        world.spec = 5;
        world
            .clusters
            .iter_mut()
            .for_each(|it| (it.has_outage, it.member.is_paused) = (false, false));
        let most = most.max(finish(&mut world));
        assert!(
            (30..=50).contains(&most),
            "seed {seed}: {most} Clusters rolled at once"
        );
    }
}

#[test]
fn a_wave_starts_when_all_before_it_are_done_and_unlabelled_clusters_go_last() {
    let mut world = World::new(5, 100, "20");
    (world.spec, world.mortality) = (2, 0.2);
    let wave = |cluster: &Cluster| cluster.member.wave.clone().unwrap().unwrap_or(WAVES);
    run(&mut world, 300, |world| {
        let latest = world
            .clusters
            .iter()
            .filter(|it| it.spec == 2)
            .map(wave)
            .max()
            .unwrap_or(0);
        assert!(
            world
                .clusters
                .iter()
                .all(|it| wave(it) >= latest || it.spec == 2 && it.unsettled == 0)
        );
    });
    assert!(world.is_done() && world.clusters.iter().all(|cluster| cluster.rollouts == 1));
}

#[test]
fn a_change_that_breaks_its_first_clusters_reaches_no_others_and_a_revert_rolls_only_those() {
    let mut world = World::new(6, 100, "4");
    world.spec = -1;
    run(&mut world, 60, |_| ());
    let stages = world
        .clusters
        .iter()
        .map(|cluster| &cluster.member.record.as_ref().unwrap().stage);
    assert_eq!(
        stages
            .filter(|stage| matches!(stage, Stage::Rolling(it) if it.is_stalled))
            .count(),
        4
    );
    world.spec = 1;
    finish(&mut world);
    assert_eq!(rolled(&world), 4);
}

#[test]
fn clusters_that_break_after_their_soak_roll_back_at_once() {
    let mut world = World::new(7, 20, "1");
    world.spec = 2;
    finish(&mut world);
    world.clusters[..5]
        .iter_mut()
        .for_each(|cluster| cluster.has_outage = true);
    run(&mut world, 1, |_| ());
    world.spec = 1;
    run(&mut world, 10, |_| ());
    assert!(world.clusters[..5].iter().all(|cluster| cluster.spec == 1));
}

#[test]
fn clusters_that_were_paused_or_down_before_hold_nobody_up() {
    let mut world = World::new(8, 20, "2");
    world.clusters[..2]
        .iter_mut()
        .for_each(|cluster| cluster.member.wave = Ok(Some(-1)));
    (
        world.clusters[0].has_outage,
        world.clusters[1].member.is_paused,
    ) = (true, true);
    run(&mut world, 1, |_| ());
    world.spec = 2;
    run(&mut world, 200, |_| ());
    assert_eq!(rolled(&world), 18);
    assert_eq!(
        world.clusters[0].member.record.as_ref().unwrap().stage,
        Stage::Waiting {
            hold: Hold::Availability
        }
    );
}

fn class(key: &str, value: &str) -> Value {
    json!({"apiVersion": keys::API_VERSION, "kind": "ClusterClass", "metadata": {"name": "c", "annotations": {key: value}}})
}

#[test]
fn a_share_rounds_down_but_not_to_nothing() {
    let places = |most, clusters| {
        Policy::of(&class(keys::MAX_ROLLING, most))
            .unwrap()
            .unwrap()
            .places(clusters)
    };
    assert_eq!(
        [
            places("10%", 29),
            places("10%", 3),
            places("0%", 50),
            places("0", 5),
            places("7", 2)
        ],
        [2, 1, 0, 0, 7]
    );
}

#[test]
fn a_malformed_value_is_refused_when_it_is_written_and_not_again() {
    let most = ["", "-1", "1.5", "101%", "two", " 2"].map(|value| class(keys::MAX_ROLLING, value));
    for class in most
        .into_iter()
        .chain(["10", "-1m", "1d"].map(|value| class(keys::SOAK, value)))
    {
        assert_eq!(malformed_changes(None, &class).len(), 1, "{class}");
        assert!(malformed_changes(Some(&class), &class).is_empty());
    }
}
