//! The host's half of a snapshot.

/// The state of the host's side when an instance begins.
///
/// A snapshot holds a module's memory as it is once its runtime has started. This holds what that start used up on our
/// side, so that a call goes on exactly as if the runtime had started in it. Without a snapshot, the numbers are zero.
#[derive(Clone, Copy, Default)]
pub(crate) struct StartState {
    pub(crate) fuel: u64,
    pub(crate) random_state: u64,
    /// Only sleeping makes time pass for a module.
    pub(crate) slept_nanoseconds: u64,
    pub(crate) sleeps: u64,
    pub(crate) has_program_name: bool,
}

impl StartState {
    /// The state before anything has run.
    pub(crate) fn fresh(has_program_name: bool) -> Self {
        Self {
            has_program_name,
            ..Self::default()
        }
    }

    /// Starting a runtime always takes some fuel.
    pub(crate) fn has_snapshot(self) -> bool {
        self.fuel > 0
    }

    /// The state travels at the end of the compiled code, as five little-endian numbers.
    pub(crate) fn append_to(self, code: &mut Vec<u8>) {
        let numbers = [
            self.fuel,
            self.random_state,
            self.slept_nanoseconds,
            self.sleeps,
            u64::from(self.has_program_name),
        ];
        for number in numbers {
            code.extend(number.to_le_bytes());
        }
    }

    /// Undoes [`Self::append_to`], and returns the code and the state.
    pub(crate) fn split_off(mut bytes: &[u8]) -> Option<(&[u8], Self)> {
        let has_program_name = pop_number(&mut bytes)? != 0;
        let sleeps = pop_number(&mut bytes)?;
        let slept_nanoseconds = pop_number(&mut bytes)?;
        let random_state = pop_number(&mut bytes)?;
        let fuel = pop_number(&mut bytes)?;
        let state = Self {
            fuel,
            random_state,
            slept_nanoseconds,
            sleeps,
            has_program_name,
        };
        Some((bytes, state))
    }
}

fn pop_number(bytes: &mut &[u8]) -> Option<u64> {
    let (rest, last) = bytes.split_last_chunk()?;
    *bytes = rest;
    Some(u64::from_le_bytes(*last))
}
