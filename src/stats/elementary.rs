//! A logarithm and an exponential without branches or tables, so that loops over them vectorise.
//! Both are good to about 2e-7, for normal numbers.

/// For x = 2^e m with m near 1, log2 m = 2 atanh(t) / ln 2, where t = (m - 1) / (m + 1).
#[inline(always)]
pub(crate) fn log2(x: f32) -> f32 {
    let exponent = (x.to_bits() as i32 - std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let m = f32::from_bits((x.to_bits() as i32 - (exponent << 23)) as u32);
    let t = (m - 1.0) / (m + 1.0);
    let series = [1.0 / 5.0, 1.0 / 3.0, 1.0].iter().fold(1.0 / 7.0, |sum, term| sum * t * t + term);
    exponent as f32 + 2.0 * std::f32::consts::LOG2_E * t * series
}

/// For y = n + f with n whole, 2^f is a Taylor series.
#[inline(always)]
pub(crate) fn exp2(y: f32) -> f32 {
    // Adding 1.5 * 2^23 rounds to a whole number, and leaves it in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let rounded = y + ROUNDER;
    let x = (y - (rounded - ROUNDER)) * std::f32::consts::LN_2;
    let terms = [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    let series = terms.iter().fold(1.0 / 720.0, |sum, term| sum * x + term);
    f32::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 23))
}
