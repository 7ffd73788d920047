//! Co-expression modules (Langfelder and Horvath 2008): the branches of a dendrogram, less the rows
//! that do not follow their eigengene, and united where eigengenes are alike.

mod eigengene;

use ndarray::{Array2, Axis};
use rayon::prelude::*;
use serde::Serialize;

pub use self::eigengene::Eigengene;
use super::hybrid::HybridCut;
use super::{Distances, Linkage, Tree};
use crate::Result;
use crate::engine::{Comparison, Correlation, Sign};
use crate::error::ensure;

/// A module needs a third of the least size in rows above this kME.
const CORE_KME: f64 = 0.5;
/// A row below this kME leaves its module.
const LEAST_KME: f64 = 0.3;

/// How modules are found.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct ModuleRules {
    /// The network's correlation, which also compares rows with eigengenes.
    pub metric: Correlation,
    /// What becomes of a negative correlation.
    pub sign: Sign,
    /// The fewest rows of a module.
    pub min_size: usize,
    /// From 0 to 4. Higher cuts the tree into more branches.
    pub deep_split: u8,
    /// Modules are united while 1 - r between their eigengenes is at most this.
    pub merge_height: f64,
}

impl Default for ModuleRules {
    fn default() -> Self {
        let (metric, sign) = (Correlation::Pearson, Sign::default());
        Self { metric, sign, min_size: 30, deep_split: 2, merge_height: 0.25 }
    }
}

/// Rows that move together.
#[derive(Clone, Debug, PartialEq)]
pub struct Module {
    /// Ascending.
    pub rows: Vec<usize>,
    /// Their common profile.
    pub eigengene: Eigengene,
}

impl Module {
    fn new(values: &Array2<f64>, rows: Vec<usize>) -> Self {
        Self { eigengene: Eigengene::of(values.select(Axis(0), &rows)), rows }
    }
}

impl ModuleRules {
    /// # Errors
    /// If a setting is out of range.
    pub fn check(&self) -> Result<()> {
        let Self { min_size, deep_split, merge_height, .. } = *self;
        ensure!(min_size >= 3, "--min-size must be at least 3, not {min_size}");
        ensure!(deep_split <= 4, "--deep-split must be from 0 to 4, not {deep_split}");
        ensure!(
            (0.0..=1.0).contains(&merge_height),
            "--merge-height must be from 0 to 1, not {merge_height}"
        );
        Ok(())
    }

    /// The rows of each branch that the dynamic hybrid cut finds in the `tree` of these distances.
    ///
    /// # Panics
    /// If the rules fail [`ModuleRules::check`].
    pub fn cut(&self, tree: &Tree, distances: &Distances) -> Vec<Vec<usize>> {
        HybridCut { min_size: self.min_size, deep_split: self.deep_split }.clusters(tree, distances)
    }

    /// Prunes and merges branches of the rows of `values`. The largest module comes first.
    ///
    /// # Errors
    /// If a row cannot be correlated.
    pub fn refine(&self, values: &Array2<f64>, branches: &[Vec<usize>]) -> Result<Vec<Module>> {
        let pruned = branches.par_iter().map(|rows| self.prune(values, rows).transpose());
        let mut modules: Vec<_> = pruned.flatten_iter().collect::<Result<_>>()?;
        while let Some(groups) = self.alike(&modules)? {
            let unite = |group: Vec<usize>| match group[..] {
                [only] => modules[only].clone(),
                _ => {
                    let mut rows = Vec::from_iter(group.iter().flat_map(|&at| &modules[at].rows));
                    rows.sort_unstable();
                    Module::new(values, rows.into_iter().copied().collect())
                }
            };
            modules = groups.into_par_iter().map(unite).collect();
        }
        modules.sort_by_key(|module| (std::cmp::Reverse(module.rows.len()), module.rows[0]));
        Ok(modules)
    }

    /// kME: the correlation of each row of `values` with each module's eigengene.
    ///
    /// # Errors
    /// If a row cannot be correlated.
    pub fn membership(&self, values: Array2<f64>, modules: &[Module]) -> Result<Array2<f64>> {
        let mut kme = Array2::zeros((values.nrows(), modules.len()));
        if !modules.is_empty() {
            let comparison =
                Comparison::correlation_by(self.metric, values)?.against(stack(modules))?;
            let all: Vec<_> = (0..modules.len() as u32).collect();
            kme.outer_iter_mut().into_par_iter().enumerate().for_each(|(row, mut cells)| {
                cells.assign(&ndarray::aview1(&comparison.scores(row, &all)));
            });
        }
        Ok(kme)
    }

    /// How well a row with this kME belongs to its module.
    pub fn strength(&self, kme: f64) -> f64 {
        if self.sign == Sign::Unsigned { kme.abs() } else { kme }
    }

    fn prune(&self, values: &Array2<f64>, rows: &[usize]) -> Result<Option<Module>> {
        let whole = Module::new(values, rows.to_vec());
        let kme = self.membership(values.select(Axis(0), rows), std::slice::from_ref(&whole))?;
        let strengths = || kme.iter().map(|&kme| self.strength(kme));
        let core = strengths().filter(|&kme| kme > CORE_KME).count();
        let staying = rows.iter().zip(strengths()).filter(|&(_, kme)| kme >= LEAST_KME);
        let kept: Vec<_> = staying.map(|(&row, _)| row).collect();
        let stands = 3 * core >= self.min_size && kept.len() >= self.min_size;
        Ok(stands.then(|| if kept == rows { whole } else { Module::new(values, kept) }))
    }

    /// The modules in groups with like eigengenes, unless each would be alone.
    fn alike(&self, modules: &[Module]) -> Result<Option<Vec<Vec<usize>>>> {
        if modules.len() < 2 {
            return Ok(None);
        }
        let comparison = Comparison::correlation_by(self.metric, stack(modules))?;
        let all: Vec<_> = (0..modules.len()).collect();
        let distances = Distances::among(&all, |a, b| (1.0 - comparison.score(a, b)) as f32);
        let tree = Tree::build(distances, Linkage::Average, &());
        let joins = tree.merges.partition_point(|join| f64::from(join.height) <= self.merge_height);
        let groups = tree.cut(modules.len() - joins).members();
        let groups = groups.iter().map(|group| group.iter().map(|&at| at as usize).collect());
        Ok((joins > 0).then(|| groups.collect()))
    }
}

/// A row for the eigengene of each of at least one module.
fn stack(modules: &[Module]) -> Array2<f64> {
    let shape = (modules.len(), modules[0].eigengene.values.len());
    Array2::from_shape_fn(shape, |(module, sample)| modules[module].eigengene.values[sample])
}

#[cfg(test)]
mod tests;
