//! Statistics that several methods share.

mod ami;
pub mod association;
pub(crate) mod basis;
pub(crate) mod elementary;
pub mod fdr;
pub(crate) mod inclusion;
pub(crate) mod kendall;
pub mod local_fdr;
pub mod loess;
pub(crate) mod magnitude;
pub(crate) mod rank_sum;
pub(crate) mod summary;

pub use ami::adjusted_mutual_information;
