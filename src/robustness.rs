//! How well clusterings survive noise: D-CAF's sweep.
//!
//! A sweep is a [`Base`] of unperturbed partitions, one [`Record`] for each [`Trial`], and a
//! [`Summary`] folded from the records. Trials are independent, so they can run in any order, and
//! at different times.

mod plan;
mod record;
mod shard;
mod summary;
mod sweep;

pub use plan::{Model, Network, Plan, Trial};
pub use record::{Base, Fit, Record};
pub use shard::Shard;
pub use summary::{Score, Summary};
pub use sweep::Sweep;
pub(crate) use sweep::trial_bytes;
