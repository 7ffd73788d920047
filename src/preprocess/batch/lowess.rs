//! LOWESS as LIMBR uses it: local lines over two thirds of the samples, and one robust refit.

use crate::stats::summary::median;

/// The smoother for one set of sample times.
pub(super) struct Lowess {
    times: Vec<f64>,
    /// For each run of equal times: its length, its time, and every sample's tricube weight there.
    windows: Vec<(usize, f64, Vec<f64>)>,
}

impl Lowess {
    pub fn new(times: &[f64]) -> Self {
        let window = |run: &[f64]| {
            let distances = || times.iter().map(|time| (time - run[0]).abs());
            let mut sorted: Vec<f64> = distances().collect();
            sorted.sort_unstable_by(f64::total_cmp);
            let reach = sorted[(2 * times.len() / 3).max(1) - 1].max(f64::MIN_POSITIVE);
            let tricube = |distance: f64| (1.0 - (distance / reach).min(1.0).powi(3)).powi(3);
            (run.len(), run[0], distances().map(tricube).collect())
        };
        Self { times: times.to_vec(), windows: times.chunk_by(|a, b| a == b).map(window).collect() }
    }

    /// Replaces a row with its residuals.
    pub fn remove_from(&self, row: &mut [f64]) {
        let mut residuals = self.residuals(row, &vec![1.0; row.len()]);
        let scale = 6.0 * median(residuals.iter().map(|residual| residual.abs()));
        if scale > 0.0 {
            let bisquare = |residual: &f64| (1.0 - (residual / scale).powi(2).min(1.0)).powi(2);
            residuals = self.residuals(row, &residuals.iter().map(bisquare).collect::<Vec<_>>());
        }
        row.copy_from_slice(&residuals);
    }

    fn residuals(&self, row: &[f64], trust: &[f64]) -> Vec<f64> {
        let mut residuals = Vec::with_capacity(row.len());
        for (length, centre, weights) in &self.windows {
            let [mut total, mut t, mut tt, mut y, mut ty] = [0.0; 5];
            for ((weight, trust), (time, value)) in
                weights.iter().zip(trust).zip(self.times.iter().zip(row))
            {
                let (w, dt) = (weight * trust, time - centre);
                total += w;
                (t, tt) = (t + w * dt, tt + w * dt * dt);
                (y, ty) = (y + w * value, ty + w * dt * value);
            }
            let spread = total * tt - t * t;
            let fit =
                if spread > 1e-12 * total * tt { (tt * y - t * ty) / spread } else { y / total };
            let run = &row[residuals.len()..][..*length];
            residuals.extend(run.iter().map(|value| if total > 0.0 { value - fit } else { 0.0 }));
        }
        residuals
    }
}

#[cfg(test)]
mod tests {
    use super::Lowess;

    /// The expected values are from R's `lowess(times, row, f = 2/3, iter = 1, delta = 0)`.
    #[test]
    fn residuals_match_r() {
        let mut row = [0.1, 0.9, 1.3, 0.2, 5.0, -0.8, -1.1, -0.3, 0.6];
        Lowess::new(&[0.0, 2.0, 2.0, 4.0, 7.0, 8.0, 10.0, 12.0, 14.0]).remove_from(&mut row);
        let expected =
            [-0.36376, 0.21996, 0.61996, -0.48319, 4.88775, -0.72282, -0.79896, -0.19665, 0.35476];
        assert!(row.iter().zip(expected).all(|(a, b): (_, f64)| (a - b).abs() < 1e-5), "{row:?}");
    }
}
