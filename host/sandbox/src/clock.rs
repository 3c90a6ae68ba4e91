//! The two ways to count the time of a call.

use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// For a server, whose callers will not wait longer because it is busy.
    Wall,
    /// Only the time for which the call had a processor.
    Cpu,
}

/// A call runs on one thread from start to end, and its stopwatch must be read there.
pub(crate) struct Stopwatch {
    started: Instant,
    /// `None` on the wall clock.
    cpu_at_start: Option<Duration>,
}

impl Stopwatch {
    pub(crate) fn start(clock: Clock) -> Self {
        let started = Instant::now();
        let cpu_at_start = match clock {
            Clock::Wall => None,
            Clock::Cpu => Some(cpu_time_of_thread()),
        };
        Self {
            started,
            cpu_at_start,
        }
    }

    pub(crate) fn has_passed(&self, allowed: Duration) -> bool {
        // CPU time is never ahead of wall time, and reading it takes a system call.
        if self.started.elapsed() < allowed {
            return false;
        }
        match self.cpu_at_start {
            Some(at_start) => cpu_time_of_thread().saturating_sub(at_start) >= allowed,
            None => true,
        }
    }
}

fn cpu_time_of_thread() -> Duration {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    Duration::try_from(time).expect("a thread's CPU time is not negative")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_without_a_processor_counts_only_on_the_wall_clock() {
        let allowed = Duration::from_millis(100);
        let wall = Stopwatch::start(Clock::Wall);
        let cpu = Stopwatch::start(Clock::Cpu);
        std::thread::sleep(allowed);
        assert!(wall.has_passed(allowed));
        assert!(!cpu.has_passed(allowed));

        let before = cpu_time_of_thread();
        while cpu_time_of_thread() < before + allowed {}
        assert!(cpu.has_passed(allowed));
    }
}
