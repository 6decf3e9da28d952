//! Sentence models: their vectors, their files, the hub, and runs that use them.

#[path = "../model/adapters.rs"]
mod adapters;
mod copy;
mod faults;
mod fixtures;
mod hub;
mod parity;
mod runs;
mod user;
