//! Soft thresholding: converts a correlation to an edge weight (Zhang and Horvath 2005).

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::ensure;

/// The powers whose connectivity is computed in one pass. Must match `add_powers` in
/// `cpu/weights.rs`, and `shaders/sum_powers.wgsl`.
pub const CANDIDATE_POWERS: [u8; 15] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 18, 20];

/// Weights below 2^-100 are zero, which keeps slow subnormal numbers out of the arithmetic.
pub(super) const MIN_LOG2_WEIGHT: f64 = -100.0;

/// The treatment of a negative correlation r.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Sign {
    /// max(r, 0): opposite features are not linked
    #[default]
    Positive,
    /// (1 + r) / 2: opposite features are linked least
    Signed,
    /// |r|: opposite features are linked strongly
    Unsigned,
}

impl Sign {
    /// Returns [a, b, c] such that the base of the weight is max(a r + b, c r).
    pub(super) fn get_coefficients(self) -> [f32; 3] {
        match self {
            Self::Positive => [1.0, 0.0, 0.0],
            Self::Signed => [0.5, 0.5, 0.0],
            Self::Unsigned => [1.0, 0.0, -1.0],
        }
    }
}

/// A mapping from correlation to weight: apply `sign`, then raise to `power`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SoftThreshold {
    sign: Sign,
    power: f64,
}

impl SoftThreshold {
    /// # Errors
    /// If the power is not from 0.1 to 1000.
    pub fn new(sign: Sign, power: f64) -> Result<Self> {
        ensure!((0.1..=1000.0).contains(&power), "the power must be from 0.1 to 1000, not {power}");
        Ok(Self { sign, power })
    }

    /// The treatment of a negative correlation.
    pub fn sign(self) -> Sign {
        self.sign
    }

    /// The power.
    pub fn power(self) -> f64 {
        self.power
    }

    /// The weight for a correlation of `r`.
    pub fn weight(self, r: f64) -> f64 {
        self.raise_base(self.compute_base(r))
    }

    /// Returns the range of an f32 weight whose correlation is within `error_bound` of `r`.
    pub(super) fn get_weight_range(self, r: f64, error_bound: f32) -> [f64; 2] {
        // A GPU's logarithm has an absolute error of 2^-21 near 1, and a relative one elsewhere.
        let (base, base_error) = (self.compute_base(r), f64::from(error_bound) + 1e-6);
        [-1.0, 1.0].map(|direction| {
            let weight = self.raise_base(base + direction * base_error);
            (weight + direction * (1e-4 * weight + 1e-30)).max(0.0)
        })
    }

    fn compute_base(self, r: f64) -> f64 {
        let [a, b, c] = self.sign.get_coefficients().map(f64::from);
        (a * r + b).max(c * r)
    }

    fn raise_base(self, base: f64) -> f64 {
        let base = base.clamp(0.0, 1.0);
        match self.power.fract() {
            0.0 => base.powi(self.power as i32),
            _ => base.powf(self.power),
        }
    }
}
