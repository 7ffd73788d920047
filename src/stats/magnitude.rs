//! The range of values in which sums of squares and of fourth powers neither overflow nor underflow.

use std::ops::RangeInclusive;

use ndarray::ArrayView2;

use crate::Result;
use crate::error::ensure;

const SAFE_RANGE: RangeInclusive<f64> = 1e-60..=1e60;

/// Fails if the largest absolute value is outside the safe range, and not 0. NaN is ignored.
pub fn check_magnitude(values: ArrayView2<f64>) -> Result<()> {
    let max = values.fold(0.0, |max: f64, value| max.max(value.abs()));
    ensure!(
        max == 0.0 || SAFE_RANGE.contains(&max),
        "the largest absolute value is {max:.1e}, and variances overflow or underflow unless it is \
         from {:e} to {:e}; rescale the table",
        SAFE_RANGE.start(),
        SAFE_RANGE.end()
    );
    Ok(())
}
