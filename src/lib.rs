//! Co-expression analysis for time-series omics, on a GPU or in SIMD.
//!
//! Everything starts from a [`Table`] of features by samples. [`io::read_table`] reads one,
//! [`Table::new`] makes one from an array, and [`simulate`] draws one with a known answer. This
//! finds the rhythmic features of a table, and then the five most like each of them:
//!
//! ```
//! use cotempo::engine::{Comparison, Engine, Selection};
//! use cotempo::simulate::TimeCourse;
//! use cotempo::{preprocess, rhythm};
//!
//! let table = TimeCourse { features: 400, rhythmic: 0.5, ..TimeCourse::default() }.generate(0)?;
//! let prepared = preprocess::run(table, &preprocess::Options::default(), &())?;
//!
//! let fits = rhythm::fit(&prepared, &rhythm::Options::default(), &())?;
//! let rows: Vec<_> = fits.passing(rhythm::Test::Calibrated(0.01)).map(|(row, _)| row).collect();
//! let rhythmic = prepared.table.select_rows(&rows);
//!
//! let pairs = Engine::cpu().load(Comparison::correlation(rhythmic.values)?)?;
//! let nearest = pairs.select(&Selection::nearest(5), &())?.nearest;
//!
//! let planted = &rhythmic.annotations[0].cells;
//! assert_eq!(planted[0], planted[nearest[0][0].column as usize]);
//! # Ok::<(), cotempo::Error>(())
//! ```
//!
//! # Where to go
//!
//! | To | Use |
//! |---|---|
//! | Run a published analysis | [`pipeline`] |
//! | Read or write a table | [`io`] |
//! | Transform, impute, denoise, or remove batch effects | [`preprocess`] |
//! | Fit and test rhythms | [`rhythm`] |
//! | Compare all pairs of rows, on any device | [`engine`], with a [`distance::Metric`] |
//! | Cluster | [`cluster`], or [`graph::leiden`] for a network |
//! | Test clusters | [`robustness`] against noise, [`enrichment`] for gene sets |
//! | Find lagged associations | [`regulation`] |
//!
//! The package's `examples/` folder has whole programs.
//!
//! # What holds everywhere
//!
//! - Features are rows, a missing value is NaN, and rows and clusters are numbered from 0.
//! - Work runs on the current [rayon] pool. Results depend on the seed, never on the threads.
//! - Bad input gives [`Error::Invalid`], with a message for the user.
//! - Nothing is printed. Notes and warnings go to the [`log`] facade, and long jobs report to a
//!   [`Progress`], for which `&()` will do.

#[doc(hidden)]
pub mod cli;
pub mod cluster;
pub mod distance;
pub mod engine;
pub mod enrichment;
mod error;
pub mod graph;
pub mod io;
pub mod memory;
mod partition;
pub mod pipeline;
pub mod preprocess;
mod progress;
mod random;
pub mod regulation;
mod report;
pub mod rhythm;
pub mod robustness;
pub mod simulate;
pub mod stats;
pub mod table;
mod text;

pub use error::{DeviceError, Error, Result};
/// The version of `ndarray` whose arrays this crate takes and returns.
pub use ndarray;
pub use partition::Partition;
pub use progress::Progress;
pub use table::Table;
