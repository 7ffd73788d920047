//! The local search: Newton's method on period and damping, within their limits.
//!
//! The model is `baseline + Re(a z)` with `z = exp(rate * t)` and complex `a`. At any rate, `a` and
//! the baseline follow by linear least squares, which leaves a search in two dimensions (variable
//! projection). Every derivative has the form `Re(p t^k z)`, so one pass over the times gives all.

use faer::c64;

use super::curve::wave;
use super::limits::Limits;
use super::series::Series;

/// The search ends when a step promises less than this share of the variance already explained.
const TOLERANCE: f64 = 1e-11;
const MOST_STEPS: usize = 50;
/// Keeps the normal equations solvable when the times cannot tell cosine from sine.
const RIDGE: f64 = 1e-13;
/// The directions of a complex parameter's two real parts.
const AXES: [c64; 2] = [c64::new(1.0, 0.0), c64::new(0.0, 1.0)];

/// The least-squares fit at one rate.
#[derive(Clone, Copy)]
pub(super) struct Solution {
    pub rate: c64,
    pub coefficient: c64,
    pub baseline: f64,
    /// The weighted variance that it explains.
    pub explained: f64,
    /// Half the gradient of `explained` in the rate's two parts, and minus half its Hessian.
    gradient: [f64; 2],
    curvature: [[f64; 2]; 2],
}

/// Climbs from `start` to a local optimum.
#[inline(always)]
pub(super) fn polish(times: &[f64], series: &Series, start: c64, limits: &Limits) -> Solution {
    let [low, high] = limits.corners();
    let confine =
        |rate: c64| c64::new(rate.re.clamp(low.re, high.re), rate.im.clamp(low.im, high.im));
    let mut best = solve(times, series, confine(start));
    let mut radius = 2.0 / limits.span;
    for _ in 0..MOST_STEPS {
        let Solution { rate, gradient: [x, y], .. } = best;
        let held =
            |value, slope: f64, low, high| if slope > 0.0 { value >= high } else { value <= low };
        let step = best
            .step([held(rate.re, x, low.re, high.re), held(rate.im, y, low.im, high.im)], radius);
        let promise = step.re * x + step.im * y;
        if promise.is_nan() || promise <= TOLERANCE * best.explained {
            break;
        }
        let trial = solve(times, series, confine(rate + step));
        if trial.explained > best.explained {
            best = trial;
        } else {
            radius = step.norm_sqr().sqrt() / 4.0;
        }
    }
    best
}

impl Solution {
    /// Newton's step along the axes not `held` at a limit, shortened to `radius` if need be.
    #[inline(always)]
    fn step(&self, held: [bool; 2], radius: f64) -> c64 {
        let ([mut x, mut y], [[mut xx, mut xy], [_, mut yy]]) = (self.gradient, self.curvature);
        match held {
            [true, true] => return c64::new(0.0, 0.0),
            [true, false] => (x, xx, xy) = (0.0, yy, 0.0),
            [false, true] => (y, yy, xy) = (0.0, xx, 0.0),
            [false, false] => {}
        }
        let shifted = |shift: f64| {
            let (xx, yy) = (xx + shift, yy + shift);
            c64::new(yy * x - xy * y, xx * y - xy * x) / (xx * yy - xy * xy)
        };
        let newton = shifted(0.0);
        if xx > 0.0 && xx * yy > xy * xy && newton.norm_sqr() <= radius * radius {
            return newton;
        }
        let least_eigenvalue = (xx + yy - ((xx - yy).powi(2) + 4.0 * xy * xy).sqrt()) / 2.0;
        shifted((-least_eigenvalue).max(0.0) + (x * x + y * y).sqrt() / radius)
    }
}

/// The function `Re(p t^k z)`, as `(p, k)`.
type Term = (c64, usize);

/// For k = 0, 1, 2, the weighted sums of `t^k` times yc, ys, c, s, cc, cs and ss, where z = c + is.
struct Moments([[f64; 8]; 3]);

impl Moments {
    #[inline(always)]
    fn new(times: &[f64], series: &Series, rate: c64) -> Self {
        let mut sums = [[0.0; 8]; 3];
        let points = times.iter().zip(series.weights.iter().zip(&series.weighted));
        for (z, (&t, (&w, &wy))) in wave(rate, times.iter().copied()).zip(points) {
            let (c, s, wc, ws) = (z.re, z.im, w * z.re, w * z.im);
            let terms = [wy * c, wy * s, wc, ws, wc * c, wc * s, ws * c, ws * s];
            for (sums, power) in sums.iter_mut().zip([1.0, t, t * t]) {
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += power * term);
            }
        }
        Self(sums)
    }

    #[inline(always)]
    fn mean(&self, (p, k): Term) -> f64 {
        p.re * self.0[k][2] - p.im * self.0[k][3]
    }

    #[inline(always)]
    fn covariance_with_data(&self, (p, k): Term) -> f64 {
        p.re * self.0[k][0] - p.im * self.0[k][1]
    }

    #[inline(always)]
    fn covariance(&self, (p, j): Term, (q, k): Term) -> f64 {
        let [.., cc, cs, sc, ss] = self.0[j + k];
        p.re * (q.re * cc - q.im * cs)
            - p.im * (q.re * sc - q.im * ss)
            - self.mean((p, j)) * self.mean((q, k))
    }
}

#[inline(always)]
fn solve(times: &[f64], series: &Series, rate: c64) -> Solution {
    let moments = Moments::new(times, series, rate);
    let [u, v] = AXES.map(|axis| (axis, 0));
    let ridge = RIDGE * (moments.0[0][4] + moments.0[0][7]);
    let (uu, vv) = (moments.covariance(u, u) + ridge, moments.covariance(v, v) + ridge);
    let uv = moments.covariance(u, v);
    let scale = (uu * vv - uv * uv).recip();
    let divide = |[x, y]: [f64; 2]| c64::new(vv * x - uv * y, uu * y - uv * x) * scale;

    let a = divide([moments.covariance_with_data(u), moments.covariance_with_data(v)]);
    let with_residual =
        |term| moments.covariance_with_data(term) - moments.covariance((a, 0), term);
    // The curve's derivatives along the rate's axes, and their mixed terms with those of `a`.
    let slopes = AXES.map(|axis| (a * axis, 1));
    let mixed = [0, 1].map(|i| {
        AXES.map(|axis| {
            moments.covariance((axis, 0), slopes[i]) - with_residual((axis * AXES[i], 1))
        })
    });
    // The Hessian with `a` eliminated: a Schur complement.
    let curvature = |i: usize, j: usize| {
        let through_a = divide(mixed[j]);
        moments.covariance(slopes[i], slopes[j])
            - with_residual((a * AXES[i] * AXES[j], 2))
            - (mixed[i][0] * through_a.re + mixed[i][1] * through_a.im)
    };
    let cross = curvature(0, 1);
    Solution {
        rate,
        coefficient: a,
        baseline: series.level - moments.mean((a, 0)),
        explained: moments.covariance_with_data((a, 0)),
        gradient: slopes.map(with_residual),
        curvature: [[curvature(0, 0), cross], [cross, curvature(1, 1)]],
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rhythm::series::Sampling;
    use crate::table::Design;

    #[test]
    fn derivatives_match_finite_differences() {
        let times = [0.0, 2.0, 2.0, 5.0, 9.0, 10.0, 17.0, 23.0, 30.0];
        let sampling = Sampling::new(Design::at_times(&times).time_points().unwrap());
        let series = sampling.series(&[0.3, 1.0, 1.4, -0.2, -1.1, 0.1, 0.9, 2.0, -0.7], false);
        let at = |rate| solve(&sampling.times, &series, rate);
        let (rate, h) = (c64::new(0.02, 0.31), 1e-6);
        let here = at(rate);
        for (i, axis) in AXES.into_iter().enumerate() {
            let (before, after) = (at(rate - axis * h), at(rate + axis * h));
            let slope = (after.explained - before.explained) / (4.0 * h);
            assert!((slope - here.gradient[i]).abs() < 1e-6);
            for j in 0..2 {
                let curvature = (before.gradient[j] - after.gradient[j]) / (2.0 * h);
                assert!((curvature - here.curvature[i][j]).abs() < 1e-5);
            }
        }
    }
}
