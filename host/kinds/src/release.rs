//! The releases of Cluster API whose behaviour can be chosen.

use std::fmt;
use std::str::FromStr;

/// A minor release of Cluster API, written `1.13` or `1.14`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Release {
    V1_13,
    V1_14,
}

impl FromStr for Release {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "1.13" => Ok(Self::V1_13),
            "1.14" => Ok(Self::V1_14),
            _ => Err(format!(
                "Cluster API {text:?} is not supported; use 1.13 or 1.14"
            )),
        }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::V1_13 => "1.13",
            Self::V1_14 => "1.14",
        })
    }
}
