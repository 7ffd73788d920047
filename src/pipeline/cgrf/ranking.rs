//! Ranking the features by their distance from a template, and cutting the ranking.

use crate::stats::rank_sum;

/// The rule stops at the first p-value below this.
const STOP_BELOW: f64 = 0.05;

/// The features in order of distance from one template.
#[derive(Clone, Debug, PartialEq)]
pub struct Ranking {
    /// Each feature's distance; NaN where it has none.
    pub distances: Vec<f64>,
    /// Whether each feature is nearer to the template's mirror image, and has that distance.
    pub mirrored: Vec<bool>,
    /// Nearest first, ties in input order, and those without a distance last.
    pub order: Vec<usize>,
}

/// Why a feature was selected, if it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is in the target's cluster.
    Core,
    /// It is in another cluster, but nearer than the farthest of the core.
    Rescued,
    /// It was not.
    No,
}

impl Role {
    /// Its name in results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Core => "core",
            Self::Rescued => "rescued",
            Self::No => "no",
        }
    }
}

/// The part of a ranking that is selected.
#[derive(Clone, Debug, PartialEq)]
pub struct Cut {
    /// Each feature's role. The target is always core.
    pub roles: Vec<Role>,
    /// The distance at which the ranking was cut.
    pub distance: f64,
    /// The stopping rule's p-value after 1, 2, ... members of the target's cluster.
    pub p_values: Vec<f64>,
}

impl Cut {
    /// The number of features with this role.
    pub fn count(&self, role: Role) -> usize {
        self.roles.iter().filter(|&&other| other == role).count()
    }

    /// The number of features selected.
    pub fn size(&self) -> usize {
        self.roles.len() - self.count(Role::No)
    }
}

impl Ranking {
    /// Ranks by each feature's distance from the template, or from its mirror image if less.
    pub(super) fn new(upright: &[f64], mirror: Option<&[f64]>) -> Self {
        let nearer = |(feature, &distance): (usize, &f64)| match mirror {
            Some(mirror) if mirror[feature] < distance => (mirror[feature], true),
            _ => (distance, false),
        };
        let (distances, mirrored): (Vec<f64>, _) = upright.iter().enumerate().map(nearer).unzip();
        let mut order: Vec<usize> = (0..distances.len()).collect();
        let key = |feature: usize| distances[feature].min(f64::INFINITY);
        order.sort_by(|&a, &b| key(a).total_cmp(&key(b)));
        Self { distances, mirrored, order }
    }

    /// A feature's rank, from 1.
    pub fn rank(&self, feature: usize) -> usize {
        self.order.iter().take_while(|&&other| other != feature).count() + 1
    }

    /// Keeps the `top` nearest. Without that, it follows the `members` of the target's cluster down
    /// the ranking until their ranks, from `min_core` of them on, are significantly worse than the
    /// best possible, and rescues the others that are nearer than the last.
    pub(super) fn cut(
        &self,
        target: usize,
        members: &[bool],
        top: Option<usize>,
        min_core: usize,
    ) -> Cut {
        let measured = &self.order[..self.order.partition_point(|&f| !self.distances[f].is_nan())];
        let ranks: Vec<usize> =
            (1..=measured.len()).filter(|&rank| members[measured[rank - 1]]).collect();
        let p_values: Vec<f64> = rank_sum::against_best(&ranks).collect();
        let stop = (min_core.max(1) - 1..ranks.len()).find(|&at| p_values[at] < STOP_BELOW);
        let by_rule = stop.map(|at| ranks[at]).or(ranks.last().copied()).unwrap_or(0);
        let kept = &measured[..top.unwrap_or(by_rule).min(measured.len())];
        let distance = kept.last().map_or(f64::NAN, |&feature| self.distances[feature]);

        let mut roles = vec![Role::No; self.order.len()];
        for &feature in kept {
            if members[feature] {
                roles[feature] = Role::Core;
            } else if top.is_some() || self.distances[feature] < distance {
                roles[feature] = Role::Rescued;
            }
        }
        roles[target] = Role::Core;
        Cut { roles, distance, p_values }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn roles(cut: &Cut) -> String {
        cut.roles.iter().map(|role| &role.name()[..1]).collect()
    }

    #[test]
    fn the_nearer_of_the_two_images_counts_and_no_distance_ranks_last() {
        let ranking = Ranking::new(&[f64::NAN, 3.0, 9.0, 3.0], Some(&[f64::NAN, 3.0, 1.0, 7.0]));
        assert_eq!(
            (&ranking.order, &ranking.mirrored),
            (&vec![2, 1, 3, 0], &vec![false, false, true, false])
        );
        assert_eq!(roles(&ranking.cut(1, &[true, true, false, false], Some(9), 10)), "ncrr");
        assert_eq!(roles(&ranking.cut(3, &[false, false, false, true], Some(1), 10)), "nnrc");
    }

    #[test]
    fn the_rule_keeps_the_member_that_stops_it() {
        // Members at ranks 4, 5, 9 and 12 give p = 0.042 at the fourth, and rank 11 ties with it.
        let mut distances: Vec<f64> = (1..=14).map(f64::from).collect();
        distances[10] = 12.0;
        let members: Vec<bool> = (1..=14).map(|rank| [4, 5, 9, 12, 14].contains(&rank)).collect();
        let ranking = Ranking::new(&distances, None);
        assert_eq!(roles(&ranking.cut(3, &members, None, 1)), "rrrccrrrcrncnn");
        assert_eq!(roles(&ranking.cut(3, &members, None, 10)), "rrrccrrrcrrcrc");
    }
}
