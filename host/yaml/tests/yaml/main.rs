//! Expected values are those of sigs.k8s.io/yaml 1.6 and of kubectl's file reader.

mod files;
mod limits;
mod locations;
mod values;
mod writing;
