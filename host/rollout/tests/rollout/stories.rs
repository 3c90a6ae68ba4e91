//! What happens to a few Clusters, one story a test. The first Cluster is the canary.

use capi_rollout::{Stage, State};

use crate::{
    cluster::Content,
    world::{FIRST, SOAK_MINUTES, STALL_MINUTES, World, policy},
};

const SECOND: Content = Content { image: 2, ..FIRST };
/// Far longer than any clock of the policy.
const LONG: usize = 5 * STALL_MINUTES;

fn two_waves() -> World {
    World::new(1, &[Some(1), Some(2)], "1")
}

fn rollouts(world: &World) -> Vec<usize> {
    world.clusters().iter().map(|it| it.rollouts).collect()
}

#[track_caller]
fn assert_stands(world: &World, at: usize, state: State, phrase: &str) {
    let standing = &world.standings()[at];
    assert!(
        standing.state == state && standing.detail.contains(phrase),
        "{standing:?}"
    );
}

fn run_until_canary_soaks(world: &mut World) {
    world.class.content = SECOND;
    world.run_until(|world| world.standings()[0].detail.starts_with("soaking"));
}

fn run_until_canary_is_done(world: &mut World) -> usize {
    let started = world.now;
    world.run_until(|world| world.clusters()[0].record.as_ref().unwrap().stage == Stage::Done);
    world.now.duration_since(started).as_mins() as usize
}

#[test]
fn a_patch_that_fails_on_the_canary_holds_the_next_wave() {
    let mut world = two_waves();
    world.class.content = SECOND;
    world.class.fails_for = 0..1;
    world.run(LONG);
    assert_eq!(rollouts(&world), [0, 0]);
    assert_stands(&world, 0, State::Stuck, "a patch failed");
    assert_stands(&world, 1, State::Waiting, "move it to a later wave");

    world.edit(0).wave = None;
    world.run_until(|world| rollouts(world) == [0, 1]);
}

#[test]
fn a_revert_after_a_typo_is_no_emergency() {
    let mut world = two_waves();
    world.class.content = SECOND;
    world.run_until(World::is_done);
    world.class.fails_for = 0..2;
    world.run(LONG);
    assert!(world.standings().iter().all(|it| it.holds_up));

    world.policy = policy("0");
    world.class.content = FIRST;
    world.class.fails_for = 0..0;
    world.run(LONG);
    assert_eq!(rollouts(&world), [1, 1]);
}

#[test]
fn a_revert_passes_the_limit_for_the_cluster_that_was_harmed_and_for_no_other() {
    let new_module = Content { module: 2, ..FIRST };
    for change in [SECOND, new_module] {
        let mut world = two_waves();
        world.class.content = change;
        world.run_until(World::is_done);
        world.edit(1).fail_a_machine();
        world.run(2);
        world.policy = policy("0");
        world.class.content = FIRST;
        world.run(LONG);
        assert_eq!(rollouts(&world), [1, 2]);
    }
}

#[test]
fn a_change_that_is_not_the_whole_revert_waits_even_for_a_harmed_cluster() {
    let mut world = two_waves();
    world.class.content = SECOND;
    world.run_until(World::is_done);
    world.edit(1).fail_a_machine();
    world.policy = policy("0");
    world.class.content = Content { module: 2, ..FIRST };
    world.run(LONG);
    assert_eq!(rollouts(&world), [1, 1]);
}

#[test]
fn a_booting_machine_opens_no_emergency_lane_and_excuses_nobody() {
    let mut world = two_waves();
    world.class.content = SECOND;
    world.run_until(World::is_done);
    world.edit(0).scale(6);
    world.tick();
    world.policy = policy("0");
    world.class.content = FIRST;
    world.run(2);
    assert_eq!(rollouts(&world), [1, 1]);

    world.policy = policy("1");
    world.run_until(|world| rollouts(world) != [1, 1]);
    assert_eq!(rollouts(&world), [2, 1]);
}

#[test]
fn a_canary_that_loses_its_record_still_soaks_and_keeps_its_place() {
    for waves in [[Some(1), Some(2)], [None, None]] {
        let mut world = World::new(1, &waves, "1");
        run_until_canary_soaks(&mut world);
        world.edit(0).record = None;
        world.run(SOAK_MINUTES - 2);
        assert_stands(&world, 0, State::Rolling, "soaking");
        assert_stands(&world, 1, State::Waiting, "waits for");
        world.run_until(World::is_done);
    }
}

#[test]
fn a_record_from_before_the_change_that_is_put_back_opens_no_wave() {
    let mut world = two_waves();
    let exported = world.clusters()[0].record.clone();
    run_until_canary_soaks(&mut world);
    world.edit(0).record = exported;
    world.run(SOAK_MINUTES - 2);
    assert_stands(&world, 1, State::Waiting, "wave 1");
}

#[test]
fn a_harmed_canary_is_not_excused_when_every_record_is_lost() {
    let mut world = World::new(1, &[Some(1), Some(1), Some(2)], "1");
    run_until_canary_soaks(&mut world);
    world.edit(0).has_outage = true;
    world.run(LONG);
    (0..3).for_each(|at| world.edit(at).record = None);
    world.run(LONG);
    assert_eq!(rollouts(&world), [1, 0, 0]);
}

#[test]
fn a_broken_canary_without_a_record_can_still_be_reverted() {
    let mut world = two_waves();
    world.class.content.image = -1;
    world.run(10);
    world.edit(0).record = None;
    world.run(2);
    world.class.content = FIRST;
    world.run_until(World::is_done);
    assert_eq!(rollouts(&world), [2, 0]);
}

#[test]
fn scaling_does_not_restart_the_soak() {
    let mut world = two_waves();
    run_until_canary_soaks(&mut world);
    for replicas in [3, 2, 3, 1, 2].into_iter().take(SOAK_MINUTES) {
        world.edit(0).scale(replicas);
        world.tick();
    }
    assert_eq!(run_until_canary_is_done(&mut world), 0);
}

#[test]
fn scaling_does_not_restart_the_stall_clock() {
    let mut world = two_waves();
    world.edit(0).scale(6);
    world.run(LONG);
    world.class.content.image = -1;
    world.run_until(|world| {
        world.standings()[0]
            .detail
            .contains("machines are outdated")
    });
    for minute in 0..STALL_MINUTES {
        if minute % 4 == 2 {
            world.edit(0).scale(5 - minute / 4);
        }
        world.tick();
    }
    assert_stands(&world, 0, State::Stuck, "no progress");
}

#[test]
fn a_machine_that_fails_restarts_the_soak() {
    let mut world = two_waves();
    run_until_canary_soaks(&mut world);
    world.run(SOAK_MINUTES - 2);
    world.edit(0).fail_a_machine();
    world.tick();
    world.edit(0).remove_failed_machines();
    assert!(run_until_canary_is_done(&mut world) > SOAK_MINUTES);
}

#[test]
fn a_machine_that_fails_again_and_again_ends_as_stuck() {
    let mut world = two_waves();
    run_until_canary_soaks(&mut world);
    for _ in 0..STALL_MINUTES {
        world.edit(0).fail_a_machine();
        world.tick();
        world.edit(0).remove_failed_machines();
        world.run(3);
    }
    assert_stands(&world, 0, State::Stuck, "no progress");
    assert_eq!(rollouts(&world), [1, 0]);
}

#[test]
fn a_canary_that_falls_ill_after_its_soak_stops_the_rest() {
    let mut world = World::new(1, &[Some(1), Some(1), Some(1), Some(2)], "1");
    world.class.content = SECOND;
    world.run_until(|world| rollouts(world) == [1, 1, 0, 0]);
    world.edit(0).has_outage = true;
    world.run(LONG);
    assert_eq!(rollouts(&world), [1, 1, 0, 0]);
    assert_stands(&world, 0, State::Stuck, "RemoteConnectionProbe is False");
}

#[test]
fn only_a_pause_or_lasting_trouble_from_before_the_change_excuses() {
    let pause: fn(&mut World) = |world| world.edit(0).set_paused(true);
    let outage: fn(&mut World) = |world| world.edit(0).has_outage = true;
    for (trouble, is_before) in [
        (pause, true),
        (pause, false),
        (outage, true),
        (outage, false),
    ] {
        let mut world = World::new(1, &[Some(1), Some(1), Some(2)], "0");
        if is_before {
            trouble(&mut world);
        }
        world.run(2);
        world.class.content = SECOND;
        world.run(2);
        trouble(&mut world);
        world.run(2);
        world.policy = policy("1");
        world.run(LONG);
        assert_eq!(rollouts(&world), [0, 1, usize::from(is_before)]);
        assert_eq!(world.standings()[0].holds_up, !is_before);
    }
}

#[test]
fn trouble_that_began_just_before_the_change_holds_the_wave_until_it_has_lasted() {
    let mut world = World::new(1, &[Some(1), Some(1), Some(2)], "1");
    world.edit(0).has_outage = true;
    world.tick();
    world.class.content = SECOND;
    world.run(STALL_MINUTES - 2);
    assert_stands(&world, 1, State::Done, "");
    assert_stands(&world, 2, State::Waiting, "wave 1");
    world.run_until(|world| rollouts(world) == [0, 1, 1]);
}

#[test]
fn a_wave_in_which_all_are_excused_holds_and_says_how_to_go_on() {
    let mut world = two_waves();
    world.edit(0).set_paused(true);
    world.tick();
    world.class.content = SECOND;
    world.run(LONG);
    assert_eq!(rollouts(&world), [0, 0]);
    assert_stands(
        &world,
        1,
        State::Stuck,
        "move a healthy Cluster into that wave",
    );

    world.edit(1).wave = Some(1);
    world.run_until(|world| rollouts(world) == [0, 1]);
}

#[test]
fn a_cluster_whose_record_is_refused_keeps_no_place_from_its_own_wave() {
    let mut world = World::new(1, &[Some(1), Some(1), Some(2)], "1");
    world.refusing.insert(0);
    world.class.content = SECOND;
    world.run(LONG);
    assert_eq!(rollouts(&world), [0, 1, 0]);
}

#[test]
fn a_short_outage_while_a_fleet_queues_for_a_revert_releases_nobody() {
    let mut world = two_waves();
    world.class.content = SECOND;
    world.run_until(World::is_done);
    world.policy = policy("0");
    world.class.content = FIRST;
    world.run(2);
    for has_outage in [true, false] {
        (0..2).for_each(|at| world.edit(at).has_outage = has_outage);
        world.run(STALL_MINUTES - 2);
    }
    assert_eq!(rollouts(&world), [1, 1]);

    world.edit(1).fail_a_machine();
    world.run(LONG);
    assert_eq!(rollouts(&world), [1, 2]);
}

#[test]
fn a_harmed_cluster_still_counts_against_the_limit_after_a_further_edit() {
    let mut world = World::new(1, &[None; 3], "1");
    world.class.content = SECOND;
    world.run_until(|world| rollouts(world) == [1, 1, 0]);
    world.edit(0).has_outage = true;
    world.run(LONG);
    world.class.content.image = 3;
    world.run(LONG);
    assert_eq!(rollouts(&world), [1, 1, 0]);
}

#[test]
fn a_cluster_that_lost_its_record_in_mid_rollout_takes_no_further_edit_before_its_wave() {
    let mut world = World::new(1, &[Some(1), Some(2)], "2");
    world.class.content = SECOND;
    world.run_until(|world| rollouts(world) == [1, 1]);
    world.edit(1).record = None;
    world.class.content.image = 3;
    world.class.fails_for = 0..1;
    world.run(LONG);
    assert_eq!(rollouts(&world), [1, 1]);
}

#[test]
fn a_new_module_that_fails_on_the_canary_is_reported_as_stuck() {
    let mut world = two_waves();
    world.class.content.module = 2;
    world.class.fails_for = 0..1;
    world.run(5);
    assert_stands(&world, 0, State::Stuck, "a patch failed");
}

#[test]
fn a_failure_in_a_long_upgrade_is_stuck_only_once_it_has_lasted() {
    let mut world = two_waves();
    let began = world.now;
    run_until_canary_soaks(&mut world);
    world.class.fails_for = 0..1;
    world.edit(0).fail_in_upgrade_that_began(began);
    assert_stands(&world, 0, State::Waiting, "a patch failed");
    world.run(1);
    assert_stands(&world, 0, State::Waiting, "a patch failed");
    world.run(1);
    assert_stands(&world, 0, State::Stuck, "a patch failed");
}
