//! k-means: greedy k-means++ starts (Arthur and Vassilvitskii 2007), then Lloyd's steps.

use fearless_simd::{Level, dispatch, f32x16, prelude::*, u32x16};
use ndarray::{Array2, ArrayView2, Axis, CowArray, Ix2};
use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rayon::prelude::*;

use super::{Clustering, ROW_MAJOR, squared_distance};
use crate::error::ensure;
use crate::stats::basis::subtract;
use crate::{Partition, Result, random};

const MAX_STEPS: usize = 300;
/// Steps end when the centres' squared movement is below this share of a coordinate's variance.
const TOLERANCE: f64 = 1e-4;
/// Points that are compared with a centre at once.
const LANES: usize = 16;
/// Centres that are compared with those points at once.
const CENTRES: usize = 5;

/// A k-means clustering. It has fewer than k clusters only if there are fewer different points.
pub type KMeans = Clustering;

/// Points that are ready to be clustered, any number of times.
pub struct Points<'a> {
    values: CowArray<'a, f64, Ix2>,
    mean: Vec<f64>,
    /// The root mean square of a centred coordinate.
    spread: f64,
    /// The points, centred and divided by `spread` so that f32 serves: by block, then coordinate.
    blocks: Vec<[f32; LANES]>,
    /// The squared length of each of those, by block.
    squares: Vec<[f32; LANES]>,
}

/// Each point's nearest centre, and the squared distance to it in units of `spread`.
struct Nearest {
    labels: Vec<u32>,
    distances: Vec<f32>,
}

impl<'a> Points<'a> {
    /// Takes each row as a point.
    ///
    /// # Errors
    /// If there are none, or a value is missing.
    pub fn new(values: ArrayView2<'a, f64>) -> Result<Self> {
        ensure!(!values.is_empty(), "there is nothing to cluster");
        let (n, dimensions) = values.dim();
        let values = match values.is_standard_layout() {
            true => CowArray::from(values),
            false => CowArray::from(values.as_standard_layout().into_owned()),
        };
        let points = || values.as_slice().expect(ROW_MAJOR).chunks_exact(dimensions);
        let mut mean = vec![0.0; dimensions];
        points().for_each(|point| subtract(&mut mean, -1.0, point));
        mean.iter_mut().for_each(|sum| *sum /= n as f64);
        let total: f64 = points().map(|point| squared_distance(point, &mean)).sum();
        ensure!(total.is_finite(), "k-means cannot use missing values; impute them first");
        let spread = (total / values.len() as f64).sqrt().max(f64::MIN_POSITIVE);
        let mut blocks = vec![[0.0; LANES]; n.div_ceil(LANES) * dimensions];
        for (index, point) in points().enumerate() {
            let block = &mut blocks[index / LANES * dimensions..];
            for ((cells, value), mean) in block.iter_mut().zip(point).zip(&mean) {
                cells[index % LANES] = ((value - mean) * spread.recip()) as f32;
            }
        }
        let add_squares = |sums: [f32; LANES], cells: &[f32; LANES]| {
            std::array::from_fn(|lane| sums[lane] + cells[lane] * cells[lane])
        };
        let squares = blocks.chunks(dimensions).map(|b| b.iter().fold([0.0; LANES], add_squares));
        let squares = squares.collect();
        Ok(Self { values, mean, spread, blocks, squares })
    }

    /// The best of several starts, which run in parallel.
    ///
    /// # Errors
    /// If `k` is 0 or more than there are points.
    pub fn kmeans(&self, k: usize, starts: usize, seed: u64) -> Result<KMeans> {
        let n = self.values.nrows();
        ensure!((1..=n).contains(&k), "cannot make {k} clusters of {n} features");
        let run = |start| {
            let chosen = self.spread_out(k, &mut random::stream(seed, "k-means", &[start]));
            self.kmeans_from(self.values.select(Axis(0), &chosen))
        };
        let runs = (0..starts.max(1) as u64).into_par_iter().map(run);
        Ok(runs
            .reduce_with(|a, b| if b.within < a.within { b } else { a })
            .expect("there is a start"))
    }

    /// Lloyd's steps from these centres, on one thread.
    pub fn kmeans_from(&self, centres: Array2<f64>) -> KMeans {
        const UNASSIGNED: u32 = u32::MAX;
        let mut labels = vec![UNASSIGNED; self.values.nrows()];
        let (k, dimensions) = centres.dim();
        let (mut sums, mut sizes) = (vec![vec![0.0; dimensions]; k], vec![0_usize; k]);
        let cells = self.values.as_slice().expect(ROW_MAJOR);
        let point = |index: usize| &cells[index * dimensions..][..dimensions];
        let mut centres: Vec<Vec<f64>> = centres.rows().into_iter().map(|c| c.to_vec()).collect();
        for _ in 0..MAX_STEPS {
            let mut nearest = self.nearest(&centres);
            nearest.fill_empty_clusters(k, |index, label| {
                squared_distance(point(index), &centres[label]) / self.spread / self.spread
            });
            // Only the points that changed sides change the sums.
            for (index, (old, &new)) in labels.iter_mut().zip(&nearest.labels).enumerate() {
                if *old != new {
                    if *old != UNASSIGNED {
                        subtract(&mut sums[*old as usize], 1.0, point(index));
                        sizes[*old as usize] -= 1;
                    }
                    subtract(&mut sums[new as usize], -1.0, point(index));
                    sizes[new as usize] += 1;
                    *old = new;
                }
            }
            let mut movement = 0.0;
            for (cluster, &size) in sizes.iter().enumerate().filter(|(_, size)| **size > 0) {
                let mean: Vec<f64> = sums[cluster].iter().map(|sum| sum / size as f64).collect();
                movement += squared_distance(&mean, &centres[cluster]);
                centres[cluster] = mean;
            }
            if movement <= TOLERANCE * self.spread * self.spread {
                break;
            }
        }

        let cost = |(index, &label)| squared_distance(point(index), &centres[label as usize]);
        let within = labels.iter().enumerate().map(cost).sum();
        let partition = Partition::from_labels(labels.clone());
        let order: Vec<_> =
            partition.members().iter().map(|m| labels[m[0] as usize] as usize).collect();
        let centres =
            Array2::from_shape_fn((order.len(), dimensions), |(c, j)| centres[order[c]][j]);
        KMeans { centres, partition, within }
    }

    /// Draws each next centre by squared distance from those before, the best of a few tries.
    fn spread_out(&self, k: usize, rng: &mut ChaCha8Rng) -> Vec<usize> {
        let n = self.values.nrows();
        let mut chosen = vec![rng.random_range(0..n)];
        let mut distances = self.nearest(&[self.values.row(chosen[0]).to_vec()]).distances;
        let mut totals = vec![0.0; n];
        while chosen.len() < k {
            let mut total = 0.0;
            for (running, &distance) in totals.iter_mut().zip(&distances) {
                total += f64::from(distance);
                *running = total;
            }
            let draw = |_| {
                let target = rng.random::<f64>() * total;
                totals.partition_point(|&running| running <= target).min(n - 1)
            };
            let tries: [usize; CENTRES] = std::array::from_fn(draw);
            let centres = self.pack(&tries.map(|point| self.values.row(point).to_vec()));
            let (best, closer) =
                dispatch!(Level::new(), simd => self.best_try(simd, &centres, &distances));
            chosen.push(tries[best]);
            distances = closer;
        }
        chosen
    }

    /// Which of a group of centres most lowers the sum of `distances`, and what they become.
    #[inline(always)]
    fn best_try<S: Simd>(
        &self,
        simd: S,
        centres: &[[f32; CENTRES]],
        distances: &[f32],
    ) -> (usize, Vec<f32>) {
        let mut lowered = vec![[[0.0; LANES]; CENTRES]; self.squares.len()];
        let mut sums = [f32x16::splat(simd, 0.0); CENTRES];
        for (block, (lowered, before)) in
            lowered.iter_mut().zip(distances.as_chunks().0).enumerate()
        {
            for (index, distance) in self.distances(simd, block, centres).into_iter().enumerate() {
                let distance = distance.min(f32x16::load_array_ref(simd, before));
                sums[index] += distance;
                lowered[index] = distance.to_array();
            }
        }
        let sums = sums.map(|sum| sum.as_slice().iter().sum::<f32>());
        let best = (0..CENTRES).min_by(|&a, &b| sums[a].total_cmp(&sums[b])).unwrap_or(0);
        (best, lowered.iter().flat_map(|block| block[best]).collect())
    }

    /// `distances` is padded with zeros to whole blocks.
    fn nearest(&self, centres: &[Vec<f64>]) -> Nearest {
        let (packed, n) = (self.pack(centres), self.values.nrows());
        let (mut labels, mut distances) =
            (Vec::with_capacity(n + LANES), Vec::with_capacity(n + LANES));
        dispatch!(Level::new(), simd => for block in 0..self.squares.len() {
            let (mut least, mut label) = (f32x16::splat(simd, f32::MAX), u32x16::splat(simd, 0));
            for (group, first) in packed.chunks(self.mean.len() + 1).zip((0..).step_by(CENTRES)) {
                for (distance, index) in self.distances(simd, block, group).into_iter().zip(first..) {
                    label = distance.simd_lt(least).select(u32x16::splat(simd, index), label);
                    least = least.min(distance);
                }
            }
            labels.extend(label.to_array());
            distances.extend(least.to_array());
        });
        labels.truncate(n);
        distances[n..].fill(0.0);
        Nearest { labels, distances }
    }

    /// Groups of centres, scaled like the points: each coordinate times -2, then the squared
    /// length. A short group is filled with centres that are far from everything.
    fn pack(&self, centres: &[Vec<f64>]) -> Vec<[f32; CENTRES]> {
        let (k, dimensions) = (centres.len(), self.mean.len());
        let mut packed = vec![[0.0; CENTRES]; k.div_ceil(CENTRES) * (dimensions + 1)];
        for (index, centre) in centres.iter().enumerate() {
            let group = &mut packed[index / CENTRES * (dimensions + 1)..];
            for (axis, (value, mean)) in centre.iter().zip(&self.mean).enumerate() {
                let scaled = ((value - mean) * self.spread.recip()) as f32;
                group[axis][index % CENTRES] = -2.0 * scaled;
                group[dimensions][index % CENTRES] += scaled * scaled;
            }
        }
        let last = packed.len() - 1;
        packed[last][(k - 1) % CENTRES + 1..].fill(f32::MAX);
        packed
    }

    /// |x|² - 2 x·c + |c|² for a block of points and a group of centres.
    #[inline(always)]
    fn distances<S: Simd>(
        &self,
        simd: S,
        block: usize,
        group: &[[f32; CENTRES]],
    ) -> [f32x16<S>; CENTRES] {
        let dimensions = self.mean.len();
        let mut sums = [f32x16::load_array_ref(simd, &self.squares[block]); CENTRES];
        for (points, centres) in self.blocks[block * dimensions..][..dimensions].iter().zip(group) {
            let points = f32x16::load_array_ref(simd, points);
            for (sum, &centre) in sums.iter_mut().zip(centres) {
                *sum = points.mul_add(centre, *sum);
            }
        }
        for (sum, square) in sums.iter_mut().zip(group[dimensions]) {
            *sum = (*sum + square).max(0.0);
        }
        sums
    }
}

impl Nearest {
    /// Gives each empty cluster the point that is farthest from its centre, if any is off it.
    /// `get_distance(point, cluster)` decides that in f64, since the f32 error grows with the
    /// number of dimensions.
    fn fill_empty_clusters(&mut self, k: usize, get_distance: impl Fn(usize, usize) -> f64) {
        const ROUNDING: f32 = 1e-4;
        let mut used = vec![false; k];
        self.labels.iter().for_each(|&label| used[label as usize] = true);
        for cluster in (0..k).filter(|&cluster| !used[cluster]) {
            let distances = self.distances.iter_mut().enumerate().filter(|(point, distance)| {
                **distance > ROUNDING
                    && get_distance(*point, self.labels[*point] as usize) > f64::from(ROUNDING)
            });
            if let Some((point, distance)) = distances.max_by(|a, b| a.1.total_cmp(b.1)) {
                (self.labels[point], *distance) = (cluster as u32, 0.0);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn centres_and_cost_are_those_worked_out_by_hand() {
        let values = array![[0.0, 0.0], [10.0, 1.0], [0.0, 2.0], [10.0, 3.0], [10.0, 5.0]];
        let found = Points::new(values.view()).unwrap().kmeans(2, 3, 0).unwrap();
        assert_eq!(found.partition.labels(), [1, 0, 1, 0, 0]);
        assert_eq!((found.centres, found.within), (array![[10.0, 3.0], [0.0, 1.0]], 10.0));
    }

    #[test]
    fn planted_clusters_are_found_at_any_offset_and_scale() {
        for seed in 0..20 {
            let mut rng = random::stream(seed, "blobs", &[]);
            let (k, n) = (rng.random_range(1..13), rng.random_range(30..200));
            let scale = 10_f64.powi(rng.random_range(-30..30));
            let cell = |(point, axis)| f64::from(point % k == axis) + 0.05 * rng.random::<f64>();
            let values = (Array2::from_shape_fn((n, k + 2), cell) + 1e6) * scale;
            let found = Points::new(values.view()).unwrap().kmeans(k, 5, seed).unwrap();
            let planted = Partition::from_labels((0..n).map(|point| (point % k) as u32).collect());
            assert_eq!(found.partition, planted, "seed {seed}");
        }
    }

    #[test]
    fn no_cluster_is_empty_unless_points_coincide() {
        let values = array![[0.0], [0.0], [1.0], [1.0], [5.0]];
        let points = Points::new(values.view()).unwrap();
        assert_eq!(points.kmeans_from(array![[0.0], [50.0], [60.0]]).partition.sizes(), [2, 2, 1]);
        assert_eq!(points.kmeans(5, 2, 0).unwrap().partition.sizes(), [2, 2, 1]);
        assert!(points.kmeans(6, 1, 0).is_err());
    }
}
