//! What the commands print, and the styles that they share.

pub(crate) mod diff;
mod entry;
pub(crate) mod explain;
pub(crate) mod github;
pub(crate) mod markup;
pub(crate) mod module_page;
mod output;
mod reporter;
mod snippet;
pub(crate) mod status;
mod style;
pub(crate) mod tree;
mod words;

pub(crate) use self::{
    entry::Entry,
    output::{aside, json, json_with_list, reader_has_gone, styled, verbatim},
    reporter::{Reporter, report_error},
    style::{BOLD, DIM, GREEN, RED, YELLOW, paint, plain},
    words::{count, endpoint, name},
};
