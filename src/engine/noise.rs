//! Counter-based Gaussian noise: a function of the cell's position, identical on every device.
//!
//! Philox maps a position to random bits. A table of the inverse normal distribution, interpolated
//! in integers, maps those to a variate. Must match `shaders/add_noise.wgsl`.

use std::sync::LazyLock;

use rand::RngExt;

use crate::random;

/// The table's unit: variates are multiples of 2^-20, which f32 holds exactly.
const UNIT: f64 = 1.0 / (1 << 20) as f64;

/// |z| at two-sided tail probabilities from 2^-32 to 1: 32 octaves, each in 32 equal steps.
pub(super) static QUANTILES: LazyLock<Vec<u32>> = LazyLock::new(|| {
    let compute_quantile = |index: i32| {
        let tail = libm::ldexp(1.0 + f64::from(index % 32) / 32.0, index / 32 - 32);
        let get_tail_probability =
            |z: u32| libm::erfc(f64::from(z) * UNIT * std::f64::consts::FRAC_1_SQRT_2);
        (0..23).rev().fold(0, |z, bit| {
            if get_tail_probability(z | 1 << bit) >= tail { z | 1 << bit } else { z }
        })
    };
    (0..=32 * 32).map(compute_quantile).collect()
});

/// One replicate's noise: N(0, sigma²) for every cell of a table.
#[derive(Clone, Copy, Debug)]
pub struct Noise {
    sigma: f64,
    key: [u32; 2],
}

impl Noise {
    /// Creates the noise for this `seed`, standard deviation `sigma` and `repeat` index.
    pub fn new(seed: u64, sigma: f64, repeat: u32) -> Self {
        let key = random::stream(seed, "noise", &[sigma.to_bits(), repeat.into()]).random();
        Self { sigma, key }
    }

    /// The standard deviation.
    pub fn sigma(&self) -> f64 {
        self.sigma
    }

    pub(super) fn key(&self) -> [u32; 2] {
        self.key
    }

    /// The standard normal variates of a row's cells.
    pub(super) fn generate_normals(&self, row: u32) -> impl Iterator<Item = f64> {
        let quantiles = &QUANTILES[..];
        let bits =
            (0..).flat_map(move |block_index| run_philox([row, block_index, 0, 0], self.key));
        bits.map(|bits| to_normal(bits, quantiles))
    }
}

/// Philox4x32-10 (Salmon et al. 2011).
fn run_philox(mut counter: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..10 {
        let [a, b, c, d] = counter;
        let (first, second) = (u64::from(a) * 0xD251_1F53, u64::from(c) * 0xCD9E_8D57);
        let get_high_word = |product: u64| (product >> 32) as u32;
        counter = [
            get_high_word(second) ^ b ^ key[0],
            second as u32,
            get_high_word(first) ^ d ^ key[1],
            first as u32,
        ];
        key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
    }
    counter
}

/// The lowest bit is the sign, and the rest are the tail probability in units of 2^-32.
fn to_normal(bits: u32, quantiles: &[u32]) -> f64 {
    let leading_zeros = (bits | 1).leading_zeros();
    let mantissa = (bits | 1) << leading_zeros;
    let index = ((31 - leading_zeros) * 32 + (mantissa >> 26 & 31)) as usize;
    let interval = quantiles[index] - quantiles[index + 1];
    let magnitude = quantiles[index] - ((interval * (mantissa >> 10 & 0xFFFF)) >> 16);
    f64::from(magnitude) * if bits & 1 == 0 { UNIT } else { -UNIT }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values are from Philox's reference implementation, Random123.
    #[test]
    fn philox_matches_known_answer_vectors() {
        assert_eq!(
            run_philox([0; 4], [0; 2]),
            [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]
        );
        assert_eq!(
            run_philox([!0; 4], [!0; 2]),
            [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]
        );
    }

    #[test]
    fn variates_match_normal_quantiles_in_the_tail() {
        for (tail, z) in [(0.5, 0.674_490), (0.05, 1.959_964), (1e-3, 3.290_527), (1e-6, 4.891_638)]
        {
            let bits = (tail * 2_f64.powi(32)) as u32;
            assert!((to_normal(bits & !1, &QUANTILES) - z).abs() < 1e-4, "{tail}");
            assert!((to_normal(bits | 1, &QUANTILES) + z).abs() < 1e-4, "{tail}");
        }
        assert!(to_normal(0, &QUANTILES) > 6.0 && to_normal(!0, &QUANTILES).abs() < 1e-5);
    }

    #[test]
    fn repeats_are_standard_normal_and_independent() {
        let draw = |repeat| -> Vec<f64> {
            let noise = Noise::new(0, 0.1, repeat);
            (0..8000).flat_map(|row| noise.generate_normals(row).take(25)).collect()
        };
        let (a, b) = (draw(1), draw(2));
        let mean =
            |term: &dyn Fn(usize) -> f64| (1..a.len()).map(term).sum::<f64>() / a.len() as f64;
        // Each bound is four standard errors.
        assert!(mean(&|i| a[i]).abs() < 0.009);
        assert!((mean(&|i| a[i].powi(2)) - 1.0).abs() < 0.013);
        assert!((mean(&|i| a[i].powi(4)) - 3.0).abs() < 0.09);
        assert!(mean(&|i| a[i] * b[i]).abs() < 0.009 && mean(&|i| a[i] * a[i - 1]).abs() < 0.009);
    }
}
