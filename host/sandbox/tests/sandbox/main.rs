//! The sandbox, with real modules.
