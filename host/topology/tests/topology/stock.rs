//! Corners in which stock Cluster API was seen to behave in a way that its documentation does not tell.
