//! All-pairs work on the GPU or in SIMD, without ever holding the whole matrix.
//!
//! A [`Comparison`] defines the score of each pair of rows, in f64. An [`Engine`] loads it and
//! gives [`Pairs`], whose methods stream tiles of approximate scores through a consumer. Selection
//! uses those only to find candidates, so its results are the same on every device.
//!
//! ```
//! use cotempo::engine::{Comparison, Engine, Selection};
//!
//! let values = ndarray::array![[1.0, 2.0, 3.0], [3.0, 2.0, 0.0], [2.0, 4.0, 7.0]];
//! let pairs = Engine::cpu().load(Comparison::correlation(values)?)?;
//! let selected = pairs.select(&Selection::nearest(1), &())?;
//! assert_eq!(selected.nearest[0][0].column, 2);
//! # Ok::<(), cotempo::Error>(())
//! ```

pub(crate) mod bench;
pub(crate) mod check;
mod comparison;
mod correlation;
mod cpu;
mod device;
mod distance;
mod dtw;
mod gpu;
mod kernels;
mod noise;
mod overlap;
mod pairs;
mod sampling;
mod select;
mod soft_threshold;
mod weights;

pub use comparison::Comparison;
pub(crate) use comparison::has_variance;
pub use correlation::Correlation;
pub(crate) use correlation::MIN_SAMPLE_COUNT;
pub use device::{Device, DevicePrefetch, Engine};
pub use distance::{Distance, Norm, PairFunction};
pub use dtw::{Dtw, StepPattern};
pub(crate) use gpu::is_catching_panic;
pub use gpu::{Adapter, explain_missing_gpu, list_adapters};
pub use kernels::Neighbour;
pub(crate) use kernels::{DeviceVectors, ResidentOperator};
pub use noise::Noise;
pub use pairs::Pairs;
pub use select::{Selected, Selection};
pub use soft_threshold::{CANDIDATE_POWERS, Sign, SoftThreshold};
pub use weights::Weights;

#[cfg(test)]
pub(crate) mod tests;
