//! Reads manifests as they are committed, into objects that remember the file and line where they were written.
//!
//! ```text
//!         ┌─ files ───────────┬─ variables ─┐
//! Side ───┼─ kustomize builds ┘             ├─ objects ─ gaps ─ admission ─ Input
//!         └─ Flux ─ builds ─ postBuild ─────┘
//! ```
//!
//! - A [`Side`] says what to read: files, folders and any [`FluxEntry`], in the working files or in a [`Checkout`] of a
//!   git revision, with any [`Variables`] for clusterctl templates.
//! - [`read`] turns it into a [`Reading`], which is an [`Input`] and the [`Problem`]s that were found on the way.
//! - An [`Input`] holds the objects, and its [`Sources`] give the [`Place`] of any field. It also says what could not
//!   be read, such as an encrypted value or another repository, so that a plan never takes that for unchanged.
//!
//! The crate runs `kustomize` and `git`, and prints nothing. It works on the threads of the caller's rayon pool.

mod admission;
mod contents;
mod file;
mod flux;
mod folder;
mod gaps;
mod git;
mod identity;
mod input;
mod kustomize;
mod lines;
mod loader;
mod origin;
mod passed_over;
mod scratch;
mod side;
mod sources;
mod substitution;
mod tree;
mod unpacking;
mod variables;

pub use self::{
    file::{File, Place, Problem},
    flux::changed_substitutions,
    folder::{files_at, is_manifest},
    git::Checkout,
    input::Input,
    lines::Lines,
    loader::{Reading, read},
    passed_over::passed_over,
    side::{FluxEntry, Rules, Side},
    sources::Sources,
    tree::Tree,
    variables::{Unfilled, Variables},
};
