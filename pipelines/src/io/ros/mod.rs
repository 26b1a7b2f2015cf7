//! ROS 2, through the user's own `librcl`. Messages cross it serialised, so no header of theirs is needed.

mod attendant;
mod calibration;
mod image;
mod node;
mod overrides;
mod parameters;
mod sink;
mod source;
mod sys;
mod topic;
mod value;

pub(crate) use attendant::{Attendant, Diagnosis};
pub(crate) use node::Node;
pub(crate) use parameters::{Described, Parameters};
pub(super) use sink::open as open_sink;
pub(super) use source::open as open_source;
