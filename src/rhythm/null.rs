//! What pure noise scores once it has been through the same steps as the data.

use statrs::function::beta::beta_reg;

/// The best draws, beyond which the tail is extrapolated. Their share is known to 5%.
const TAIL_DRAWS: usize = 400;
/// From this many observations on, the null hardly depends on their exact number and places.
pub(super) const MANY_OBSERVATIONS: usize = 64;

/// How many draws each of `groups` nulls gets: fewer as they multiply, or as the `work` of
/// searching the grid grows.
pub(super) fn draws(groups: usize, work: usize) -> usize {
    (100_000 / groups.max(1) / (1 + work / 200_000)).clamp(10 * TAIL_DRAWS, 50 * TAIL_DRAWS)
}

/// Rows whose numbers of observations give the same key share a null. Long series with gaps have
/// dozens of different numbers, which are put in bands up to an eighth wide.
pub(super) fn band(observations: usize) -> usize {
    let dropped = if observations < MANY_OBSERVATIONS { 0 } else { observations.ilog2() - 3 };
    observations >> dropped << dropped
}

/// The share of a row that its curve leaves unexplained, and the row's degrees of freedom.
pub(super) type Score = (f64, usize);

/// The distribution of the share of noise that a fitted curve leaves unexplained.
pub(super) struct Null {
    /// Ascending, as if each draw had the freedom of the first.
    unexplained: Vec<f64>,
    /// The shape of the tail, as the parameters of a beta distribution.
    shape: (f64, f64),
    /// Scales the beta distribution to meet the draws.
    factor: f64,
    parameters: usize,
}

impl Null {
    /// From draws of noise of about the same freedom, fitted with `parameters` parameters.
    pub fn new(draws: &[Score], parameters: usize) -> Self {
        // Scaled noise is uniform on a sphere, and a good fit means lying in a thin tube around
        // the model's curves. The volume of such a tube (Hotelling 1939, Weyl 1939) falls as in
        // a linear model with as many parameters; the terms left out here fall faster.
        let shape = beta_shape(draws[0].1, parameters);
        let null = Self { unexplained: Vec::new(), shape, factor: f64::NAN, parameters };
        let mut unexplained: Vec<f64> = draws.iter().map(|&draw| null.matched(draw)).collect();
        unexplained.sort_unstable_by(f64::total_cmp);
        let share = (TAIL_DRAWS + 1) as f64 / (unexplained.len() + 1) as f64;
        let factor = share / beta_reg(shape.0, shape.1, unexplained[TAIL_DRAWS]);
        Self { unexplained, factor, ..null }
    }

    /// The share that would be as unlikely at this null's freedom. For x from Beta(a, b),
    /// -(a + (b - 1) / 2) ln x hardly depends on a (Bartlett's correction).
    fn matched(&self, (unexplained, freedom): Score) -> f64 {
        let weight = |(a, b): (f64, f64)| a + (b - 1.0) / 2.0;
        match beta_shape(freedom, self.parameters) {
            own if own == self.shape => unexplained,
            own => unexplained.powf(weight(own) / weight(self.shape)),
        }
    }

    /// The chance that noise is fitted at least this well.
    pub fn p_value(&self, score: Score) -> f64 {
        let unexplained = self.matched(score);
        if unexplained < self.unexplained[TAIL_DRAWS] {
            let tail = beta_reg(self.shape.0, self.shape.1, unexplained);
            return (self.factor * tail).max(f64::MIN_POSITIVE);
        }
        let as_good = self.unexplained.partition_point(|&draw| draw <= unexplained);
        as_good as f64 / (self.unexplained.len() + 1) as f64
    }
}

fn beta_shape(freedom: usize, parameters: usize) -> (f64, f64) {
    (freedom.saturating_sub(parameters).max(1) as f64 / 2.0, parameters as f64 / 2.0)
}
