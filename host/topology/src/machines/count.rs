//! A number of machines that may be known only within bounds.

use std::{fmt, iter::Sum};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Count {
    pub least: u64,
    pub most: u64,
}

impl Count {
    pub fn exactly(number: u64) -> Self {
        Self {
            least: number,
            most: number,
        }
    }

    /// The same upper bound, for machines that may also turn out to be none.
    pub(super) fn or_zero(self) -> Self {
        Self { least: 0, ..self }
    }

    /// Combines the two lower bounds with each other, and likewise the two upper bounds.
    pub fn with(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self {
            least: combine(self.least, other.least),
            most: combine(self.most, other.most),
        }
    }

    /// The widest bounds that subtracting `other` can give.
    pub(super) fn minus(self, other: Self) -> Self {
        Self {
            least: self.least.saturating_sub(other.most),
            most: self.most.saturating_sub(other.least),
        }
    }
}

impl Sum for Count {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), |sum, count| {
            sum.with(count, u64::saturating_add)
        })
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = if self.most == 1 {
            "machine"
        } else {
            "machines"
        };
        match self.least {
            least if least == self.most => write!(f, "{least} {noun}"),
            0 => write!(f, "up to {} {noun}", self.most),
            least => write!(f, "{least} to {} {noun}", self.most),
        }
    }
}
