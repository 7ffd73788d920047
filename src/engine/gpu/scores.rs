//! Rows of the score matrix, read back whole.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use ndarray::{Array2, ArrayView2, Zip, s};

use super::grid::{Consumer, Grid};
use super::kernel::Kernel;
use super::limits::{TILE, round_to_tiles, split_range};
use crate::Result;
use crate::engine::SoftThreshold;

/// The cells of one read-back, so that its staging buffer stays small.
const MAX_READBACK_CELLS: usize = 1 << 23;

/// Mirrors `WeightRule` in `shaders/shared/soft_threshold.wgsl`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct WeightRule {
    pub sign: [f32; 3],
    pub power: f32,
}

impl From<SoftThreshold> for WeightRule {
    fn from(soft: SoftThreshold) -> Self {
        Self { sign: soft.sign().get_coefficients(), power: soft.power() as f32 }
    }
}

/// Mirrors `Config` in `shaders/shared/soft_threshold.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct ScoresConfig {
    pub rule: WeightRule,
    pub origin: [u32; 2],
    pub row_stride: u32,
    pub padding: u32,
}

/// The scores of `rows` with every column, or their weights under `soft`.
pub(super) fn compute_scores(
    grid: Grid,
    rows: Range<usize>,
    soft: Option<SoftThreshold>,
) -> Result<Array2<f32>> {
    let (gpu, column_count) = (grid.gpu, grid.columns.rows.end);
    let max_cells = (grid.budget.buffer_bytes / size_of::<f32>()).min(MAX_READBACK_CELLS);
    let height = round_to_tiles(max_cells / TILE).min(rows.len().next_multiple_of(TILE));
    let width = round_to_tiles(max_cells / height);
    let first_row = rows.start;
    let blocks = split_range(0..rows.len(), height).flat_map(|offsets| {
        let rows = first_row + offsets.start..first_row + offsets.end;
        let first_column = if grid.is_upper_only { rows.start } else { 0 };
        split_range(first_column..column_count, width).map(move |columns| [rows.clone(), columns])
    });
    let start_block = |[rows, columns]: [Range<usize>; 2]| {
        let row_stride = columns.len().next_multiple_of(TILE);
        let matrix = gpu.allocate::<f32>(rows.len().next_multiple_of(TILE) * row_stride)?;
        let config = ScoresConfig {
            rule: soft.map(WeightRule::from).unwrap_or_default(),
            origin: [columns.start as u32, rows.start as u32],
            row_stride: row_stride as u32,
            padding: 0,
        };
        let consumer = Consumer { kernel: Kernel::WriteScores, config, buffers: &[&matrix] };
        grid.run_consumer(&consumer, [rows.clone(), columns.clone()], |_| {})?;
        Ok((gpu.start_readback(&matrix, 0, rows.len() * row_stride)?, rows, columns))
    };

    let mut scores = Array2::zeros((rows.len(), column_count));
    for block in gpu.prefetch_tasks(blocks.map(start_block)) {
        let (readback, rows, columns) = block?;
        readback.read(|cells| {
            let source = view_padded_block(cells, [rows.len(), columns.len()]);
            let mut target =
                scores.slice_mut(s![rows.start - first_row..rows.end - first_row, columns]);
            Zip::from(target.rows_mut())
                .and(source.rows())
                .par_for_each(|mut target, source| target.assign(&source));
            Ok(())
        })?;
    }
    Ok(scores)
}

/// Views row-major `cells` whose rows are padded to whole tiles.
pub(super) fn view_padded_block(cells: &[f32], [height, width]: [usize; 2]) -> ArrayView2<'_, f32> {
    let padded = ArrayView2::from_shape((height, width.next_multiple_of(TILE)), cells);
    padded.expect("the read-back has this shape").slice_move(s![.., ..width])
}
