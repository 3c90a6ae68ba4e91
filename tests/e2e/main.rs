//! The product against real Cluster API controllers, whose in-memory provider makes Machines come and go.
//!
//! `make e2e` runs the short tests on one release, and `make e2e-full` runs the ignored ones too, on every release.

#![expect(clippy::print_stdout, reason = "a run reports how many cases it tried")]

mod admission;
mod clusterctl;
mod conversion;
mod files;
mod forecasts;
mod generated;
mod go_teams;
mod handover;
mod image;
mod install;
mod kubeadm;
mod ledger;
mod lifecycle;
mod main_job;
mod management;
mod moving;
mod ready_made;
mod releases;
mod stages;
mod tenant;
mod verdict;
