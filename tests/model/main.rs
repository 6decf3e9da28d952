//! The model on an adapter. Without one these tests fail, and say how to get one.

mod adapters;
mod attention;
mod fused;
mod honesty;
mod later_data;
mod parity;
mod resident;
mod scheduler;
mod shaders;
mod support;
