//! The GPU engine: WGSL on wgpu. No other module uses wgpu.
//!
//! From the bottom up, each layer imports only earlier ones:
//!
//! | Modules | Job |
//! |---|---|
//! | `limits`, `kernel`, `capabilities`, `fault` | What a device allows, runs and reports |
//! | `pool`, `pacer`, `queue`, `device`, `transfer` | Buffers, submissions and copies |
//! | `series`, `block`, `dtw`, `pairwise`, `grid` | Tiles of scores |
//! | `scores`, `select`, `adjacency`, `overlap`, `vectors` | The consumers of tiles |
//! | `probe`, `profile`, `backend`, `adapter` | Choosing a tile and a device |

mod adapter;
mod adjacency;
mod backend;
mod block;
mod capabilities;
mod device;
mod dtw;
mod fault;
mod grid;
mod kernel;
mod limits;
mod overlap;
mod pacer;
mod pairwise;
mod pool;
mod probe;
mod profile;
mod queue;
mod scores;
mod select;
mod series;
#[cfg(test)]
mod tests;
mod transfer;
mod vectors;

pub use adapter::{Adapter, explain_missing_gpu, list_adapters};
pub(super) use adapter::{find_best_gpu, select_adapter};
pub(crate) use fault::is_catching_panic;
pub(super) use limits::Budget;
