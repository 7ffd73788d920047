//! Centre and spread of values among which NaN means missing.

/// The values that are not missing.
pub fn observed<'a>(values: impl IntoIterator<Item = &'a f64>) -> impl Iterator<Item = f64> {
    values.into_iter().copied().filter(|value| !value.is_nan())
}

/// Whether any is missing. Without an early exit, this vectorises.
pub(crate) fn has_gaps(values: &[f64]) -> bool {
    values.iter().fold(false, |found, value| found | value.is_nan())
}

/// The mean of what is not missing; NaN if all is.
pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let present = values.into_iter().filter(|value| !value.is_nan());
    let (sum, n) = present.fold((0.0, 0.0), |(sum, n), value| (sum + value, n + 1.0));
    sum / n
}

/// The mean and the sample standard deviation, which is NaN for fewer than two values.
pub fn mean_and_sd(values: &[f64]) -> (f64, f64) {
    let mean = mean(values.iter().copied());
    let add = |(sum, n): (f64, f64), value: f64| (sum + (value - mean).powi(2), n + 1.0);
    let (squares, n) = observed(values).fold((0.0, 0.0), add);
    // Squares can overflow or vanish where the values do not.
    let length = || observed(values).fold(0.0, |length, value| libm::hypot(length, value - mean));
    let sd = if squares.is_normal() {
        (squares / (n - 1.0)).sqrt()
    } else {
        length() / (n - 1.0).sqrt()
    };
    (mean, if n < 2.0 { f64::NAN } else { sd })
}

/// The mean and SD of values that differ by more than rounding.
pub fn scale_of(values: &[f64]) -> Option<(f64, f64)> {
    Some(mean_and_sd(values)).filter(|(mean, sd)| *sd > 1e-12 * mean.abs() && sd.is_normal())
}

/// Z-scores in place and returns the mean and SD; leaves values that differ only by rounding.
pub fn standardise(values: &mut [f64]) -> Option<(f64, f64)> {
    let (mean, sd) = scale_of(values)?;
    values.iter_mut().for_each(|value| *value = (*value - mean) / sd);
    Some((mean, sd))
}

/// Pearson's correlation of `values` with the complete series `other`, where `values` is observed.
pub fn correlation(values: &[f64], other: &[f64]) -> f64 {
    let pairs = || values.iter().zip(other).filter(|(value, _)| !value.is_nan());
    let (mean_x, mean_y) = (mean(observed(values)), mean(pairs().map(|(_, &y)| y)));
    let [xx, xy, yy] = pairs().fold([0.0; 3], |[xx, xy, yy], (x, y)| {
        let (x, y) = (x - mean_x, y - mean_y);
        [xx + x * x, xy + x * y, yy + y * y]
    });
    (xy / (xx * yy).sqrt()).clamp(-1.0, 1.0)
}

/// The median of what is not missing; NaN if all is.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().filter(|value| !value.is_nan()).collect();
    let n = values.len();
    if n == 0 {
        return f64::NAN;
    }
    let (below, &mut middle, _) = values.select_nth_unstable_by(n / 2, f64::total_cmp);
    if n % 2 == 1 {
        middle
    } else {
        below.iter().copied().fold(f64::MIN, f64::max).midpoint(middle)
    }
}

/// Reads `sorted` at a fractional index, by linear interpolation.
pub fn interpolate(sorted: &[f64], index: f64) -> f64 {
    let below = (index as usize).min(sorted.len() - 1);
    let above = (below + 1).min(sorted.len() - 1);
    sorted[below] + (index - below as f64) * (sorted[above] - sorted[below])
}

/// The value that this share of `sorted` lies below (R's type 7).
pub fn quantile(sorted: &[f64], share: f64) -> f64 {
    interpolate(sorted, share * (sorted.len() - 1) as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_values_are_skipped() {
        let values = [4.0, f64::NAN, 1.0, 7.0];
        assert_eq!(mean_and_sd(&values), (4.0, 3.0));
        assert_eq!([median(values), median([4.0, 1.0, 9.0, 2.0])], [4.0, 3.0]);
        assert_eq!(correlation(&values, &[2.0, 9.0, 1.0, 0.0]), -0.5);
        assert!(median([f64::NAN]).is_nan() && mean_and_sd(&[1.0]).1.is_nan());
    }

    #[test]
    fn rounding_is_not_variation() {
        assert_eq!(standardise(&mut [0.1; 7]), None);
        assert_eq!(standardise(&mut [0.0; 7]), None);
        for size in [1e-200, 1e-20, 1e300] {
            let (_, sd) = standardise(&mut [size, 2.0 * size, 3.0 * size]).unwrap();
            assert!((sd / size - 1.0).abs() < 1e-12);
        }
    }
}
