//! Every bound on a template. They are counts, not times, so a verdict is the same on every machine.

const MIB: usize = 1 << 20;

/// Cluster API's own limit is 10,240 characters.
pub(crate) const SOURCE_BYTES: usize = MIB / 4;
/// How deeply blocks and parentheses may nest.
pub(crate) const SYNTAX_DEPTH: usize = 100;
/// How deeply a render may nest, counting `template` calls too. It is sized for a 2 MiB stack in a debug build.
pub(crate) const RENDER_DEPTH: usize = 400;
/// How deeply lists and maps may nest.
pub(crate) const VALUE_DEPTH: usize = 200;
/// The length of the output, and of any one string.
pub(crate) const TEXT_BYTES: usize = 4 * MIB;
/// The length of any one list.
pub(crate) const LIST_ITEMS: usize = 1_000_000;
/// All the values that one render makes, together.
pub(crate) const MEMORY_BYTES: usize = 128 * MIB;
/// A step is a command, a loop iteration, a value visited or `BYTES_PER_STEP` of text read.
pub(crate) const STEPS: usize = 5_000_000;
pub(crate) const BYTES_PER_STEP: usize = 16;
