//! What it costs to give out a class's places, and to take one change through a simulated fleet.

#![expect(clippy::print_stdout, reason = "a benchmark reports")]

#[path = "../tests/rollout/world.rs"]
mod world;

use std::{hint::black_box, time::Instant};

use capi_fleet::rollout::schedule;

fn main() {
    println!(
        "| Clusters | One scheduling, ms | A whole simulated rollout at 5%, s |\n|--:|--:|--:|"
    );
    for size in [1_000, 10_000, 100_000] {
        let (mut world, started) = (world::World::new(1, size, "5%"), Instant::now());
        world.spec = 2;
        (0..5).for_each(|_| world.tick());
        let members: Vec<_> = world
            .clusters
            .iter()
            .map(|cluster| cluster.member.clone())
            .collect();
        while !world.is_done() {
            world.tick();
        }
        let (whole, started) = (started.elapsed(), Instant::now());
        (0..100).for_each(|_| {
            drop(black_box(schedule(
                &Ok(world.policy),
                "2",
                black_box(&members),
            )))
        });
        println!(
            "| {size} | {:.3} | {:.2} |",
            started.elapsed().as_secs_f64() * 10.0,
            whole.as_secs_f64()
        );
    }
}
