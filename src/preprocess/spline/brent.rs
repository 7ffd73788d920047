//! Brent's (1973) search for a local minimum: parabolas where they help, else golden sections.

/// The place of a minimum of `f` between `low` and `high`, to about `tolerance`.
pub(super) fn minimise(
    mut f: impl FnMut(f64) -> f64,
    [mut low, mut high]: [f64; 2],
    tolerance: f64,
) -> f64 {
    const GOLDEN: f64 = 0.381_966_011_250_105_1;
    let start = low + GOLDEN * (high - low);
    // The three best places so far and their values, best first.
    let mut best = [(start, f(start)); 3];
    let (mut step, mut step_before) = (0.0_f64, 0.0_f64);
    loop {
        let [(x, fx), (w, fw), (v, fv)] = best;
        let (middle, least_step) = (low.midpoint(high), 2e-8 * x.abs() + tolerance / 3.0);
        if (x - middle).abs() <= 2.0 * least_step - 0.5 * (high - low) {
            return x;
        }
        let (r, q) = ((x - w) * (fx - fv), (x - v) * (fx - fw));
        let to_vertex = ((x - w) * r - (x - v) * q) / (2.0 * (q - r));
        let is_shrinking =
            step_before.abs() > least_step && to_vertex.abs() < 0.5 * step_before.abs();
        let room = (x + to_vertex - low).min(high - x - to_vertex);
        if is_shrinking && room > 0.0 {
            step_before = step;
            step =
                if room < 2.0 * least_step { least_step.copysign(middle - x) } else { to_vertex };
        } else {
            step_before = if x < middle { high - x } else { low - x };
            step = GOLDEN * step_before;
        }

        let u = x + step.abs().max(least_step).copysign(step);
        let new = (u, f(u));
        if new.1 <= fx {
            *(if u < x { &mut high } else { &mut low }) = x;
            best = [new, best[0], best[1]];
        } else {
            *(if u < x { &mut low } else { &mut high }) = u;
            if new.1 <= fw || w == x {
                best = [best[0], new, best[1]];
            } else if new.1 <= fv || v == x || v == w {
                best[2] = new;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::minimise;

    #[test]
    fn minima_are_found_inside_and_at_the_ends() {
        let mut calls = 0;
        let counted = |x: f64| (calls += 1, x.exp() - 2.0 * x).1;
        assert!((minimise(counted, [-3.0, 3.0], 1e-6) - 2_f64.ln()).abs() < 1e-6);
        assert!(calls < 16, "golden sections alone would take 33, and this took {calls}");
        assert!((minimise(|x| -x, [0.0, 1.0], 1e-6) - 1.0).abs() < 1e-5);
    }
}
