//! Seeded simulations of large fleets. The world itself checks the limit at every step.

use crate::{
    cluster::{Cluster, Content},
    world::{FIRST, World},
};

const SIZE: usize = 1000;

fn meddle_with_class(world: &mut World) {
    let rng = &mut world.rng;
    match rng.u8(..50) {
        0 | 1 => world.class.content.image = rng.choice([1, 2, 3, -1]).unwrap(),
        2 => world.class.content.module = rng.u32(1..3),
        3 => world.class.fails_for = 0..rng.choice([10, 500, SIZE]).unwrap(),
        4..10 => world.class.fails_for = 0..0,
        _ => {}
    }
}

fn meddle_with_cluster(world: &mut World, at: usize) {
    let replicas = world.rng.usize(1..4);
    let choice = world.rng.u8(..5);
    let cluster = world.edit(at);
    match choice {
        0 => cluster.has_outage = true,
        1 => cluster.set_paused(true),
        2 => cluster.scale(replicas),
        3 => cluster.fail_a_machine(),
        _ => cluster.record = None,
    }
}

fn mend(world: &mut World, at: usize) {
    let cluster = &world.clusters()[at];
    if cluster.is_ill() || cluster.is_paused {
        let cluster = world.edit(at);
        cluster.has_outage = false;
        cluster.set_paused(false);
        cluster.remove_failed_machines();
    }
}

#[test]
fn no_edit_failure_kill_or_lost_record_passes_the_limit_and_the_fleet_finishes_once_it_is_mended() {
    for seed in 0..2 {
        let mut world = World::of_size(seed, SIZE, "5%");
        world.class.content.image = 2;
        world.unreliability = 0.1;
        for _ in 0..150 {
            meddle_with_class(&mut world);
            // One of these is in the first wave that has places, where it matters most.
            let rolling = world.clusters().iter().position(|it| it.outdated() > 0);
            let anyone = world.rng.usize(..SIZE);
            for at in rolling.into_iter().chain([anyone]) {
                meddle_with_cluster(&mut world, at);
            }
            for at in 0..SIZE {
                if world.rng.u8(..10) == 0 {
                    mend(&mut world, at);
                }
            }
            world.tick();
        }

        world.class.content.image = 5;
        world.class.fails_for = 0..0;
        for at in 0..SIZE {
            mend(&mut world, at);
            // A broken Cluster that has also lost its record waits for someone to act.
            world.edit(at).boots_any_image = true;
        }
        world.run_until(World::is_done);
        assert!(world.most_at_once >= 40, "seed {seed}: places went unused");
    }
}

#[test]
fn a_wave_starts_only_when_all_before_it_have_the_change_whatever_fails_or_is_lost() {
    let new_image = Content { image: 2, ..FIRST };
    let new_module = Content { module: 2, ..FIRST };
    for (seed, content) in [(1, new_image), (2, new_module)] {
        let mut world = World::of_size(seed, 200, "20");
        world.class.content = content;
        world.unreliability = 0.2;
        for minute in 0..2000 {
            if minute < 300 && minute % 10 == 0 {
                let first = world.rng.usize(..200);
                let length = world.rng.choice([0, 0, 5, 200]).unwrap();
                world.class.fails_for = first..first + length;
            } else if minute == 300 {
                world.class.fails_for = 0..0;
            }
            if minute < 300 {
                let at = world.rng.usize(..200);
                world.edit(at).record = None;
            }
            world.tick();

            let rank = |cluster: &Cluster| cluster.wave.unwrap_or(i64::MAX);
            let started = world.clusters().iter().filter(|it| it.rollouts > 0);
            let latest_wave = started.map(rank).max().unwrap_or(0);
            let mut earlier = world.clusters().iter().filter(|it| rank(it) < latest_wave);
            assert!(earlier.all(|it| it.runs(content)), "minute {minute}");
            if minute >= 300 && world.is_done() {
                break;
            }
        }
        assert!(world.is_done());
        assert!(world.clusters().iter().all(|it| it.rollouts == 1));
    }
}

#[test]
fn a_change_that_breaks_its_first_clusters_reaches_no_others_and_a_revert_rolls_only_those() {
    let mut world = World::of_size(6, 100, "4");
    world.class.content.image = -1;
    world.run(60);
    let standings = world.standings();
    let stalled = standings
        .iter()
        .filter(|it| it.detail.contains("no progress"));
    assert_eq!(stalled.count(), 4);

    world.class.content = FIRST;
    world.run_until(World::is_done);
    let rolled = world.clusters().iter().filter(|it| it.rollouts > 0);
    assert_eq!(rolled.count(), 4);
}
