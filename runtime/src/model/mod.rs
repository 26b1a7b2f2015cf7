//! What is known of a board's engines, for a simulation that knows none of them.

mod demand;
mod estimate;
mod neon;
mod network;
mod platform;

pub(crate) use demand::{Resource, least_wake_ns, modelled_ns};
pub(crate) use estimate::{estimate, shared_bytes};
pub(crate) use network::estimate_network;
pub use platform::Platform;
