//! Kendall's rank correlation and its test.

use std::f64::consts::SQRT_2;
use std::sync::OnceLock;

use fearless_simd::{Level, dispatch, prelude::*};

/// Shorter series without ties get an exact p-value.
const EXACT_BELOW: usize = 50;
/// In shorter series, comparing all pairs in SIMD beats sorting.
const SORTED_FROM: usize = 128;

/// Kendall's tau-b. Both fields are NaN when either series is constant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kendall {
    /// From -1 to 1.
    pub tau: f64,
    /// Two-sided: exact for under 50 untied pairs, else normal with the correction for ties.
    pub p_value: f64,
}

/// Correlates two series of the same length, with nothing missing.
pub fn test(x: &[f64], y: &[f64]) -> Kendall {
    let (score, [a, b]) = match x.len() {
        ..SORTED_FROM => dispatch!(Level::new(), simd => compare_pairs(simd, x, y)),
        _ => count_by_sorting(x, y),
    };
    let n = x.len() as f64;
    let (pairs, triples) = (n * (n - 1.0), n * (n - 1.0) * (n - 2.0));
    let tau = 2.0 * score / ((pairs - a.pairs) * (pairs - b.pairs)).sqrt();
    let p_value = if tau.is_nan() {
        f64::NAN
    } else if x.len() < EXACT_BELOW && a.pairs + b.pairs == 0.0 {
        let inversions = (pairs / 2.0 - score.abs()) / 2.0;
        (2.0 * inversion_cdf(x.len())[inversions as usize]).min(1.0)
    } else {
        // k(k-1)(2k+5) = 2 k(k-1)(k-2) + 9 k(k-1)
        let variance = (triples - a.triples - b.triples) / 9.0
            + (pairs - a.pairs - b.pairs) / 2.0
            + a.pairs * b.pairs / (2.0 * pairs)
            + a.triples * b.triples / (9.0 * triples);
        libm::erfc(score.abs() / variance.sqrt() / SQRT_2)
    };
    Kendall { tau, p_value }
}

/// Sums of k(k-1) and k(k-1)(k-2) over the groups of k equal values.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Ties {
    pairs: f64,
    triples: f64,
}

impl Ties {
    fn of<T>(sorted: &[T], equal: impl FnMut(&T, &T) -> bool) -> Self {
        let sizes = sorted.chunk_by(equal).map(|group| group.len() as f64);
        sizes.fold(Self::default(), |Self { pairs, triples }, k| Self {
            pairs: pairs + k * (k - 1.0),
            triples: triples + k * (k - 1.0) * (k - 2.0),
        })
    }
}

/// As [`compare_pairs`], in n log n (Knight 1966): in order of x, discordant pairs are inversions.
fn count_by_sorting(x: &[f64], y: &[f64]) -> (f64, [Ties; 2]) {
    // Adding zero leaves no negative zero, which would sort below its equal.
    let mut points: Vec<_> = x.iter().zip(y).map(|(x, y)| (x + 0.0, y + 0.0)).collect();
    points.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let (in_x, in_both) = (Ties::of(&points, |a, b| a.0 == b.0), Ties::of(&points, |a, b| a == b));
    let mut ys: Vec<f64> = points.iter().map(|point| point.1).collect();
    let discordant = sort_counting_inversions(&mut ys, &mut Vec::new()) as f64;
    let (in_y, n) = (Ties::of(&ys, |a, b| a == b), ys.len() as f64);
    let untied = (n * (n - 1.0) - in_x.pairs - in_y.pairs + in_both.pairs) / 2.0;
    (untied - 2.0 * discordant, [in_x, in_y])
}

fn sort_counting_inversions(values: &mut [f64], first_half: &mut Vec<f64>) -> usize {
    let middle @ 1.. = values.len() / 2 else { return 0 };
    let mut inversions = sort_counting_inversions(&mut values[..middle], first_half)
        + sort_counting_inversions(&mut values[middle..], first_half);
    values[..middle].clone_into(first_half);
    let (mut left, mut right) = (0, middle);
    while left < middle {
        let overtakes = right < values.len() && values[right] < first_half[left];
        values[left + right - middle] = if overtakes { values[right] } else { first_half[left] };
        inversions += usize::from(overtakes) * (middle - left);
        (left, right) = (left + usize::from(!overtakes), right + usize::from(overtakes));
    }
    inversions
}

/// Concordant minus discordant pairs, and each series' ties.
#[inline(always)]
fn compare_pairs<S: Simd>(simd: S, x: &[f64], y: &[f64]) -> (f64, [Ties; 2]) {
    let [zero, one] = [S::f64s::splat(simd, 0.0), S::f64s::splat(simd, 1.0)];
    let (mut score, mut ties) = (zero, [Ties::default(); 2]);
    for (xs, ys) in x.chunks(S::f64s::LEN).zip(y.chunks(S::f64s::LEN)) {
        // Spare lanes hold NaN, which is neither above nor below anything.
        let own_x = S::f64s::from_fn(simd, |lane| xs.get(lane).copied().unwrap_or(f64::NAN));
        let own_y = S::f64s::from_fn(simd, |lane| ys.get(lane).copied().unwrap_or(f64::NAN));
        let mut unequal = [zero; 2];
        for (&x, &y) in x.iter().zip(y) {
            let sign_x = own_x.simd_gt(x).select(one, zero) - own_x.simd_lt(x).select(one, zero);
            let sign_y = own_y.simd_gt(y).select(one, zero) - own_y.simd_lt(y).select(one, zero);
            score += sign_x * sign_y;
            unequal = [unequal[0] + sign_x.abs(), unequal[1] + sign_y.abs()];
        }
        for (ties, unequal) in ties.iter_mut().zip(unequal) {
            for unequal in &unequal.as_slice()[..xs.len()] {
                let others = x.len() as f64 - 1.0 - unequal;
                ties.pairs += others;
                ties.triples += others * (others - 1.0);
            }
        }
    }
    (score.reduce_sum() / 2.0, ties)
}

/// The chance that a random order of `n` items has at most 0, 1, 2, ... inversions.
fn inversion_cdf(n: usize) -> &'static [f64] {
    static TABLES: [OnceLock<Vec<f64>>; EXACT_BELOW] = [const { OnceLock::new() }; EXACT_BELOW];
    TABLES[n].get_or_init(|| {
        // The k-th item adds from 0 to k - 1 inversions, each as likely.
        let mut cdf = vec![1.0; n * (n - 1) / 4 + 1];
        for k in 2..=n {
            let window = |at: usize| cdf[at.saturating_sub(k - 1)..=at].iter().sum::<f64>();
            cdf = (0..cdf.len()).map(|at| window(at) / k as f64).collect();
        }
        cdf
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values are from R's `cor.test`.
    #[test]
    fn exact_and_tied_tests_match_r() {
        let x = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0];
        let untied = test(&x, &[2.0, 1.0, 4.0, 3.0, 9.0, 5.0, 8.0, 6.0, 7.0]);
        assert!((untied.tau - 0.55555555556).abs() < 1e-10);
        assert!((untied.p_value - 0.04461529982).abs() < 1e-10);
        let thirds = [3.0, 3.0, 3.0, 2.0, 2.0, 2.0, 1.0, 1.0, 1.0];
        let tied = test(&thirds, &[2.0, 1.0, 2.0, 2.0, 9.0, 5.0, 8.0, 5.0, 7.0]);
        assert!((tied.tau + 0.61237243570).abs() < 1e-10);
        assert!((tied.p_value - 0.04070231846).abs() < 1e-10);
        assert!(test(&x, &[1.0; 9]).p_value.is_nan());
    }

    #[test]
    fn sorting_counts_what_comparing_does() {
        use rand::RngExt;
        let mut rng = crate::random::stream(0, "kendall", &[]);
        for (n, levels) in [(2, 2.0), (77, 3.0), (300, 20.0), (301, 1e9_f64)] {
            // Rounding gives zeros of both signs.
            let mut series =
                || Vec::from_iter((0..n).map(|_| rng.random_range(-levels..levels).round()));
            let (x, y) = (series(), series());
            let compared = dispatch!(Level::new(), simd => compare_pairs(simd, &x, &y));
            assert_eq!(count_by_sorting(&x, &y), compared);
        }
    }

    #[test]
    fn the_far_tail_keeps_its_digits() {
        let x: Vec<f64> = (1..=24).map(f64::from).collect();
        let orders: f64 = x.iter().product();
        assert!((test(&x, &x).p_value * orders - 2.0).abs() < 1e-12);
    }
}
