//! The options of the commands that denoise.

use clap::Args;

use crate::Result;
use crate::error::ensure;
use crate::preprocess::{Denoise, Denoising, Df};

#[derive(Args)]
#[command(next_help_heading = "Denoising")]
pub(super) struct DenoiseArgs {
    /// How to smooth the time courses and fill their gaps [default in `signature`: spline]
    #[arg(long, value_name = "METHOD")]
    denoise: Option<Denoise>,
    /// The spline's degrees of freedom: auto, cv-global, cv (each row's own) or a number from 2
    #[arg(long, value_name = "DF")]
    df: Option<Df>,
    /// The components that pca, svd and nipals keep [default: those that stand out from noise]
    #[arg(long, value_name = "R")]
    rank: Option<usize>,
}

impl DenoiseArgs {
    pub fn settings(&self, default: Denoise) -> Result<Denoising> {
        let method = self.denoise.unwrap_or(default);
        let has_rank = !matches!(method, Denoise::Spline | Denoise::None);
        ensure!(has_rank || self.rank.is_none(), "--rank needs --denoise pca, svd or nipals");
        ensure!(method == Denoise::Spline || self.df.is_none(), "--df needs --denoise spline");
        Ok(Denoising { method, df: self.df.unwrap_or_default(), rank: self.rank })
    }
}
