//! Distances that compare two series time by time. Steps of time count as 1.

use crate::stats::basis::dot;

/// The change over each step.
pub fn slopes(x: &[f64]) -> Vec<f64> {
    x.windows(2).map(|step| step[1] - step[0]).collect()
}

/// A point that lies as far from another as the two centred series' Fourier coefficients do, up to
/// the Nyquist frequency. By Parseval's theorem that half of the spectrum holds half of the energy,
/// but for the Nyquist term of an even length, which has no mirror image.
pub fn half_spectrum(x: &[f64]) -> Vec<f64> {
    let (pairs, odd) = x.as_chunks::<2>();
    let nyquist: f64 = pairs.iter().filter(|_| odd.is_empty()).map(|[a, b]| a - b).sum();
    let scale = (x.len() as f64 / 2.0).sqrt();
    x.iter().map(|value| value * scale).chain([nyquist / 2_f64.sqrt()]).collect()
}

/// A series, then its slopes scaled to unit length, then a zero to make two equal halves.
pub fn with_direction(x: &[f64]) -> Vec<f64> {
    let slopes = slopes(x);
    let length = dot(&slopes, &slopes).sqrt();
    x.iter().copied().chain(slopes.iter().map(|slope| slope / length)).chain([0.0]).collect()
}

/// Euclidean distance, lessened where the slopes agree (Chouakria and Nagabhushan 2007), between
/// rows from [`with_direction`].
pub fn cort(x: &[f64], y: &[f64]) -> f64 {
    let ((x, x_slopes), (y, y_slopes)) = (x.split_at(x.len() / 2), y.split_at(y.len() / 2));
    let squares: f64 = x.iter().zip(y).map(|(x, y)| (x - y).powi(2)).sum();
    squares.sqrt() * 2.0 / (1.0 + libm::exp(2.0 * dot(x_slopes, y_slopes)))
}

/// The area between the two series, drawn as straight segments (Frentzos et al. 2007).
pub fn dissim(x: &[f64], y: &[f64]) -> f64 {
    let area = |(x, y): (&[f64], &[f64])| {
        let (a, b) = (x[0] - y[0], x[1] - y[1]);
        let width = a.abs() + b.abs();
        // Where the lines cross, two triangles take the place of a trapezium.
        width / 2.0 + (a * b).min(0.0) / width.max(f64::MIN_POSITIVE)
    };
    x.windows(2).zip(y.windows(2)).map(area).sum()
}
