//! `libplaneflow`. The header is generated from this crate, so its comments are for C programmers.

// The header's opening comment gives the contract that all functions share.
#![allow(clippy::missing_safety_doc, non_camel_case_types)]

mod boundary;
mod pipeline;
mod result;
mod status;

pub use pipeline::*;
pub use result::*;
pub use status::*;
