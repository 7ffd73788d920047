//! Filling gaps from the nearest rows (Troyanskaya et al. 2001).

use fearless_simd::{Level, dispatch, prelude::*};
use ndarray::Array2;
use rayon::prelude::*;

use super::{rows, rows_mut};
use crate::error::ensure;
use crate::stats::summary::{has_gaps, mean, observed};
use crate::text::count;
use crate::{Progress, Result};

/// How many rows a gap is averaged from.
const NEIGHBOURS: usize = 10;
/// Unless they are half of the table, fewer complete rows than this leave many rows with no near one.
const AMPLE_DONORS: usize = 1000;
/// Donors compared at once, one to a lane, in enough vectors to hide the latency of a sum.
const VECTORS: usize = 8;
/// Rows that share each pass over the donors.
const ROWS: usize = 32;

/// The nearest donors so far: their distances, ascending, and their numbers.
type Nearest = [(f64, usize); NEIGHBOURS];

/// Fills the gaps from the complete rows or, if those are too few, from all rows.
pub(super) fn impute(values: &mut Array2<f64>, progress: &dyn Progress) -> Result<()> {
    let all = values.nrows();
    ensure!(
        all > NEIGHBOURS,
        "imputing takes more than {NEIGHBOURS} rows, and there are {all}; pass --impute none"
    );
    let gapped = rows(values).filter(|row| has_gaps(row)).count();
    let gaps = values.iter().filter(|x| x.is_nan()).count();
    log::info!("imputing {} in {}", count(gaps, "cell"), count(gapped, "row"));
    progress.stage("imputing", gapped as u64);
    if all - gapped >= (all / 2).clamp(NEIGHBOURS, AMPLE_DONORS) {
        fill::<false>(values, progress);
    } else {
        log::info!("few rows are complete, so rows with gaps serve as neighbours too");
        fill::<true>(values, progress);
    }
    Ok(())
}

/// Fills each gap with the mean of what the nearest rows have there, whether or not they are
/// complete. If none has it, the gap gets the mean of its own row.
pub(crate) fn fill_gaps(values: &mut Array2<f64>) {
    if rows(values).any(has_gaps) {
        fill::<true>(values, &());
    }
}

/// With `GAPS`, every row is a donor; else only the complete ones.
fn fill<const GAPS: bool>(values: &mut Array2<f64>, progress: &dyn Progress) {
    let level = Level::new();
    let tile = VECTORS * dispatch!(level, simd => lanes(simd));
    // Sample by sample within a tile. Donors past the last are NaN, which is never near.
    let transposed = |donors: &[&[f64]]| {
        let cell = |at: usize| donors.get(at % tile).map_or(f64::NAN, |donor| donor[at / tile]);
        (0..tile * donors[0].len()).map(cell).collect()
    };
    let donors: Vec<_> = rows(values).filter(|row| GAPS || !has_gaps(row)).collect();
    let tiles: Vec<Vec<f64>> = donors.par_chunks(tile).map(transposed).collect();

    let mut gapped: Vec<_> =
        rows_mut(values).enumerate().filter(|(_, row)| has_gaps(row)).collect();
    gapped.par_chunks_mut(ROWS).for_each(|rows| {
        let mut nearest = vec![[(f64::INFINITY, 0); NEIGHBOURS]; rows.len()];
        dispatch!(level, simd => for (cells, first) in tiles.iter().zip((0..).step_by(tile)) {
            for ((own, row), nearest) in rows.iter().zip(&mut nearest) {
                let distances = distances::<_, GAPS>(simd, row, cells);
                offer(simd, distances, first, GAPS.then_some(*own), nearest);
            }
        });
        for ((_, row), nearest) in rows.iter_mut().zip(nearest) {
            let own_mean = mean(observed(&**row));
            for (column, gap) in row.iter_mut().enumerate().filter(|(_, x)| x.is_nan()) {
                let found = nearest.iter().filter(|near| near.0.is_finite());
                let near = mean(found.map(|&(_, at)| tiles[at / tile][column * tile + at % tile]));
                *gap = if near.is_nan() { own_mean } else { near };
            }
        }
        progress.advance(rows.len() as u64);
    });
}

fn lanes<S: Simd>(_: S) -> usize {
    S::f64s::LEN
}

/// The squared differences from a row to a tile of donors, over the cells that both have: their
/// mean if the donors have `GAPS`, else their sum.
#[inline(always)]
fn distances<S: Simd, const GAPS: bool>(simd: S, row: &[f64], tile: &[f64]) -> [S::f64s; VECTORS] {
    let (lanes, zero) = (S::f64s::LEN, S::f64s::splat(simd, 0.0));
    let (mut sums, mut counts) = ([zero; VECTORS], [zero; VECTORS]);
    for (&own, cells) in row.iter().zip(tile.chunks_exact(VECTORS * lanes)) {
        if !own.is_nan() {
            for (at, cells) in cells.chunks_exact(lanes).enumerate() {
                let difference = S::f64s::from_slice(simd, cells) - own;
                let sum = difference.mul_add(difference, sums[at]);
                if GAPS {
                    let is_shared = difference.simd_eq(difference);
                    sums[at] = is_shared.select(sum, sums[at]);
                    counts[at] = is_shared.select(counts[at] + 1.0, counts[at]);
                } else {
                    sums[at] = sum;
                }
            }
        }
    }
    for at in (0..VECTORS).filter(|_| GAPS) {
        sums[at] /= counts[at];
    }
    sums
}

/// Offers a tile's donors, numbered from `first`, to a row that may be the donor `itself`.
#[inline(always)]
fn offer<S: Simd>(
    _: S,
    distances: [S::f64s; VECTORS],
    first: usize,
    itself: Option<usize>,
    nearest: &mut Nearest,
) {
    let mut nearer = 0;
    for (at, distances) in distances.iter().enumerate() {
        nearer |= distances.simd_lt(nearest[NEIGHBOURS - 1].0).to_bitmask() << (at * S::f64s::LEN);
    }
    while nearer != 0 {
        let at = nearer.trailing_zeros() as usize;
        nearer &= nearer - 1;
        let distance = distances[at / S::f64s::LEN].as_slice()[at % S::f64s::LEN];
        let place = nearest.iter().filter(|known| known.0 <= distance).count();
        if place < NEIGHBOURS && itself != Some(first + at) {
            nearest.copy_within(place..NEIGHBOURS - 1, place + 1);
            nearest[place] = (distance, first + at);
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::random;

    #[test]
    fn gaps_match_a_plain_search_with_ties_to_the_earlier_row() {
        // Most rows of the narrow table are complete, and none of the wide one.
        for (samples, share) in [(7, 0.05), (60, 0.3)] {
            let mut rng = random::stream(0, "test", &[]);
            let cell =
                |_| if rng.random_bool(share) { f64::NAN } else { rng.random_range(0..5).into() };
            let before = Array2::from_shape_fn((301, samples), cell);
            let mut after = before.clone();
            impute(&mut after, &()).unwrap();
            for (row, own) in before.rows().into_iter().enumerate() {
                let serves = |&at: &usize| samples == 60 || !before.row(at).sum().is_nan();
                let others = (0..301).filter(|&at| at != row).filter(serves);
                let distance = |at| (mean((&before.row(at) - &own).pow2()), at);
                let mut donors: Vec<_> = others.map(distance).collect();
                donors.sort_by(|a, b| a.0.total_cmp(&b.0));
                for (column, &cell) in own.iter().enumerate() {
                    let near = mean(donors[..10].iter().map(|&(_, at)| before[[at, column]]));
                    assert_eq!(after[[row, column]], if cell.is_nan() { near } else { cell });
                }
            }
        }
    }

    #[test]
    fn a_few_complete_rows_do_not_spoil_the_rest() {
        let mut rng = random::stream(0, "levels", &[]);
        let level = |row: usize| (row % 30) as f64;
        let cell = |(row, _)| match row >= 12 && rng.random_bool(0.2) {
            true => f64::NAN,
            false => level(row) + rng.random_range(-0.1..0.1),
        };
        let mut values = Array2::from_shape_fn((600, 40), cell);
        impute(&mut values, &()).unwrap();
        assert!(values.indexed_iter().all(|((row, _), value)| (value - level(row)).abs() < 0.1));
    }

    #[test]
    fn a_gap_that_no_neighbour_can_fill_gets_the_mean_of_its_row() {
        const NA: f64 = f64::NAN;
        let mut values = ndarray::array![[1.0, 3.0, NA], [8.0, NA, NA], [NA, NA, 5.0]];
        assert!(impute(&mut values, &()).is_err());
        fill_gaps(&mut values);
        assert_eq!(values, ndarray::array![[1.0, 3.0, 2.0], [8.0, 3.0, 8.0], [5.0, 5.0, 5.0]]);
    }
}
