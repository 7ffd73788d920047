//! Correlations of rows with missing values, over the samples that each pair shares.

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::block::Block;
use super::device::Gpu;
use super::kernel::Kernel;
use super::limits::TILE;
use super::pool::PooledBuffer;
use crate::engine::{Comparison, Correlation};
use crate::{DeviceError, Result};

/// The multiply-adds per pair and sample.
pub(super) const WORK_PER_SAMPLE: usize = 8;

/// Mirrors `Config` in `shaders/score_pairwise.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct PairwiseConfig {
    pub centring: f32,
    pub padding: u32,
}

/// How the cells of a block correspond to those of its comparison.
#[derive(Clone, Copy)]
pub(super) enum IndexMap<'a> {
    Identity,
    Transposed,
    /// The comparison's column for each of the block's.
    Sampled(&'a [u32]),
}

/// Writes the scores of `block` in the layout that `shaders/shared/stored_tile.wgsl` reads.
/// The host scores the cells whose f32 result is unreliable.
pub(super) fn score_block(
    gpu: &Gpu,
    block: &Block,
    comparison: &Comparison,
    index_map: IndexMap,
) -> Result<PooledBuffer> {
    let (cell_count, [row_tiles, column_tiles]) = (block.count_cells(), block.count_tiles());
    let (scores, indices) = (gpu.allocate::<f32>(cell_count)?, gpu.allocate::<u32>(cell_count)?);
    let count = gpu.allocate_zeroed::<u32>(1)?;
    let is_centred = comparison.get_pairwise_correlation().is_some_and(Correlation::is_centred);
    let config = PairwiseConfig { centring: is_centred.into(), padding: 0 };
    gpu.dispatch(
        Kernel::ScorePairwise,
        &block.encode_immediates(&config),
        &[&[&scores, &count, &indices], &block.series],
        [2 * column_tiles, 2 * row_tiles, 1],
        cell_count * WORK_PER_SAMPLE * block.parameters.sample_count[1] as usize,
    )?;
    let count = gpu.start_readback::<u32>(&count, 0, 1)?.into_vec()?[0];
    if count == 0 {
        return Ok(scores);
    }

    let rescore = |&index: &u32| {
        let (row, column) =
            (index as usize / (column_tiles * TILE), index as usize % (column_tiles * TILE));
        if row >= block.rows.len() || column >= block.columns.len() {
            let reason = format!("it listed cell ({row}, {column}) outside its block");
            return Err(DeviceError::WrongResult(reason).into());
        }
        let (row, column) = (block.rows.start + row, block.columns.start + column);
        Ok(match index_map {
            IndexMap::Identity => comparison.compute_similarity(row, column),
            IndexMap::Transposed => comparison.compute_similarity(column, row),
            IndexMap::Sampled(columns) => {
                comparison.compute_similarity(row, columns[column] as usize)
            }
        } as f32)
    };
    let count = cell_count.min(count as usize);
    let exact_scores: Vec<f32> = (gpu.start_readback(&indices, 0, count)?)
        .read(|indices| indices.par_iter().map(rescore).collect())?;
    gpu.dispatch(
        Kernel::PatchScores,
        bytemuck::bytes_of(&(count as u32)),
        &[&[&indices, &*gpu.upload(&exact_scores)?, &scores]],
        [count.div_ceil(1024), 1, 1],
        64 * count,
    )?;
    Ok(scores)
}
