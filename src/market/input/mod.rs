//! What the cells of each kind of table mean.

pub mod columns;
mod post_fields;
mod post_owner;
pub(super) mod post_time;
pub(super) mod posts;
pub(super) mod prices;
