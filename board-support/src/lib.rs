//! Jetson boards: what each has, which one a program is running on, and what its sensors read.
//!
//! Whatever reads the system takes a root folder, which is `/` on a board.

mod board;
mod files;
mod identity;
mod platform;
pub mod telemetry;
#[doc(hidden)]
pub mod v4l2;

pub use board::{Board, BoardError};
pub use identity::{Identity, system_root};
