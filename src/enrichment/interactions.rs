//! Whether a cluster's proteins interact more than other proteins with as many partners.
//!
//! Well-studied proteins have many partners, so a null that ignored degree would flag every cluster
//! of abundant ones. Real networks are also clumped, so that the count varies more than a Poisson
//! one would. Drawing sets of genes from the network itself allows for both.

use rand::RngExt;
use rayon::prelude::*;

use super::genes::Genes;
use super::{FEWEST_GENES, Study};
use crate::random;
use crate::stats::fdr::benjamini_hochberg;

/// A gene is replaced by one of at least this many with the nearest degrees.
const FEWEST_ALIKE: usize = 20;
/// A cluster gets as many random sets as take this many steps, within the bounds.
const STEPS: usize = 20_000_000;
const DRAWS: (usize, usize) = (999, 9999);

/// A network of interactions.
#[derive(Clone, Debug, PartialEq)]
pub struct Links {
    /// Each pair of different genes once, by their numbers in the resource, with its score.
    pub pairs: Vec<([u32; 2], u16)>,
    /// The least score, of 1000, that was kept.
    pub min_score: u16,
    /// Whether the evidence of co-expression was taken out of the scores.
    pub without_coexpression: bool,
}

/// An interaction within a cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    /// The names of its genes.
    pub ends: [String; 2],
    /// Its score, of 1000.
    pub score: u16,
}

/// The test of one cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Interactions {
    /// An index into the study's clusters.
    pub cluster: usize,
    /// How many of its genes the resource knows.
    pub genes: usize,
    /// The interactions among them.
    pub links: Vec<Link>,
    /// The mean number in the random sets.
    pub expected: f64,
    /// How many random sets were drawn.
    pub draws: usize,
    /// The share of the sets, the cluster among them, with at least as many.
    pub p_value: f64,
    /// Benjamini-Hochberg's, over the clusters of the clustering.
    pub q_value: f64,
}

/// The network among the measured genes.
struct Measured<'a> {
    genes: &'a Genes,
    /// For each gene, its partners with higher numbers, and the scores.
    later: Vec<Vec<(u32, u16)>>,
    /// The known genes, in groups of about the same degree.
    groups: Vec<Vec<u32>>,
}

impl Links {
    pub(super) fn test(&self, study: &Study, genes: &Genes, seed: u64) -> Vec<Interactions> {
        let network = Measured::new(self, genes);
        let mut all = Vec::new();
        for clusters in study.clusterings() {
            let mut tests: Vec<_> =
                clusters.into_par_iter().filter_map(|at| network.test(at, seed)).collect();
            let p_values: Vec<f64> = tests.iter().map(|test| test.p_value).collect();
            tests.iter_mut().zip(benjamini_hochberg(&p_values)).for_each(|(t, q)| t.q_value = q);
            all.extend(tests);
        }
        all
    }
}

impl<'a> Measured<'a> {
    fn new(links: &Links, genes: &'a Genes) -> Self {
        let count = genes.names.len();
        let (mut later, mut degrees) = (vec![Vec::new(); count], vec![0_u32; count]);
        for &(ends, score) in &links.pairs {
            if let [Some(a), Some(b)] = ends.map(|known| genes.of_known[known as usize]) {
                later[a.min(b) as usize].push((a.max(b), score));
                [a, b].into_iter().for_each(|gene| degrees[gene as usize] += 1);
            }
        }
        let mut known: Vec<u32> = (0..count as u32).filter(|&gene| genes.is_known(gene)).collect();
        known.sort_by_key(|&gene| std::cmp::Reverse(degrees[gene as usize]));
        let mut groups: Vec<Vec<u32>> = Vec::new();
        for equals in known.chunk_by(|&a, &b| degrees[a as usize] == degrees[b as usize]) {
            match groups.last_mut() {
                Some(group) if group.len() < FEWEST_ALIKE => group.extend(equals),
                _ => groups.push(equals.to_vec()),
            }
        }
        Self { genes, later, groups }
    }

    fn test(&self, cluster: usize, seed: u64) -> Option<Interactions> {
        let own = self.genes.of_cluster[cluster].iter().copied();
        let own: Vec<u32> = own.filter(|&gene| self.genes.is_known(gene)).collect();
        if own.len() < FEWEST_GENES {
            return None;
        }
        let name = |gene: u32| self.genes.names[gene as usize].clone();
        let is_own = |gene: &u32| own.binary_search(gene).is_ok();
        let links_of = |&gene: &u32| {
            let inside = self.later[gene as usize].iter().filter(|(other, _)| is_own(other));
            inside.map(move |&(other, score)| Link { ends: [gene, other].map(name), score })
        };
        let links: Vec<_> = own.iter().flat_map(links_of).collect();

        let share = |group: &Vec<u32>| match group.iter().filter(|gene| is_own(gene)).count() {
            0 => None,
            wanted => Some((group.clone(), wanted)),
        };
        let mut groups: Vec<_> = self.groups.iter().filter_map(share).collect();
        let steps: usize = own.iter().map(|&gene| 10 + self.later[gene as usize].len()).sum();
        let draws = (STEPS / steps).clamp(DRAWS.0, DRAWS.1);
        let mut random = random::stream(seed, "interactions", &[cluster as u64]);
        let (mut set, mut is_drawn) = (Vec::new(), vec![false; self.later.len()]);
        let (mut total, mut as_many) = (0, 0);
        for _ in 0..draws {
            for (group, wanted) in &mut groups {
                for place in 0..*wanted {
                    let pick = random.random_range(place as u32..group.len() as u32);
                    group.swap(place, pick as usize);
                    set.push(group[place] as usize);
                }
            }
            set.iter().for_each(|&gene| is_drawn[gene] = true);
            let partners = set.iter().flat_map(|&gene| &self.later[gene]);
            let found = partners.filter(|(other, _)| is_drawn[*other as usize]).count();
            set.drain(..).for_each(|gene| is_drawn[gene] = false);
            total += found;
            as_many += usize::from(found >= links.len());
        }
        Some(Interactions {
            cluster,
            genes: own.len(),
            links,
            expected: total as f64 / draws as f64,
            draws,
            p_value: (as_many + 1) as f64 / (draws + 1) as f64,
            q_value: f64::NAN,
        })
    }
}
