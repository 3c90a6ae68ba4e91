//! What it costs to give out a class's places, and to take one change through a simulated fleet.

#![expect(clippy::print_stdout, reason = "a benchmark reports")]
#![expect(dead_code, reason = "the tests use the rest of the simulation")]

#[path = "../tests/rollout/cluster.rs"]
mod cluster;
#[path = "../tests/rollout/world.rs"]
mod world;

use std::{hint::black_box, time::Instant};

use capi_rollout::{Gates, schedule};

use crate::{cluster::Cluster, world::World};

const REPEATS: u32 = 100;

fn main() {
    println!("| Clusters | One scheduling, ms | A whole simulated rollout at 5%, s |");
    println!("|--:|--:|--:|");
    for size in [1_000, 10_000, 100_000] {
        let mut world = World::of_size(1, size, "5%");
        let started = Instant::now();
        world.class.content.image = 2;
        world.run(5);
        let members: Vec<_> = world.clusters().iter().map(Cluster::member).collect();
        world.run_until(World::is_done);
        let whole = started.elapsed();

        let started = Instant::now();
        for _ in 0..REPEATS {
            let gates = Gates::new(&world.policy, &world.class.revision(), &members, world.now);
            black_box(schedule(&world.policy, &gates, &members, |_| false));
        }
        let one = started.elapsed() / REPEATS;
        println!(
            "| {size} | {:.3} | {:.2} |",
            one.as_secs_f64() * 1000.0,
            whole.as_secs_f64()
        );
    }
}
