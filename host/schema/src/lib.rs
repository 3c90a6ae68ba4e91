//! Structural schemas: defaults, validation and CEL rules.
