//! What stock Cluster API is about to write, as its call to a class's last patch shows it.
//!
//! `host rollouts` computes no topology. Stock has run every other patch by the time of that call, so the templates in
//! it are what stock will apply unless the answer changes them.
//!
//! | File | Job |
//! |---|---|
//! | `call` | Sorts a request's templates into slots |
//! | `references` | Reads the objects that are in those slots now |
//! | `writes` | Works out what stock would write, as a [`Plan`](crate::Plan) |
//! | `on_delete` | Notices a deployment that leaves `OnDelete`, which no template shows |
//! | `replay` | Makes the patch after which stock finds nothing to write |

mod call;
mod on_delete;
mod references;
mod replay;
mod writes;

pub use call::{SentGroup, StockCall};
pub use writes::UnseenWrite;

use crate::{Key, ReadError, Slot};

/// Why a call is failed. Stock then writes nothing, and tries again.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CannotHold {
    #[error("the request is not one of Cluster API's: {0}")]
    Malformed(String),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("Cluster API has not yet seen the latest state of {0}, and will try again")]
    StockIsBehind(Box<Key>),
    #[error(
        "a patch copies the Cluster's annotations into the {0}, so each step of a staged rollout would start \
         another; leave out the annotations under capi-wasm/"
    )]
    CopiesRecord(Slot),
    #[error("the {0} cannot be updated: {1}")]
    Refused(Slot, ReadError),
    #[error(
        "the change to the {0} {waits}: {1}. Nothing is written to this Cluster until its turn comes, the change is \
         undone, or it gets the annotation capi-wasm/roll-now",
        waits = Self::WAITS_BY_FAILING
    )]
    Unpatchable(Slot, String),
}

impl CannotHold {
    /// By these words, a failure is known to be only a way of waiting.
    pub const WAITS_BY_FAILING: &str = "must wait its turn, and no patch can hold it back";
}
