//! The shape of Cluster API's own kinds, and conversion from v1beta1.
