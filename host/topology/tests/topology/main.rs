//! The engine on a small class of our own. Real modules, files and API servers are tested through the CLI.

mod admission;
mod base;
mod budget;
mod control_planes;
mod current;
mod external;
mod fixture;
mod inline;
mod metadata;
mod origins;
mod pitfalls;
mod plan;
mod properties;
mod providers;
mod releases;
mod rollouts;
mod sizes;
mod stock;
mod template_name;
mod upgrade;
mod variables;
mod warnings;
