//! Distances from the best alignment of two series, other than its cost.

use fearless_simd::{Level, dispatch};

/// What one step of time counts for in the Fréchet distance, in standard deviations.
const TIME_SCALE: f64 = 0.1;
/// The share by which rounding can part the costs of two paths.
const ROUNDING: f64 = 1e-12;

/// The time alignment measurement (Folgado et al. 2018): how much of the default DTW path is out of
/// step, from 0 to 3. Paths often cost the same but for rounding, and the most diagonal one counts.
pub fn time_alignment(x: &[f64], y: &[f64]) -> f64 {
    // A cell holds its path's cost and number of diagonal steps. The first cell is no step, and its
    // cost counts once.
    let before = [-(x[0] - y[0]).abs(), -1.0];
    let [_, diagonal] = sweep(x, y, before, |difference, _, [both, along_y, along_x]| {
        let cost = difference.abs();
        let both = [both[0] + cost, both[1] + 1.0];
        let cheapest = least(both[0], least(along_y[0], along_x[0]));
        let tied = cheapest + ROUNDING * (1.0 + cheapest);
        let steps = |[total, steps]: [f64; 2]| if total <= tied { steps } else { 0.0 };
        [cheapest + cost, most(steps(both), most(steps(along_y), steps(along_x)))]
    });
    let [n, m] = [x, y].map(|series| series.len() as f64 - 1.0);
    3.0 - diagonal / n - diagonal / m - diagonal / n.min(m)
}

/// The discrete Fréchet distance (Eiter and Mannila 1994): the widest gap along the best alignment
/// of the two curves in the plane of time and value.
pub fn frechet(x: &[f64], y: &[f64]) -> f64 {
    let [widest] = sweep(x, y, [0.0], |difference, shift, [[both], [along_y], [along_x]]| {
        let gap = difference.powi(2) + (TIME_SCALE * shift).powi(2);
        [most(least(both, least(along_y, along_x)), gap)]
    });
    widest.sqrt()
}

/// Unlike `f64::min`, this is one instruction.
#[inline(always)]
fn least(a: f64, b: f64) -> f64 {
    if b < a { b } else { a }
}

#[inline(always)]
fn most(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}

/// Fills the grid of `x` by `y` and returns its last cell. `cell` gets x_i - y_j, i - j, and the cells
/// (i-1, j-1), (i, j-1) and (i-1, j). It goes by antidiagonals, whose cells vectorise.
#[inline(always)]
fn sweep<const N: usize>(
    x: &[f64],
    y: &[f64],
    before_first: [f64; N],
    cell: impl Fn(f64, f64, [[f64; N]; 3]) -> [f64; N],
) -> [f64; N] {
    let (n, m) = (x.len(), y.len());
    let reversed: Vec<f64> = y.iter().rev().copied().collect();
    let doubled: Vec<f64> = (0..n).map(|i| 2.0 * i as f64).collect();
    // Three antidiagonals, with row i at index i + 1. What was never written is outside the grid.
    let outside = [f64::INFINITY; N];
    let [mut older, mut old, mut new] = std::array::from_fn(|_| vec![outside; n + 1]);
    older[0] = before_first;
    dispatch!(Level::new(), _ => for sum in 0..n + m - 1 {
        let first = (sum + 1).saturating_sub(m);
        let cells = &mut new[first + 1..=n.min(sum + 1)];
        let count = cells.len();
        let (x, y) = (&x[first..][..count], &reversed[m - 1 + first - sum..][..count]);
        let (both, along_x) = (&older[first..][..count], &old[first..][..count]);
        let (along_y, doubled) = (&old[first + 1..][..count], &doubled[first..][..count]);
        for at in 0..count {
            cells[at] = cell(x[at] - y[at], doubled[at] - sum as f64, [both[at], along_y[at], along_x[at]]);
        }
        older[0] = outside;
        std::mem::swap(&mut older, &mut old);
        std::mem::swap(&mut old, &mut new);
    });
    old[n]
}
