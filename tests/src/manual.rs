//! The pages of the manual that have Rust in them, so that `cargo test` compiles it.

#[doc = include_str!("../../docs/library.md")]
mod library {}

#[doc = include_str!("../../docs/own-stages.md")]
mod own_stages {}

#[doc = include_str!("../../docs/simulation.md")]
mod simulation {}
