//! Finds a module's bytes in a directory, a ConfigMap or an OCI registry.
