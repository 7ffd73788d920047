//! Whether a profile goes with a trait of the samples, when a subject may give several samples.
//!
//! The subject is the unit of evidence. A trait is compared *between* subjects on their means, and
//! *within* them on the departures from those means. Either is a regression, with a term for a
//! number or for each level. Its variance is the ordinary one if all subjects are nearly alike, and
//! otherwise is estimated subject by subject, which assumes nothing about their samples.

mod sandwich;

use std::collections::BTreeMap;
use std::ops::Range;

use ndarray::{Array2, Axis, aview1, s};
use statrs::function::beta::beta_reg;

use self::sandwich::Sandwich;
use super::basis::{Basis, dot};
use super::summary::{mean, standardise};

/// With more levels than this, a column names things rather than groups them.
const MAX_LEVELS: usize = 100;

/// Unequal numbers of samples are allowed for by a factor, if they can change the variance of an
/// effect by no more than this. The sandwich would cost far more power.
const MILD_IMBALANCE: f64 = 1.2;

/// Something known of each sample.
#[derive(Clone, Debug, PartialEq)]
pub struct Trait {
    /// Its name.
    pub name: String,
    /// For each sample, a number or the index of a level; NaN if it is not known.
    pub values: Vec<f64>,
    /// The names of its levels; none if it is a number.
    pub levels: Vec<String>,
}

/// What a test compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Subjects with one another.
    Between,
    /// Each subject's samples with one another.
    Within,
}

/// The test of one trait, ready for any number of profiles.
pub struct Test {
    /// What it compares.
    pub scope: Scope,
    /// The samples that are averaged into each row of the regression.
    cells: Vec<Vec<usize>>,
    /// The rows that are centred together: each subject's, or all.
    blocks: Vec<Range<usize>>,
    /// The trait in each row: a column for a number, or one for the share of each level.
    terms: Array2<f64>,
    /// The level of each column; none for a number.
    levels: Vec<usize>,
    /// Spans the centred terms.
    basis: Basis,
    sandwich: Option<Sandwich>,
    /// What the ordinary variance is multiplied by.
    allowance: f64,
}

/// The result of a [`Test`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outcome {
    /// With the number, or with the second of two levels. For more levels it is the multiple
    /// correlation, which has no sign.
    pub correlation: f64,
    /// The level at which the profile is highest.
    pub highest: Option<usize>,
    /// The F statistic.
    pub f: f64,
    /// Its degrees of freedom.
    pub df: [f64; 2],
    /// NaN if the profile does not vary.
    pub p_value: f64,
}

impl Trait {
    /// The tests that the design allows, given each sample's subject: within subjects if the trait
    /// varies in several, and between them if at least half of its variance lies there.
    pub fn tests(&self, subjects: &[usize]) -> Vec<Test> {
        let Some((terms, levels)) = self.terms(subjects) else { return Vec::new() };
        // Samples of a subject that agree in the trait, such as technical replicates, count once.
        let mut grouped = BTreeMap::<usize, BTreeMap<u64, Vec<usize>>>::new();
        for sample in (0..subjects.len()).filter(|&sample| !terms[[sample, 0]].is_nan()) {
            let cells = grouped.entry(subjects[sample]).or_default();
            cells.entry((self.values[sample] + 0.0).to_bits()).or_default().push(sample);
        }
        let (mut cells, mut blocks) = (Vec::new(), Vec::new());
        for own in grouped.values().filter(|own| own.len() > 1) {
            blocks.push(cells.len()..cells.len() + own.len());
            cells.extend(own.values().cloned());
        }
        let within = Test::new(Scope::Within, cells, blocks, &terms, &levels);

        let whole = grouped.into_values().map(|own| own.into_values().flatten().collect());
        let cells: Vec<Vec<usize>> = whole.collect();
        let squares = |samples: &Vec<usize>| {
            terms.select(Axis(0), samples).var_axis(Axis(0), 0.0).sum() * samples.len() as f64
        };
        let is_between = 2.0 * cells.iter().map(squares).sum::<f64>() <= squares(&cells.concat());
        let all = Vec::from_iter(std::iter::once(0..cells.len()));
        let between = is_between.then(|| Test::new(Scope::Between, cells, all, &terms, &levels));
        between.flatten().into_iter().chain(within).collect()
    }

    /// Each sample's terms, or NaN, and the level of each term. A level that one subject alone has
    /// is left out, since it cannot be told from that subject.
    fn terms(&self, subjects: &[usize]) -> Option<(Array2<f64>, Vec<usize>)> {
        let mut values = self.values.clone();
        if self.levels.is_empty() {
            standardise(&mut values)?;
            return Some((aview1(&values).insert_axis(Axis(1)).to_owned(), Vec::new()));
        }
        let known = || values.iter().zip(subjects).filter(|(value, _)| !value.is_nan());
        let mut holders: Vec<_> = known().map(|(&level, &by)| (level as usize, by)).collect();
        holders.sort_unstable();
        holders.dedup();
        let shared = holders.chunk_by(|a, b| a.0 == b.0).filter(|holders| holders.len() > 1);
        let levels: Vec<usize> = shared.map(|holders| holders[0].0).collect();
        let column = |value: f64| levels.iter().position(|&level| level as f64 == value);
        let is_usable = (2..=MAX_LEVELS).contains(&levels.len())
            && 2 * known().filter_map(|(&value, _)| column(value)).count() >= known().count();
        let cell = |(sample, at)| column(values[sample]).map_or(f64::NAN, |own| (own == at).into());
        is_usable
            .then(|| (Array2::from_shape_fn((values.len(), levels.len()), cell), levels.clone()))
    }
}

impl Test {
    fn new(
        scope: Scope,
        cells: Vec<Vec<usize>>,
        blocks: Vec<Range<usize>>,
        of_samples: &Array2<f64>,
        levels: &[usize],
    ) -> Option<Self> {
        let average = |(row, term): (usize, usize)| {
            mean(cells[row].iter().map(|&sample| of_samples[[sample, term]]))
        };
        let terms = Array2::from_shape_fn((cells.len(), of_samples.ncols()), average);
        let mut basis = Basis::default();
        // The first level is the baseline.
        for term in terms.columns().into_iter().skip(levels.len().min(1)) {
            let term = centred(term.to_vec(), &blocks);
            // Terms are of the order of 1, so less than this is rounding.
            if term.iter().any(|value| value.abs() > 1e-9) {
                basis.push(term);
            }
        }
        let (rows, rank) = (cells.len(), basis.vectors().len());
        if rank == 0 || rows <= rank + blocks.len() || (scope == Scope::Within && blocks.len() < 2)
        {
            return None;
        }
        let vectors = Array2::from_shape_fn((rows, rank), |(row, at)| basis.vectors()[at][row]);
        // The variance of an effect over the ordinary one, were each mean's to fall as 1 / samples.
        let variances =
            ndarray::Array1::from_iter(cells.iter().map(|cell| 1.0 / cell.len() as f64));
        let leverages = vectors.pow2().sum_axis(Axis(1)) / rank as f64;
        let ratio = leverages.dot(&variances) / (variances.sum() / rows as f64);
        let allowance = ratio.max(ratio.recip());
        let sandwich = match scope {
            Scope::Within => Some(Sandwich::new(vectors, blocks.clone(), 0.0)?),
            Scope::Between if allowance <= MILD_IMBALANCE => None,
            // The mean of many samples varies less than that of few.
            Scope::Between => {
                let subjects = (0..rows).map(|row| row..row + 1).collect();
                Some(Sandwich::new(vectors, subjects, 1.0 / rows as f64)?)
            }
        };
        Some(Self {
            scope,
            cells,
            blocks,
            terms,
            levels: levels.to_vec(),
            basis,
            sandwich,
            allowance,
        })
    }

    /// The trait's levels that take part; none for a number.
    pub fn levels(&self) -> &[usize] {
        &self.levels
    }

    /// How many samples take part.
    pub fn samples(&self) -> usize {
        self.cells.iter().map(Vec::len).sum()
    }

    /// How many subjects take part.
    pub fn subjects(&self) -> usize {
        if self.scope == Scope::Within { self.blocks.len() } else { self.cells.len() }
    }

    /// Tests a profile that has a value for every sample.
    pub fn run(&self, profile: &[f64]) -> Outcome {
        let means = self.cells.iter().map(|cell| mean(cell.iter().map(|&sample| profile[sample])));
        let y = centred(means.collect(), &self.blocks);
        let effects: Vec<_> = self.basis.vectors().iter().map(|vector| dot(vector, &y)).collect();
        let mut residuals = y.clone();
        self.basis.remove_from(&mut residuals);
        let (explained, rank) = (dot(&effects, &effects), effects.len() as f64);
        let (expected, df) = match &self.sandwich {
            Some(sandwich) => sandwich.null(&residuals),
            None => {
                let free = y.len() as f64 - 1.0 - rank;
                (self.allowance * rank * dot(&residuals, &residuals) / free, [rank, free])
            }
        };
        let f = explained / expected;
        let tail = df[1] / (df[1] + df[0] * f);
        let p_value = if tail.is_nan() { tail } else { beta_reg(df[1] / 2.0, df[0] / 2.0, tail) };

        let sign = if self.levels.len() > 2 { 1.0 } else { effects[0].signum() };
        let height = |(at, &level): (usize, &usize)| {
            let shares = self.terms.slice(s![.., at]);
            (shares.sum() > 0.0).then(|| (shares.dot(&aview1(&y)) / shares.sum(), level))
        };
        let heights = self.levels.iter().enumerate().filter_map(height);
        let highest = heights.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, level)| level);
        Outcome { correlation: sign * (explained / dot(&y, &y)).sqrt(), highest, f, df, p_value }
    }
}

fn centred(mut values: Vec<f64>, blocks: &[Range<usize>]) -> Vec<f64> {
    for block in blocks {
        let level = mean(values[block.clone()].iter().copied());
        values[block.clone()].iter_mut().for_each(|value| *value -= level);
    }
    values
}

#[cfg(test)]
mod tests;
