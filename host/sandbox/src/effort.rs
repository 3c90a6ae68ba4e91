//! The choice between compiling quickly and running quickly.

use serde::{Deserialize, Serialize};

/// How hard the compiler tries. Answers and fuel are the same either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effort {
    /// For a module that is called a few times and then edited.
    Quick,
    /// The code is optimised, and calls begin from a snapshot in which the module's runtime has already started.
    Full,
}
