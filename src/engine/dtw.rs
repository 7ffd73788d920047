//! Dynamic time warping (DTW): the step patterns, and the CPU recursion that implements them all.
//!
//! With local costs d, the total at cell (i, j) is d(i, j) plus the minimum over the pattern's
//! steps. The recursion holds one pair per SIMD lane: f32 for the engine, f64 for exact distances.

use fearless_simd::{Level, dispatch, prelude::*};
use serde::{Deserialize, Serialize};

/// Which moves a warping path may make, and what they cost. Local cost is |x - y| unless squared.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum StepPattern {
    /// Diagonal moves count twice (Sakoe and Chiba 1978), as by default in R's dtw
    #[default]
    Symmetric2,
    /// Every move counts once
    Symmetric1,
    /// Each point of the first series is used exactly once
    Asymmetric,
    /// Like symmetric2, with the path's slope kept from 1/2 to 2
    SymmetricP1,
    /// Like symmetric1 on squared differences, then a square root, as usual in Python
    Squared,
}

/// A move to (i, j). Offsets count backwards, in x and then in y.
#[derive(Clone, Copy)]
pub(super) struct Step {
    /// The predecessor cell.
    pub from: [usize; 2],
    /// An intermediate cell, whose local cost is added `weight` times.
    pub via: [usize; 2],
    pub weight: u8,
}

impl StepPattern {
    const ALL: [Self; 5] =
        [Self::Symmetric2, Self::Symmetric1, Self::Asymmetric, Self::SymmetricP1, Self::Squared];

    /// Returns the steps. The one that depends on the most recently computed cell is last.
    pub(super) const fn get_steps(self) -> [Step; 3] {
        const fn create_step(from: [usize; 2], via: [usize; 2], weight: u8) -> Step {
            Step { from, via, weight }
        }
        const fn move_from(from: [usize; 2]) -> Step {
            create_step(from, [0, 0], 0)
        }
        let double_diagonal = create_step([1, 1], [0, 0], 1);
        match self {
            Self::Symmetric2 => [double_diagonal, move_from([1, 0]), move_from([0, 1])],
            Self::Symmetric1 | Self::Squared => {
                [move_from([1, 1]), move_from([1, 0]), move_from([0, 1])]
            }
            Self::Asymmetric => [move_from([1, 0]), move_from([1, 1]), move_from([1, 2])],
            Self::SymmetricP1 => {
                [double_diagonal, create_step([1, 2], [0, 1], 2), create_step([2, 1], [1, 0], 2)]
            }
        }
    }

    /// The maximum backward offset of its steps, in x and in y.
    pub(super) const fn get_reach(self) -> [usize; 2] {
        match self {
            Self::Asymmetric => [1, 2],
            Self::SymmetricP1 => [2, 2],
            _ => [1, 1],
        }
    }

    pub(super) const fn is_squared(self) -> bool {
        matches!(self, Self::Squared)
    }

    /// Whether the distance from x to y equals that from y to x.
    pub fn is_symmetric(self) -> bool {
        self != Self::Asymmetric
    }
}

/// The settings of dynamic time warping. Both endpoints of the path are fixed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dtw {
    /// The step pattern.
    pub pattern: StepPattern,
    /// The maximum offset between two matched points, in time points.
    pub window: Option<usize>,
}

/// Vectors of pairs that the exact recursion advances together, to hide its latency.
const EXACT_CHAINS: usize = 4;
/// Points of y per chunk, so that their totals stay in the L1 cache.
const CHUNK: usize = 48;
/// The number of totals before a chunk on which its first cells may depend.
const MARGIN: usize = 2;

impl Dtw {
    /// The distance from x to y. It is infinite if no path joins their ends.
    pub fn distance(&self, x: &[f64], y: &[f64]) -> f64 {
        if x.is_empty() || y.is_empty() { f64::INFINITY } else { self.distances(x, &[y])[0] }
    }

    /// The distances from `x` to the equal-length series `ys`, identical on every machine.
    pub(super) fn distances(&self, x: &[f64], ys: &[&[f64]]) -> Vec<f64> {
        dispatch!(Level::new(), simd => self.compute_exact_distances(simd, x, ys))
    }

    #[inline(always)]
    fn compute_exact_distances<S: Simd>(&self, simd: S, x: &[f64], ys: &[&[f64]]) -> Vec<f64> {
        let lanes = S::f64s::LEN;
        let (mut distances, mut scratch) = (Vec::new(), Vec::new());
        for ys in ys.chunks(EXACT_CHAINS * lanes) {
            let mut packed = vec![[S::f64s::splat(simd, 0.0); EXACT_CHAINS]; ys[0].len()];
            for (index, y) in ys.iter().enumerate() {
                for (vectors, &value) in packed.iter_mut().zip(*y) {
                    vectors[index / lanes].as_mut_slice()[index % lanes] = value;
                }
            }
            let totals = self.run::<S, _, false, EXACT_CHAINS, EXACT_CHAINS>(
                S::f64s::splat(simd, f64::INFINITY),
                x.len(),
                #[inline(always)]
                |i| [S::f64s::splat(simd, x[i]); EXACT_CHAINS],
                &packed,
                &mut scratch,
            );
            distances.extend(totals.iter().flat_map(|total| total.as_slice()).take(ys.len()));
        }
        distances
    }

    /// Computes the distances of `R` vectors of pairs. `x(i)` returns point i of `n`. `y` holds the
    /// points of each vector or, if `C` is 1, points common to all. `FAST` allows machine-dependent
    /// rounding.
    #[inline(always)]
    pub(super) fn run<
        S: Simd,
        V: SimdFloat<S>,
        const FAST: bool,
        const R: usize,
        const C: usize,
    >(
        &self,
        infinity: V,
        n: usize,
        x: impl Fn(usize) -> [V; R],
        y: &[[V; C]],
        scratch: &mut Vec<[V; R]>,
    ) -> [V; R] {
        let window = self.window.unwrap_or(usize::MAX).min(n.max(y.len()));
        let grid = Grid { infinity, n, window, x, y };
        match self.pattern {
            StepPattern::Symmetric2 => grid.compute_totals::<S, FAST, 0>(scratch),
            StepPattern::Symmetric1 => grid.compute_totals::<S, FAST, 1>(scratch),
            StepPattern::Asymmetric => grid.compute_totals::<S, FAST, 2>(scratch),
            StepPattern::SymmetricP1 => grid.compute_totals::<S, FAST, 3>(scratch),
            StepPattern::Squared => grid.compute_totals::<S, FAST, 4>(scratch),
        }
    }
}

struct Grid<'a, V, X, const C: usize> {
    infinity: V,
    n: usize,
    window: usize,
    x: X,
    y: &'a [[V; C]],
}

impl<V: Copy, X: Fn(usize) -> [V; R], const R: usize, const C: usize> Grid<'_, V, X, C> {
    /// Runs the recursion for pattern `P` of [`StepPattern::ALL`], over all of x for each chunk of
    /// y.
    #[inline(always)]
    fn compute_totals<S: Simd, const FAST: bool, const P: usize>(
        &self,
        scratch: &mut Vec<[V; R]>,
    ) -> [V; R]
    where
        V: SimdFloat<S>,
    {
        let pattern = const { StepPattern::ALL[P] };
        let [reach_x, reach_y] = const { StepPattern::ALL[P].get_reach() };
        let (n, m, window, infinities) = (self.n, self.y.len(), self.window, [self.infinity; R]);
        if n.abs_diff(m) > window {
            return infinities;
        }
        // Three rows of totals, then one boundary row per point of x: the previous chunk's last
        // totals.
        let row_len = MARGIN + m.min(CHUNK);
        scratch.resize(3 * row_len + if m > CHUNK { n * reach_y } else { 0 }, infinities);
        let (mut current, remaining) = scratch.split_at_mut(row_len);
        let (mut above, remaining) = remaining.split_at_mut(row_len);
        let (mut two_above, boundary_rows) = remaining.split_at_mut(row_len);
        boundary_rows.fill(infinities);

        for start in (0..m).step_by(CHUNK) {
            let end = m.min(start + CHUNK);
            current.fill(infinities);
            above.fill(infinities);
            if reach_x > 1 {
                two_above.fill(infinities);
            }
            for i in start.saturating_sub(window + MARGIN)..n.min(end + window) {
                let mut first = i.saturating_sub(window).clamp(start, end);
                let last = (i + window + 1).clamp(first, end);
                let boundary_row = boundary_rows.get_mut(i * reach_y..(i + 1) * reach_y);
                let margin_totals = &mut current[first - start + MARGIN - reach_y..][..reach_y];
                match &boundary_row {
                    Some(boundary_row) if first == start => {
                        margin_totals.copy_from_slice(boundary_row)
                    }
                    _ => margin_totals.fill(infinities),
                }
                let xs = [(self.x)(i), (self.x)(i.saturating_sub(1))];
                if i == 0 && first == 0 {
                    for chain in 0..R {
                        current[MARGIN][chain] =
                            compute_local_cost(pattern, xs[0][chain] - self.y[0][chain % C]);
                    }
                    first = 1;
                }

                // Iterators rather than indices keep bounds checks out of the innermost loop.
                let offset = first - start;
                let (mut left, mut previous_y) =
                    (current[offset + MARGIN - 1], self.y[first.saturating_sub(1)]);
                let previous_rows = above[offset..]
                    .array_windows::<3>()
                    .zip(two_above[offset..].array_windows::<3>());
                let cells = current[offset + MARGIN..].iter_mut().zip(&self.y[first..last]);
                for ((cell, &y), (above, two_above)) in cells.zip(previous_rows) {
                    for chain in 0..R {
                        let (xs, ys) =
                            ([xs[0][chain], xs[1][chain]], [y[chain % C], previous_y[chain % C]]);
                        let get_total = |from: [usize; 2]| match from {
                            [0, _] => left[chain],
                            [1, back] => above[MARGIN - back][chain],
                            [_, back] => two_above[MARGIN - back][chain],
                        };
                        let [a, b, c] = const { StepPattern::ALL[P].get_steps() };
                        let totals = [get_total(a.from), get_total(b.from), get_total(c.from)];
                        left[chain] = compute_total::<S, V, FAST, P>(totals, xs, ys);
                    }
                    (*cell, previous_y) = (left, y);
                }

                if let Some(boundary_row) = boundary_row {
                    boundary_row.copy_from_slice(&current[row_len - reach_y..]);
                }
                if reach_x > 1 {
                    std::mem::swap(&mut above, &mut two_above);
                }
                std::mem::swap(&mut current, &mut above);
            }
        }
        let mut totals = above[MARGIN + (m - 1) % CHUNK];
        if pattern.is_squared() {
            for total in &mut totals {
                *total = total.sqrt();
            }
        }
        totals
    }
}

/// Computes a cell's total from its predecessors' `totals` and the last two points of each series.
#[inline(always)]
fn compute_total<S: Simd, V: SimdFloat<S>, const FAST: bool, const P: usize>(
    mut totals: [V; 3],
    xs: [V; 2],
    ys: [V; 2],
) -> V {
    let pattern = const { StepPattern::ALL[P] };
    for (total, step) in totals.iter_mut().zip(const { StepPattern::ALL[P].get_steps() }) {
        let via_cost = compute_local_cost(pattern, xs[step.via[0]] - ys[step.via[1]]);
        match step.weight {
            0 => {}
            1 => *total += via_cost,
            _ => *total += via_cost + via_cost,
        }
    }
    let min_total =
        select_min::<S, V, FAST>(select_min::<S, V, FAST>(totals[0], totals[1]), totals[2]);
    let difference = xs[0] - ys[0];
    if FAST && pattern.is_squared() {
        difference.mul_add(difference, min_total)
    } else {
        compute_local_cost(pattern, difference) + min_total
    }
}

#[inline(always)]
pub(super) fn compute_local_cost<S: Simd, V: SimdFloat<S>>(
    pattern: StepPattern,
    difference: V,
) -> V {
    if pattern.is_squared() { difference * difference } else { difference.abs() }
}

/// Totals are non-negative, so their bit patterns have the same order. CPUs have more execution
/// units for comparing 32-bit integers than floats.
#[inline(always)]
fn select_min<S: Simd, V: SimdFloat<S>, const FAST: bool>(a: V, b: V) -> V {
    if FAST { V::from_bits(a.to_bits().min(b.to_bits())) } else { a.min(b) }
}
