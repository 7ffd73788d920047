//! The distances between all pairs of points, held once each.

use ndarray::ArrayView2;
use rayon::prelude::*;

use super::{ROW_MAJOR, squared_distance};
use crate::Result;
use crate::engine::Neighbour;
use crate::error::invalid;
use crate::memory::Bytes;

/// A condensed matrix: for each point in turn, its distances to the points after it.
#[derive(Debug, PartialEq)]
pub struct Distances {
    points: usize,
    pub(super) cells: Vec<f32>,
}

/// On all threads, since most of the time goes to faulting the new pages in.
impl Clone for Distances {
    fn clone(&self) -> Self {
        const CHUNK: usize = 1 << 20;
        let mut cells = vec![0.0; self.cells.len()];
        let chunks = cells.par_chunks_mut(CHUNK).zip(self.cells.par_chunks(CHUNK));
        chunks.for_each(|(to, from)| to.copy_from_slice(from));
        Self { points: self.points, cells }
    }
}

impl Distances {
    /// What it takes to fill and cluster the distances between this many points.
    pub fn memory(points: usize) -> Bytes {
        /// For the bands that fill the matrix, and the rows that linkage keeps at hand.
        const WORKSPACE: u64 = 64 << 20;
        let matrix = (size_of::<f32>() * start(points, points)) as u64;
        Bytes(matrix + matrix.min(WORKSPACE))
    }

    /// Room for the distances between this many points, all zero.
    ///
    /// # Errors
    /// If the system refuses the memory.
    pub fn zeros(points: usize) -> Result<Self> {
        let cells = bytemuck::allocation::try_zeroed_vec(start(points, points)).map_err(|()| {
            invalid!("there is not enough memory for {points} features' distances")
        })?;
        Ok(Self { points, cells })
    }

    /// Copies the cells right of the diagonal from a block of the square matrix, whose first cell
    /// is at `origin`. `distance` converts each score.
    pub fn fill(
        &mut self,
        origin: [usize; 2],
        block: ArrayView2<f32>,
        distance: impl Fn(f32) -> f32 + Sync,
    ) {
        let [first_row, first_column] = origin;
        let rows = self.rows_mut().enumerate().skip(first_row).zip(block.rows());
        Vec::from_iter(rows).into_par_iter().for_each(|((row, cells), scores)| {
            let skipped = (row + 1).saturating_sub(first_column).min(scores.len());
            let scores = scores.slice(ndarray::s![skipped..]);
            let cells = &mut cells[first_column.saturating_sub(row + 1)..][..scores.len()];
            ndarray::Zip::from(cells).and(scores).for_each(|cell, &score| *cell = distance(score));
        });
    }

    /// For each point, its distances to the points after it.
    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        let mut rest = self.cells.as_mut_slice();
        (0..self.points).rev().map_while(move |length| rest.split_off_mut(..length))
    }

    /// The number of points.
    pub fn points(&self) -> usize {
        self.points
    }

    /// The distance between two points, in either order.
    pub fn get(&self, a: usize, b: usize) -> f32 {
        self.cell(a, b).map_or(0.0, |cell| self.cells[cell])
    }

    /// Changes it, unless they are one point.
    pub(super) fn set(&mut self, a: usize, b: usize, distance: f32) {
        if let Some(cell) = self.cell(a, b) {
            self.cells[cell] = distance;
        }
    }

    fn cell(&self, a: usize, b: usize) -> Option<usize> {
        (a != b).then(|| start(self.points, a.min(b)) + a.abs_diff(b) - 1)
    }

    /// For each point, the `k` nearest others of its group, nearest first. A group is ascending.
    pub fn nearest_within<'a>(
        &self,
        groups: impl Iterator<Item = &'a [usize]>,
        k: usize,
    ) -> Vec<Vec<Neighbour>> {
        let search = |group: &[usize]| {
            // Each pair is read once, along the rows, and offered to both its points.
            let mut lists = vec![vec![(f32::INFINITY, 0); k.min(group.len() - 1)]; group.len()];
            let mut worst = vec![f32::INFINITY; group.len()];
            for (i, &a) in group.iter().enumerate() {
                let later = self.later(a);
                for (j, &b) in group.iter().enumerate().skip(i + 1) {
                    let distance = later[b - a - 1];
                    for (at, other) in [(i, b), (j, a)] {
                        if distance < worst[at] {
                            let list = &mut lists[at];
                            let place = list.partition_point(|known| known.0 <= distance);
                            list.insert(place, (distance, other as u32));
                            list.pop();
                            worst[at] = list.last().map_or(0.0, |last| last.0);
                        }
                    }
                }
            }
            lists
        };
        let (groups, mut nearest) = (Vec::from_iter(groups), vec![Vec::new(); self.points]);
        let lists: Vec<_> = groups.par_iter().map(|group| search(group)).collect();
        for (&point, list) in groups.into_iter().flatten().zip(lists.into_iter().flatten()) {
            let neighbour = |(score, column): (f32, u32)| Neighbour { column, score: score.into() };
            nearest[point] = list.into_iter().map(neighbour).collect();
        }
        nearest
    }

    /// For each ascending group, the sum of every point's distances to its members. The matrix is
    /// read only along its rows.
    pub(super) fn sums_to(&self, groups: &[Vec<usize>]) -> Vec<Vec<f32>> {
        const BAND: usize = 64;
        let to_earlier = |group: &Vec<usize>| {
            let mut sums = vec![0.0; self.points];
            for &member in group {
                let cells = sums[member + 1..].iter_mut().zip(self.later(member));
                cells.for_each(|(sum, &distance)| *sum += f64::from(distance));
            }
            sums.into_iter().map(|sum| sum as f32).collect()
        };
        let mut sums: Vec<Vec<f32>> = groups.par_iter().map(to_earlier).collect();
        let mut bands = Vec::from_iter((0..self.points).step_by(BAND).map(|_| Vec::new()));
        for sums in &mut sums {
            bands.iter_mut().zip(sums.chunks_mut(BAND)).for_each(|(band, part)| band.push(part));
        }
        bands.into_par_iter().enumerate().for_each(|(index, mut parts)| {
            for point in index * BAND..self.points.min((index + 1) * BAND) {
                let later = self.later(point);
                for (part, group) in parts.iter_mut().zip(groups) {
                    let members = &group[group.partition_point(|&member| member <= point)..];
                    let distances = members.iter().map(|&at| f64::from(later[at - point - 1]));
                    part[point % BAND] += distances.sum::<f64>() as f32;
                }
            }
        });
        sums
    }

    /// A point's distances to those after it.
    fn later(&self, point: usize) -> &[f32] {
        &self.cells[start(self.points, point)..start(self.points, point + 1)]
    }

    /// Euclidean distances between a few of the rows of `values`.
    pub(super) fn euclidean(values: ArrayView2<f64>, rows: &[usize]) -> Self {
        let row = |index| values.row(index).to_slice().expect(ROW_MAJOR);
        Self::among(rows, |a, b| squared_distance(row(a), row(b)).sqrt() as f32)
    }

    /// The distances between just these points.
    pub(super) fn select(&self, points: &[usize]) -> Self {
        Self::among(points, |a, b| self.get(a, b))
    }

    pub(super) fn among(points: &[usize], distance: impl Fn(usize, usize) -> f32 + Sync) -> Self {
        let n = points.len();
        let mut distances = Self { points: n, cells: vec![0.0; start(n, n)] };
        let rows: Vec<_> = distances.rows_mut().collect();
        rows.into_par_iter().enumerate().for_each(|(index, cells)| {
            for (cell, &other) in cells.iter_mut().zip(&points[index + 1..]) {
                *cell = distance(points[index], other);
            }
        });
        distances
    }
}

/// Where the row of `point` starts, in the condensed matrix of `points`.
pub(super) fn start(points: usize, point: usize) -> usize {
    point * points - point * (point + 1) / 2
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, s};

    use super::*;

    #[test]
    fn blocks_fill_their_cells_of_the_upper_triangle() {
        let square = Array2::from_shape_fn((5, 5), |(a, b)| (10 * a.min(b) + a.max(b)) as f32);
        let mut distances = Distances::zeros(5).unwrap();
        distances.fill([0, 0], square.slice(s![..2, ..3]), |score| score);
        distances.fill([0, 3], square.slice(s![..2, 3..]), |score| score);
        distances.fill([2, 2], square.slice(s![2.., 2..]), |score| score);
        assert_eq!(distances.cells, [1.0, 2.0, 3.0, 4.0, 12.0, 13.0, 14.0, 23.0, 24.0, 34.0]);
        assert_eq!(distances.select(&[4, 1, 2]).cells, [14.0, 24.0, 12.0]);
    }

    #[test]
    fn sums_and_neighbours_within_groups_are_those_of_a_plain_search() {
        let all: Vec<_> = (0..150).collect();
        let distances = Distances::among(&all, |a, b| ((a * 31 + b * b * 7) % 23) as f32).clone();
        let groups = [Vec::from_iter((1..150).step_by(3)), vec![0, 149]];
        let nearest = distances.nearest_within(groups.iter().map(Vec::as_slice), 4);
        for (group, sums) in groups.iter().zip(distances.sums_to(&groups)) {
            for (point, sum) in sums.into_iter().enumerate() {
                assert_eq!(sum, group.iter().map(|&at| distances.get(point, at)).sum::<f32>());
            }
            for &point in group {
                let mut others = Vec::from_iter(group.iter().copied().filter(|&at| at != point));
                others.sort_by_key(|&at| distances.get(point, at) as u32);
                let found = nearest[point].iter().map(|near| near.column as usize);
                assert!(found.eq(others.into_iter().take(4)));
            }
        }
    }
}
