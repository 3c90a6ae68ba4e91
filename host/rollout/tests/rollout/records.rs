//! The annotation that holds a record. tests/compatibility has the records of released versions.

use capi_rollout::Member;
use capi_topology::keys;
use serde_json::{Value, json};

use crate::world::World;

fn cluster_with(text: &str) -> Value {
    json!({
        "metadata": {"namespace": "fleet", "annotations": {keys::ROLLOUT: text}},
        "spec": {"topology": {"classRef": {"name": "class"}}},
    })
}

#[test]
fn every_record_of_a_rollout_reads_back_as_it_was_written() {
    let mut world = World::new(1, &[Some(1), Some(2), None], "1");
    world.class.content.image = 2;
    world.class.fails_for = 2..3;
    for minute in 0..30 {
        if minute == 8 {
            world.edit(0).record = None;
        }
        world.tick();
        for record in world.clusters().iter().filter_map(|it| it.record.as_ref()) {
            let read = Member::record_of(&cluster_with(&record.text()));
            assert_eq!(read.as_ref(), Some(record));
        }
    }
}

#[test]
fn a_record_that_is_damaged_newer_or_of_another_class_counts_as_lost() {
    let world = World::new(1, &[None], "1");
    let text = world.clusters()[0].record.as_ref().unwrap().text();
    assert!(Member::record_of(&cluster_with(&text)).is_some());
    for unusable in [
        String::new(),
        "{}".to_owned(),
        text[..text.len() / 2].to_owned(),
        text.replace("\"version\":3", "\"version\":4"),
        text.replace("fleet/class", "fleet/other"),
    ] {
        assert_eq!(Member::record_of(&cluster_with(&unusable)), None);
    }
}
