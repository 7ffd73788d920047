//! Adjusted mutual information (Vinh, Epps and Bailey 2010).

use crate::Partition;

/// Agreement between two partitions of the same items: 1 if they are equal, 0 on average by chance.
///
/// Mutual information and its expectation are scaled by the arithmetic mean of the two entropies.
///
/// # Panics
/// If the partitions have different numbers of items.
pub fn adjusted_mutual_information(a: &Partition, b: &Partition) -> f64 {
    if a == b {
        return 1.0;
    }
    let n = a.labels().len();
    let overlaps = a.overlaps(b);
    // Each entropy is ln n - Σ x ln x / n over the sizes x, and ln n and 1/n cancel in the ratio.
    let largest = a.sizes()[0].max(b.sizes()[0]);
    let x_log_x: Vec<f64> = (0..=largest).map(|x| x as f64 * libm::log(x.max(1) as f64)).collect();
    let joint: f64 = overlaps.iter().map(|overlap| x_log_x[overlap.items]).sum();
    let margins: f64 = a.sizes().iter().chain(b.sizes()).map(|&size| x_log_x[size]).sum();

    // Clusters of equal size have equal terms, and n items allow fewer than sqrt(2n) sizes.
    let (sizes_of_b, mut expected) = (distinct_sizes(b), 0.0);
    for (size_a, count_a) in distinct_sizes(a) {
        for &(size_b, count_b) in &sizes_of_b {
            expected += count_a * count_b * over_chance_overlaps(n, size_a, size_b, &x_log_x);
        }
    }
    (joint - expected) / (margins / 2.0 - expected)
}

/// Each size above 1, and how many clusters have it. A singleton's terms are all zero.
fn distinct_sizes(partition: &Partition) -> Vec<(usize, f64)> {
    let runs = partition.sizes().chunk_by(|a, b| a == b).filter(|run| run[0] > 1);
    runs.map(|run| (run[0], run.len() as f64)).collect()
}

/// The mean of `values[v]`, where v is the overlap of random sets of `a` and `b` items out of `n`.
///
/// Hypergeometric probabilities follow by recurrence outwards from the mode until they vanish, so
/// no factorial is needed.
fn over_chance_overlaps(n: usize, a: usize, b: usize, values: &[f64]) -> f64 {
    const NEGLIGIBLE: f64 = 1e-15;
    // P(v + 1) / P(v).
    let ratio = |v: usize| ((a - v) * (b - v)) as f64 / ((v + 1) * (n + v + 1 - a - b)) as f64;
    let mode = (a + 1) * (b + 1) / (n + 2);
    let (mut total, mut sum) = (1.0, values[mode]);
    let mut walk = |steps: &mut dyn Iterator<Item = (usize, f64)>| {
        let mut weight = 1.0;
        for (v, factor) in steps {
            weight *= factor;
            (total, sum) = (total + weight, sum + weight * values[v]);
            if weight < NEGLIGIBLE {
                break;
            }
        }
    };
    walk(&mut (mode..a.min(b)).map(|v| (v + 1, ratio(v))));
    walk(&mut ((a + b).saturating_sub(n)..mode).rev().map(|v| (v, 1.0 / ratio(v))));
    sum / total
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ami(n: u32, a: impl Fn(u32) -> u32, b: impl Fn(u32) -> u32) -> f64 {
        let (a, b) = ((0..n).map(a).collect(), (0..n).map(b).collect());
        adjusted_mutual_information(&Partition::from_labels(a), &Partition::from_labels(b))
    }

    /// The expected values are scikit-learn's `adjusted_mutual_info_score`.
    #[test]
    fn agrees_with_scikit_learn() {
        let cases = [
            (ami(12, |i| i / 4, |i| i % 3), -0.201684397479),
            (ami(1000, |i| i.isqrt(), |i| i / 70), 0.781440819452),
            (ami(500, |i| u32::from(i < 490), |i| u32::from(i > 5 && i < 495)), 0.260489080942),
            (ami(3000, |i| if i < 900 { i / 50 } else { i }, |i| i.max(700)), 0.626783518212),
        ];
        for (found, expected) in cases {
            assert!((found - expected).abs() < 1e-9, "{found} is not {expected}");
        }
    }

    #[test]
    fn trivial_partitions_agree_only_with_themselves() {
        assert_eq!(ami(50, |_| 0, |_| 7), 1.0);
        assert_eq!(ami(50, |i| i, |i| 50 - i), 1.0);
        assert!(ami(50, |_| 0, |i| i % 4).abs() < 1e-12);
        assert_eq!(ami(50, |i| i, |i| i % 4), 0.0);
        assert_eq!(ami(50, |i| i, |_| 0), 0.0);
    }
}
