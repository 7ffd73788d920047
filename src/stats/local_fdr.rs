//! Local false discovery rates under a null that is fitted to the bulk of the statistics
//! (Strimmer 2008).

use std::f64::consts::SQRT_2;

use rayon::prelude::*;
use statrs::function::beta::{beta_reg, ln_beta};

use super::summary::quantile;

/// With fewer statistics than this, the fitted null is rough.
pub const FEWEST_STATISTICS: usize = 1000;
/// Above these degrees of freedom, a normal form gives a correlation's p-value to six digits.
const NEARLY_NORMAL: f64 = 5e3;

/// A family of null distributions. Each has one parameter k, and narrows as it grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Null {
    /// Correlations, with density proportional to (1 - r²)^((k - 3) / 2).
    Correlation,
    /// Normal values with mean 0 and variance 1 / k.
    Normal,
}

/// The evidence against the null from one statistic.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Evidence {
    /// Two-sided.
    pub p_value: f64,
    /// The share of nulls among the statistics at least this large.
    pub q_value: f64,
    /// The chance that this one is null.
    pub lfdr: f64,
}

/// A fitted null, and each statistic's evidence against it.
#[derive(Clone, Debug, PartialEq)]
pub struct LocalFdr {
    /// The null's parameter.
    pub k: f64,
    /// The share of the statistics that are null.
    pub null_share: f64,
    /// In the order of the statistics.
    pub evidence: Vec<Evidence>,
}

impl Null {
    /// Tests finite `statistics`. If most are equal there is no null to fit, and none stands out.
    ///
    /// A few statistics can by chance suggest a very narrow null, so then k is at most `expected_k`.
    pub fn test(self, statistics: &[f64], expected_k: Option<f64>) -> LocalFdr {
        let nothing = Evidence { p_value: 1.0, q_value: 1.0, lfdr: 1.0 };
        let mut evidence = vec![nothing; statistics.len()];
        let spread = quartile_range(statistics);
        if spread <= 0.0 {
            return LocalFdr { k: f64::NAN, null_share: 1.0, evidence };
        }
        let mut order: Vec<(f64, usize)> = statistics.iter().map(|x| x.abs()).zip(0..).collect();
        order.par_sort_unstable_by_key(|(size, _)| size.to_bits());
        let sizes: Vec<f64> = order.iter().map(|&(size, _)| size).collect();
        let largest_k = expected_k.filter(|_| sizes.len() < FEWEST_STATISTICS);
        let (k, null_share) = self.fit(&sizes, self.cut_off(&sizes, spread), largest_k);

        let p_values: Vec<f64> = sizes.par_iter().rev().map(|&x| self.p_value(x, k)).collect();
        // What survives Bonferroni's correction is not null, even if the bulk leaves it no room.
        let n = p_values.len() as f64;
        let null_share =
            null_share.min(1.0 - p_values.partition_point(|&p| p < 0.05 / n) as f64 / n);
        let knots = majorant(&p_values, null_share);
        let mut segment = 0;
        for (&(_, index), p_value) in order.iter().rev().zip(p_values) {
            // A knot takes the slope on its left: else the strongest would get that of the bulk.
            while knots[segment + 1].0 < p_value {
                segment += 1;
            }
            let [(from, low), (to, high)] = [knots[segment], knots[segment + 1]];
            let density = (high - low) / (to - from);
            let q_value = (null_share * p_value / (low + density * (p_value - from))).min(1.0);
            evidence[index] = Evidence { p_value, q_value, lfdr: (null_share / density).min(1.0) };
        }
        LocalFdr { k, null_share, evidence }
    }

    /// The size below which the statistics are taken as null: where the share of true effects
    /// among them, by a rough fit, stops falling.
    fn cut_off(self, sizes: &[f64], spread: f64) -> f64 {
        let k = self.best_k(|k| -(self.p_value(spread / 2.0, k) - 0.5).abs());
        let n = sizes.len() as f64;
        let share = |step: usize| {
            let level = 0.05 * step as f64;
            let above = sizes.partition_point(|&x| self.p_value(x, k) >= level);
            (above as f64 / n / (1.0 - level)).min(1.0)
        };
        let mut shares: Vec<f64> = (0..19).map(share).collect();
        shares.sort_by(f64::total_cmp);
        let null_share = quantile(&shares, 0.1);
        let missed = |cut: f64| match sizes.partition_point(|&x| x < cut) {
            0 => 0.0,
            below => (1.0 - null_share * (1.0 - self.p_value(cut, k)) * n / below as f64).max(0.0),
        };
        let mut cut = quantile(sizes, null_share.min(0.99));
        while missed(0.9 * cut) < missed(cut) && 0.9 * cut > sizes[0] {
            cut *= 0.9;
        }
        cut
    }

    /// The k of greatest likelihood for the sizes up to `cut`, and the null share that follows.
    fn fit(self, sizes: &[f64], cut: f64, largest_k: Option<f64>) -> (f64, f64) {
        let bulk = &sizes[..sizes.partition_point(|&x| x <= cut)];
        let mean = bulk.iter().map(|&x| self.energy(x)).sum::<f64>() / bulk.len() as f64;
        let inside = |k| (1.0 - self.p_value(cut, k)).max(f64::MIN_POSITIVE);
        let k = self.best_k(|k| self.log_height(k) - k / 2.0 * mean - inside(k).ln());
        let k = k.min(largest_k.unwrap_or(k));
        (k, (bulk.len() as f64 / sizes.len() as f64 / inside(k)).min(1.0))
    }

    /// The log density is `log_height(k) - k / 2 * energy(x)`, plus a term without k.
    fn energy(self, x: f64) -> f64 {
        match self {
            Self::Correlation => -(-(x * x).min(1.0 - f64::EPSILON)).ln_1p(),
            Self::Normal => x * x,
        }
    }

    fn log_height(self, k: f64) -> f64 {
        match self {
            Self::Correlation if k <= NEARLY_NORMAL => -ln_beta(0.5, (k - 1.0) / 2.0),
            Self::Correlation => ((k - 1.5) / std::f64::consts::TAU).ln() / 2.0,
            Self::Normal => k.ln() / 2.0,
        }
    }

    fn p_value(self, x: f64, k: f64) -> f64 {
        let tail = |k: f64| libm::erfc((k * self.energy(x)).sqrt() / SQRT_2);
        let p = match self {
            Self::Correlation if k <= NEARLY_NORMAL => {
                beta_reg((k - 1.0) / 2.0, 0.5, (1.0 - x * x).max(0.0))
            }
            Self::Correlation => tail(k - 1.5),
            Self::Normal => tail(k),
        };
        p.clamp(f64::EPSILON, 1.0)
    }

    /// The least k at which `merit`, which has one peak, is greatest: a ternary search on ln k.
    fn best_k(self, merit: impl Fn(f64) -> f64) -> f64 {
        let least: f64 = if self == Self::Correlation { 3.0 } else { 1e-6 };
        let (mut low, mut high) = (least.ln(), 1e18_f64.ln());
        while high - low > 1e-9 {
            let (left, right) = ((2.0 * low + high) / 3.0, (low + 2.0 * high) / 3.0);
            (low, high) =
                if merit(left.exp()) < merit(right.exp()) { (left, high) } else { (low, right) };
        }
        low.exp()
    }
}

fn quartile_range(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.par_sort_unstable_by(f64::total_cmp);
    if sorted.is_empty() { 0.0 } else { quantile(&sorted, 0.75) - quantile(&sorted, 0.25) }
}

/// The knots of the least concave majorant of the distribution of ascending p-values, after holding
/// that within what the null share allows (Grenander's estimator).
fn majorant(p_values: &[f64], null_share: f64) -> Vec<(f64, f64)> {
    let below_one = p_values.partition_point(|&p| p < 1.0);
    let point = |(&p, rank): (&f64, usize)| {
        let share = if rank == below_one { 1.0 } else { rank as f64 / p_values.len() as f64 };
        (p, share.max(null_share * p).min(1.0 - null_share * (1.0 - p)))
    };
    let mut knots = vec![(0.0, 0.0)];
    for (x, y) in p_values[..below_one].iter().zip(1..).map(point).chain([(1.0, 1.0)]) {
        while let [.., (x0, y0), (x1, y1)] = knots[..]
            && (x <= x1 || (y1 - y0) * (x - x1) <= (y - y1) * (x1 - x0))
        {
            knots.pop();
        }
        knots.push((x, y));
    }
    knots
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand_distr::{StandardNormal, StudentT};

    use super::*;
    use crate::random;

    fn null_correlations(n: usize, k: f64, seed: u64) -> Vec<f64> {
        let (mut rng, t) = (random::stream(seed, "null", &[]), StudentT::new(k - 1.0).unwrap());
        (0..n).map(|_| rng.sample(t)).map(|t: f64| t / (t * t + k - 1.0).sqrt()).collect()
    }

    /// The expected values are from R's `2 * pt(-r * sqrt((k - 1) / (1 - r^2)), k - 1)`.
    #[test]
    fn p_values_match_students_t() {
        for (r, k, expected) in
            [(0.4, 12.5, 1.65733e-01), (0.05, 4000.0, 1.55797e-03), (0.05, 6000.0, 1.06658e-04)]
        {
            assert!((Null::Correlation.p_value(r, k) / expected - 1.0).abs() < 1e-5, "k = {k}");
        }
    }

    #[test]
    fn planted_effects_stand_out_from_a_null_of_any_width() {
        for (seed, k) in (0..).zip([60.0, 400.0, 4e3, 1e5, 1e11]) {
            let mut values = null_correlations(20_000, k, seed);
            values[..3].fill(-(7.5 / k.sqrt()).tanh());
            let found = Null::Correlation.test(&values, None);
            assert!(
                (found.k / k - 1.0).abs() < 0.1 && found.null_share > 0.97,
                "{} for {k}",
                found.k
            );
            assert!(
                found.evidence[..3].iter().all(|e| e.lfdr < 1e-3 && e.q_value <= e.lfdr * 1.01)
            );
            assert!(found.evidence.iter().filter(|e| e.lfdr < 0.2).count() < 12);
        }
    }

    #[test]
    fn false_discoveries_are_no_more_common_than_promised() {
        // Many true effects widen the fitted null, which errs on the safe side.
        for (effects, least_false) in [(400, 0.04), (4000, 0.0)] {
            let mut rng = random::stream(0, "mixture", &[]);
            let shift = |index| if index < effects { 15.0 } else { 0.0 };
            let draw = |index| 3.0 * rng.sample::<f64, _>(StandardNormal) + shift(index);
            let found = Null::Normal.test(&Vec::from_iter((0..80_000).map(draw)), None);
            let called = |part: &[Evidence]| part.iter().filter(|e| e.q_value < 0.1).count();
            let (all, wrong) = (called(&found.evidence), called(&found.evidence[effects..]));
            assert!(all - wrong > effects / 2, "{all}");
            assert!((least_false..0.14).contains(&(wrong as f64 / all as f64)), "{wrong} of {all}");
        }
    }

    #[test]
    fn a_handful_of_odd_values_gives_probabilities() {
        for seed in 0..300 {
            let mut rng = random::stream(seed, "odd", &[]);
            let (n, choices) = (rng.random_range(0..9), [0.0, 1.0, -1.0, 0.3, -0.3, 1e-200, 0.999]);
            let values: Vec<f64> = (0..n).map(|_| choices[rng.random_range(0..7)]).collect();
            for e in [Null::Correlation, Null::Normal]
                .iter()
                .flat_map(|n| n.test(&values, None).evidence)
            {
                let all = [e.p_value, e.q_value, e.lfdr];
                assert!(all.iter().all(|x| (0.0..=1.0).contains(x)), "{values:?}");
            }
        }
    }
}
