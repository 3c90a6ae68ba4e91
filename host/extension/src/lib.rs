//! Runtime SDK server and client.
