//! Go templates with Sprig's repeatable functions.
