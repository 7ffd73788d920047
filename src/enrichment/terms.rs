//! Over-representation of gene sets, by the hypergeometric test.

use rayon::prelude::*;
use statrs::function::factorial::ln_binomial;

use super::genes::{Genes, distinct};
use super::{FEWEST_GENES, Study};
use crate::stats::fdr::benjamini_hochberg;

/// A cluster's terms are kept below this p-value, and at least so many of each collection.
const KEPT_BELOW: f64 = 0.05;
const FEWEST_KEPT: usize = 20;

/// Gene sets whose tests are adjusted together.
#[derive(Clone, Debug, PartialEq)]
pub struct Collection {
    /// A file's name, or one of STRING's categories.
    pub name: String,
    /// Its sets.
    pub terms: Vec<Term>,
}

/// A gene set.
#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    /// Its name or accession.
    pub name: String,
    /// What the file says of it; may be empty.
    pub description: String,
    /// Numbers from its resource's names. Repeats count once.
    pub members: Vec<u32>,
}

/// The test of one term in one cluster. Sizes count different measured genes.
#[derive(Clone, Debug, PartialEq)]
pub struct Overlap {
    /// An index into the study's clusters.
    pub cluster: usize,
    /// The name of the term's collection.
    pub collection: String,
    /// The term's name.
    pub term: String,
    /// Its description.
    pub description: String,
    /// The genes in both.
    pub genes: Vec<String>,
    /// The genes in the term.
    pub term_size: usize,
    /// The genes in the cluster.
    pub cluster_size: usize,
    /// The overlap, over that expected by chance.
    pub fold: f64,
    /// The chance of at least this overlap.
    pub p_value: f64,
    /// Benjamini-Hochberg's, over all of the collection's terms in all clusters of the clustering.
    pub q_value: f64,
}

struct Test {
    cluster: usize,
    term: usize,
    p_value: f64,
}

impl Collection {
    /// About the most results that [`Self::test`] returns, if few terms are enriched.
    pub(super) fn estimate_row_count(&self, study: &Study) -> usize {
        let cluster_count = study.clusters.len();
        let test_count: usize =
            self.terms.iter().map(|term| term.members.len().min(cluster_count)).sum();
        let rows_per_cluster = FEWEST_KEPT + (KEPT_BELOW * self.terms.len() as f64) as usize;
        test_count.min(cluster_count * rows_per_cluster)
    }

    pub(super) fn test(&self, study: &Study, genes: &Genes) -> Vec<Overlap> {
        let measured = |term: &Term| {
            distinct(term.members.iter().filter_map(|&known| genes.of_known[known as usize]))
        };
        let sets = self.terms.par_iter().map(|term| (term, measured(term)));
        let sets: Vec<_> = sets.filter(|(_, set)| set.len() >= FEWEST_GENES).collect();
        let background = genes.names.len();
        let mut terms_of = vec![Vec::new(); background];
        for (term, (_, set)) in (0..).zip(&sets) {
            set.iter().for_each(|&gene| terms_of[gene as usize].push(term));
        }

        let test_cluster = |&cluster: &usize| {
            let own = &genes.of_cluster[cluster];
            let mut hits: Vec<u32> =
                own.iter().flat_map(|&gene| &terms_of[gene as usize]).copied().collect();
            hits.sort_unstable();
            let test = |hits: &[u32]| {
                let term = hits[0] as usize;
                let p_value = at_least(hits.len(), sets[term].1.len(), own.len(), background);
                Test { cluster, term, p_value }
            };
            let mut tests: Vec<_> = hits.chunk_by(|a, b| a == b).map(test).collect();
            tests.sort_by(|a, b| a.p_value.total_cmp(&b.p_value));
            tests
        };
        let describe = |&Test { cluster, term, p_value }: &Test, q_value: f64| {
            let (own, (term, set)) = (&genes.of_cluster[cluster], &sets[term]);
            let shared = set.iter().filter(|gene| own.binary_search(gene).is_ok());
            let mut shared: Vec<_> = shared.map(|&g| genes.names[g as usize].clone()).collect();
            shared.sort_unstable();
            Overlap {
                cluster,
                collection: self.name.clone(),
                term: term.name.clone(),
                description: term.description.clone(),
                term_size: set.len(),
                cluster_size: own.len(),
                fold: (shared.len() * background) as f64 / (set.len() * own.len()) as f64,
                genes: shared,
                p_value,
                q_value,
            }
        };

        let mut kept = Vec::new();
        for clusters in study.clusterings() {
            let clusters: Vec<_> =
                clusters.filter(|&at| genes.of_cluster[at].len() >= FEWEST_GENES).collect();
            let tests: Vec<Vec<Test>> = clusters.par_iter().map(test_cluster).collect();
            let p_values: Vec<f64> = tests.iter().flatten().map(|test| test.p_value).collect();
            // The pairs with no gene in common are tests too, with a p-value of 1.
            let scale = (clusters.len() * sets.len()) as f64 / p_values.len() as f64;
            let ranked = tests.iter().flat_map(|tests| tests.iter().enumerate());
            for ((rank, test), q) in ranked.zip(benjamini_hochberg(&p_values)) {
                if rank < FEWEST_KEPT || test.p_value < KEPT_BELOW {
                    kept.push(describe(test, (q * scale).min(1.0)));
                }
            }
        }
        kept
    }
}

/// The chance of `hits` or more among `draws` from a `population` that has `marked` ones.
fn at_least(hits: usize, marked: usize, draws: usize, population: usize) -> f64 {
    let choose = |n: usize, k: usize| ln_binomial(n as u64, k as u64);
    // The chance of k + 1 over that of k.
    let ratio = |k: usize| {
        ((marked - k) * (draws - k)) as f64
            / ((k + 1) * (population + k + 1 - marked - draws)) as f64
    };
    // Summing outward from the largest term keeps the first from underflowing.
    let start = hits.max((draws + 1) * (marked + 1) / (population + 2));
    let log = choose(marked, start) + choose(population - marked, draws - start)
        - choose(population, draws);
    let above = sum_of_products((start..marked.min(draws)).map(ratio));
    let below = sum_of_products((hits..start).rev().map(|k| ratio(k).recip()));
    (log.exp() * (1.0 + above + below)).min(1.0)
}

/// a + ab + abc + ..., for factors below 1 that fall.
fn sum_of_products(factors: impl Iterator<Item = f64>) -> f64 {
    let products = factors.scan(1.0, |product, factor| {
        *product *= factor;
        (*product > 1e-17).then_some(*product)
    });
    products.sum()
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use statrs::distribution::{DiscreteCDF, Hypergeometric};

    use super::at_least;

    #[test]
    fn the_tail_is_the_sum_of_its_terms() {
        let mut random = crate::random::stream(0, "test", &[]);
        for _ in 0..500 {
            let population = random.random_range(2..3000);
            let [marked, draws] = [0; 2].map(|_| random.random_range(1..=population));
            let fewest = usize::saturating_sub(marked + draws, population).max(1);
            let hits = random.random_range(fewest..=marked.min(draws));
            let reference = Hypergeometric::new(population as u64, marked as u64, draws as u64);
            let expected = reference.unwrap().sf(hits as u64 - 1);
            let found = at_least(hits, marked, draws, population);
            assert!((found - expected).abs() <= 1e-8 * expected + 1e-290, "{found} {expected}");
        }
    }
}
