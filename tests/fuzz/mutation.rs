//! Makes the damaged inputs, and watches over each run.

use std::{env, panic, sync::mpsc, thread, time::Duration};

use fastrand::Rng;

/// Far above any honest run, on the busiest machine.
const HANG: Duration = Duration::from_secs(60);
const EXTREMES: [&str; 16] = [
    "0",
    "-1",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551616",
    "1e999",
    "999999999",
    "\0",
    "\\",
    "é",
    "😀",
    "\u{feff}",
    "\u{2028}",
    "\n",
    "\t",
    "\r",
];

/// `accepts` says whether it took the input, as a run in which nearly all are refused at once shows nothing.
pub(crate) fn fuzz(seeds: &[&str], accepts: impl Fn(&str) -> bool) {
    let setting =
        |name, default| env::var(name).map_or(default, |text| text.parse().expect("a number"));
    let (cases, mut rng) = (
        setting("FUZZ_CASES", 4000),
        Rng::with_seed(setting("FUZZ_SEED", 1)),
    );
    let (running, inputs) = mpsc::channel::<String>();
    thread::spawn(move || watch(&inputs));
    let mut accepted = 0;
    for _ in 0..cases {
        let input = (0..rng.usize(1..4)).fold(rng.choice(seeds).unwrap().to_string(), |text, _| {
            mutate(&mut rng, &text, seeds)
        });
        running.send(input.clone()).unwrap();
        let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| accepts(&input)));
        accepted += u64::from(outcome.unwrap_or_else(|_| panic!("failed on {input:?}")));
    }
    assert!(
        accepted > cases / 50,
        "only {accepted} of {cases} inputs were accepted"
    );
}

fn watch(inputs: &mpsc::Receiver<String>) {
    let mut last = String::new();
    loop {
        match inputs.recv_timeout(HANG) {
            Ok(input) => last = input,
            Err(mpsc::RecvTimeoutError::Disconnected) => return,
            Err(mpsc::RecvTimeoutError::Timeout) => {
                // A test's output is held back until it ends, which this one never does.
                let _ = std::io::Write::write_all(
                    &mut std::io::stderr(),
                    format!("hung on {last:?}\n").as_bytes(),
                );
                std::process::exit(1)
            }
        }
    }
}

fn mutate(rng: &mut Rng, text: &str, seeds: &[&str]) -> String {
    let (before, piece, after) = split(rng, text);
    let middle = match rng.u8(..12) {
        0..3 => String::new(),
        3..6 => rng.choice(EXTREMES).unwrap().to_owned(),
        6..10 => {
            let donor = rng.choice(seeds).unwrap();
            split(rng, donor).1.to_owned()
        }
        10 => piece.repeat(2),
        // Deep nesting and long chains.
        _ => piece.repeat(rng.usize(..5000)),
    };
    [before, &middle, after].concat()
}

fn split<'a>(rng: &mut Rng, text: &'a str) -> (&'a str, &'a str, &'a str) {
    let (before, rest) = text.split_at(text.floor_char_boundary(rng.usize(..=text.len())));
    let longest = if rng.bool() { 3 } else { 20 };
    let (piece, after) = rest.split_at(rest.floor_char_boundary(rng.usize(..longest)));
    (before, piece, after)
}
