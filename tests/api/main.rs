//! What a user's program sees, on the CPU. The conformance suite crosses the engines.

mod adaptive;
mod builder;
mod calibration;
mod color;
mod convert;
mod file_errors;
mod formula;
mod geometry;
mod golden;
mod graph;
mod layouts;
mod manual;
mod memory;
mod mutation;
mod occupancy;
mod outputs;
mod pictures;
mod planner;
mod raw;
mod sequences;
mod stereo;
mod support;
mod surfaces;
mod timing_cache;
mod tracking;
mod wiring;
