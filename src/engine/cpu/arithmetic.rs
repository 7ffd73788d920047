//! The innermost loops, which accumulate the terms of a strip's scores.

use fearless_simd::prelude::*;

use super::scorer::{STRIP, Strip};
use crate::engine::correlation::MIN_VARIANCE_FRACTION;
use crate::engine::{Correlation, Dtw, MIN_SAMPLE_COUNT};
use crate::stats::elementary::{exp2, log2};

/// Defines how two vectors of words are accumulated, and how the sum converts to similarities.
pub(super) trait Arithmetic: Copy {
    fn add_term<S: Simd>(a: S::u32s, b: S::u32s, sum: S::u32s) -> S::u32s;

    fn finish<S: Simd>(self, sum: S::u32s) -> S::f32s;
}

#[derive(Clone, Copy)]
pub(super) struct Float;

impl Arithmetic for Float {
    #[inline(always)]
    fn add_term<S: Simd>(a: S::u32s, b: S::u32s, sum: S::u32s) -> S::u32s {
        a.bitcast::<S::f32s>().mul_add(b.bitcast::<S::f32s>(), sum.bitcast::<S::f32s>()).bitcast()
    }

    #[inline(always)]
    fn finish<S: Simd>(self, sum: S::u32s) -> S::f32s {
        sum.bitcast()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Fixed(pub f32);

impl Arithmetic for Fixed {
    #[inline(always)]
    fn add_term<S: Simd>(a: S::u32s, b: S::u32s, sum: S::u32s) -> S::u32s {
        sum + a
            .bitcast::<S::i16s>()
            .pairwise_dot_product(b.bitcast::<S::i16s>())
            .bitcast::<S::u32s>()
    }

    #[inline(always)]
    fn finish<S: Simd>(self, sum: S::u32s) -> S::f32s {
        sum.bitcast::<S::i32s>().to_float::<S::f32s>() * self.0
    }
}

/// The `ORDER`-norm of the differences. `ORDER` 0 is the maximum norm.
#[derive(Clone, Copy)]
pub(super) struct DifferenceNorm<const ORDER: u8>;

impl<const ORDER: u8> Arithmetic for DifferenceNorm<ORDER> {
    #[inline(always)]
    fn add_term<S: Simd>(a: S::u32s, b: S::u32s, sum: S::u32s) -> S::u32s {
        let (difference, sum) =
            (a.bitcast::<S::f32s>() - b.bitcast::<S::f32s>(), sum.bitcast::<S::f32s>());
        match ORDER {
            0 => sum.max(difference.abs()),
            1 => sum + difference.abs(),
            2 => difference.mul_add(difference, sum),
            _ => (difference * difference).mul_add(difference.abs(), sum),
        }
        .bitcast()
    }

    #[inline(always)]
    fn finish<S: Simd>(self, sum: S::u32s) -> S::f32s {
        let sums = sum.bitcast::<S::f32s>();
        if ORDER == 2 { -sums.sqrt() } else { -sums }
    }
}

/// Finishes a strip of `DifferenceNorm<3>`. The roots vectorise only in a separate loop.
#[inline(always)]
pub(super) fn take_cube_roots(strip: &mut Strip) {
    for similarity in strip.scores.as_flattened_mut() {
        let root = exp2(log2(similarity.abs()) / 3.0);
        *similarity = if similarity.abs() >= f32::MIN_POSITIVE { -root } else { 0.0 };
    }
}

/// Fills `strip` from its rows, `left`, and the panels of its columns, `right`.
#[inline(always)]
pub(super) fn fill<S: Simd, A: Arithmetic>(
    simd: S,
    arithmetic: A,
    left: [&[u32]; STRIP],
    right: &[u32],
    strip: &mut Strip,
) {
    let (lanes, depth) = (S::f32s::LEN, left[0].len());
    for first_column in strip.iter_chunk_offsets(2 * lanes) {
        let sums = compute_products::<S, A, 2>(
            simd,
            left,
            &right[first_column * depth..][..2 * lanes * depth],
        );
        for (scores, sums) in strip.scores.iter_mut().zip(sums) {
            for (scores, sum) in
                scores[first_column..][..2 * lanes].chunks_exact_mut(lanes).zip(sums)
            {
                arithmetic.finish::<S>(sum).store_slice(scores);
            }
        }
    }
}

/// Like [`fill`], over each pair's complete samples. A row holds its values, their squares, and
/// ones, with zeros for a missing value. A pair for which f32 is too inaccurate gets NaN.
#[inline(always)]
pub(super) fn fill_pairwise<S: Simd>(
    simd: S,
    kind: Correlation,
    left: [&[u32]; STRIP],
    right: &[u32],
    strip: &mut Strip,
) {
    const VALUES: usize = 0;
    const SQUARES: usize = 1;
    const ONES: usize = 2;
    let (lanes, sample_count) = (S::f32s::LEN, left[0].len() / 3);
    let centring = S::f32s::splat(simd, kind.is_centred().into());
    for first_column in strip.iter_chunk_offsets(2 * lanes) {
        let mut sums = [[[S::u32s::splat(simd, 0); 2]; STRIP]; 6];
        let parts = [
            (ONES, ONES),
            (VALUES, ONES),
            (ONES, VALUES),
            (SQUARES, ONES),
            (ONES, SQUARES),
            (VALUES, VALUES),
        ];
        for (sums, (row_part, column_part)) in sums.iter_mut().zip(parts) {
            let panel = &right[(3 * first_column + 2 * lanes * column_part) * sample_count..]
                [..2 * lanes * sample_count];
            *sums = compute_products::<S, Float, 2>(
                simd,
                left.map(|row| &row[row_part * sample_count..]),
                panel,
            );
        }
        for (row, scores) in strip.scores.iter_mut().enumerate() {
            for (half, scores) in
                scores[first_column..][..2 * lanes].chunks_exact_mut(lanes).enumerate()
            {
                let [n, sx, sy, xx, yy, xy]: [S::f32s; 6] = std::array::from_fn(
                    #[inline(always)]
                    |part| sums[part][row][half].bitcast(),
                );
                let centring = centring / n;
                let (vx, vy) = (xx - sx * sx * centring, yy - sy * sy * centring);
                let is_accurate = n.simd_ge(MIN_SAMPLE_COUNT as f32)
                    & vx.simd_gt(xx * MIN_VARIANCE_FRACTION + 1e-15)
                    & vy.simd_gt(yy * MIN_VARIANCE_FRACTION + 1e-15);
                let r = (xy - sx * sy * centring) / (vx * vy).sqrt();
                is_accurate.select(r, S::f32s::splat(simd, f32::NAN)).store_slice(scores);
            }
        }
    }
}

/// Like [`fill`] for DTW, with one pair per lane. Columns have `length` points.
#[inline(always)]
pub(super) fn fill_dtw<S: Simd>(
    simd: S,
    dtw: &Dtw,
    left: [&[u32]; STRIP],
    right: &[u32],
    length: usize,
    strip: &mut Strip,
) {
    let (lanes, infinity) = (S::f32s::LEN, S::f32s::splat(simd, f32::INFINITY));
    let (mut y, mut scratch) = (vec![[infinity]; length], Vec::new());
    for first_column in strip.iter_chunk_offsets(lanes) {
        for (index, point) in y.iter_mut().enumerate() {
            *point = [load_column_points(simd, right, length, first_column, index)];
        }
        let distances = dtw.run::<S, _, true, STRIP, 1>(
            infinity,
            left[0].len(),
            #[inline(always)]
            |i| splat_points(simd, left, i),
            &y,
            &mut scratch,
        );
        for (scores, distances) in strip.scores.iter_mut().zip(distances) {
            (-distances).store_slice(&mut scores[first_column..][..lanes]);
        }
    }
}

/// Loads point `i` of the columns from `first_column`, from `panels` of series with `length`
/// points.
#[inline(always)]
pub(super) fn load_column_points<S: Simd>(
    simd: S,
    panels: &[u32],
    length: usize,
    first_column: usize,
    i: usize,
) -> S::f32s {
    let (lanes, width) = (S::f32s::LEN, 2 * S::f32s::LEN);
    let offset = (first_column / width * length + i) * width + first_column % width;
    S::u32s::from_slice(simd, &panels[offset..][..lanes]).bitcast()
}

/// Broadcasts point `i` of each row to every lane.
#[inline(always)]
pub(super) fn splat_points<S: Simd>(simd: S, rows: [&[u32]; STRIP], i: usize) -> [S::f32s; STRIP] {
    let mut points = [S::f32s::splat(simd, 0.0); STRIP];
    for (point, row) in points.iter_mut().zip(rows) {
        *point = S::f32s::splat(simd, f32::from_bits(row[i]));
    }
    points
}

/// Accumulates the terms of `STRIP` rows with a `panel` of columns that is `VECTORS` wide.
#[inline(always)]
pub(super) fn compute_products<S: Simd, A: Arithmetic, const VECTORS: usize>(
    simd: S,
    mut left: [&[u32]; STRIP],
    panel: &[u32],
) -> [[S::u32s; VECTORS]; STRIP] {
    let lanes = S::u32s::LEN;
    let steps = panel.chunks_exact(VECTORS * lanes);
    let depth = steps.len();
    for row in &mut left {
        *row = &row[..depth];
    }
    let zero = S::u32s::splat(simd, 0);
    let mut sums = [[zero; VECTORS]; STRIP];
    for (step, words) in (0..depth).zip(steps) {
        let mut right = [zero; VECTORS];
        for (vector, words) in right.iter_mut().zip(words.chunks_exact(lanes)) {
            *vector = S::u32s::from_slice(simd, words);
        }
        for (sums, row) in sums.iter_mut().zip(left) {
            let word = S::u32s::splat(simd, row[step]);
            for (sum, vector) in sums.iter_mut().zip(right) {
                *sum = A::add_term::<S>(word, vector, *sum);
            }
        }
    }
    sums
}
