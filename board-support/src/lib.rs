//! Jetson boards: what each has, and which one a program is running on.

mod identity;
mod profile;

pub use identity::Identity;
pub use profile::Profile;
