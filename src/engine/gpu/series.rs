//! A table's rows on the device, in the layout of `shaders/shared/block.wgsl`.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use ndarray::Array2;
use wgpu::Buffer;

use super::device::Gpu;
use super::kernel::Kernel;
use super::limits::{Budget, TILE, split_range};
use super::pool::PooledBuffer;
use crate::Result;
use crate::engine::Noise;
use crate::engine::comparison::get_row;
use crate::engine::noise::QUANTILES;

/// Keeps every shader below 65,535 loop iterations, where some drivers stop without an error.
pub(super) const MAX_SAMPLE_COUNT: usize = 1 << 16;

/// Encodes a missing value, since shaders cannot test for NaN. Prepared rows are within ±1.
const MISSING: f32 = 2.0;

/// Series are padded to a multiple of the cooperative tile's step.
const DEPTH_ALIGNMENT: usize = 16;

/// Mirrors `Config` in `shaders/add_noise.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct NoiseConfig {
    pub key: [u32; 2],
    pub sigma: f32,
    pub first_row: u32,
    pub sample_count: u32,
    pub depth: u32,
}

/// Consecutive series of equal length, in as many buffers as the device's limits require.
#[derive(Clone)]
pub(super) struct Series {
    buffers: Vec<Arc<PooledBuffer>>,
    rows_per_buffer: usize,
    /// The indices of the series in their table.
    pub rows: Range<usize>,
    pub sample_count: usize,
    /// Samples per series, with padding.
    pub depth: usize,
}

impl Series {
    /// Uploads the `selected` rows of `values`, or all of them.
    pub fn upload(
        gpu: &Gpu,
        budget: Budget,
        values: &Array2<f64>,
        selected: Option<&[u32]>,
    ) -> Result<Self> {
        let (row_count, sample_count) =
            (selected.map_or(values.nrows(), <[u32]>::len), values.ncols());
        let depth = sample_count.next_multiple_of(DEPTH_ALIGNMENT);
        let rows_per_buffer = budget.get_rows_per_buffer(depth * size_of::<f32>());
        let upload = |rows: Range<usize>| {
            let pack_tile = |tile: usize, cells: &mut [f32]| {
                let tile_rows = (rows.start + tile * TILE..rows.end).take(TILE);
                let tile_rows = Vec::from_iter(tile_rows.map(|row| {
                    get_row(values, selected.map_or(row, |selected| selected[row] as usize))
                }));
                transpose_rows(&tile_rows, cells);
            };
            gpu.upload_chunks(rows.len().div_ceil(TILE), TILE * depth, pack_tile).map(Arc::new)
        };
        let buffers =
            split_range(0..row_count, rows_per_buffer).map(upload).collect::<Result<_>>()?;
        Ok(Self { buffers, rows_per_buffer, rows: 0..row_count, sample_count, depth })
    }

    /// The series that a kernel has written to one buffer.
    pub fn from_buffer(
        buffer: PooledBuffer,
        rows: Range<usize>,
        sample_count: usize,
        depth: usize,
    ) -> Self {
        let rows_per_buffer = rows.len().next_multiple_of(TILE);
        Self { buffers: vec![Arc::new(buffer)], rows_per_buffer, rows, sample_count, depth }
    }

    /// A noisy copy, made on the device. `lengths` are those of the rows before they were scaled.
    pub fn add_noise(&self, gpu: &Gpu, noise: &Noise, lengths: &[f64]) -> Result<Self> {
        let quantiles = gpu.upload(&QUANTILES)?;
        let perturb = |(rows, clean): (Range<usize>, &Arc<PooledBuffer>)| {
            let padded_count = rows.len().next_multiple_of(TILE);
            let config = NoiseConfig {
                key: noise.key(),
                sigma: noise.sigma() as f32,
                first_row: rows.start as u32,
                sample_count: self.sample_count as u32,
                depth: self.depth as u32,
            };
            let narrow = |row| lengths.get(row).map_or(1.0, |&x: &f64| x.clamp(1e-30, 1e30) as f32);
            let lengths =
                gpu.upload(&Vec::from_iter((rows.start..).take(padded_count).map(narrow)))?;
            let noisy = gpu.allocate_zeroed::<f32>(padded_count * self.depth)?;
            gpu.dispatch(
                Kernel::AddNoise,
                bytemuck::bytes_of(&config),
                &[&[&quantiles, &lengths, clean, &noisy]],
                [padded_count / TILE, 1, 1],
                64 * padded_count * self.depth,
            )?;
            Ok(Arc::new(noisy))
        };
        let parts = split_range(self.rows.clone(), self.rows_per_buffer).zip(&self.buffers);
        Ok(Self {
            buffers: parts.map(perturb).collect::<Result<_>>()?,
            rows: self.rows.clone(),
            ..*self
        })
    }

    /// The buffer that holds `row`, and the index of the row's tile in it.
    pub fn locate_row(&self, row: usize) -> (&Buffer, usize) {
        let offset = row - self.rows.start;
        (&self.buffers[offset / self.rows_per_buffer], offset % self.rows_per_buffer / TILE)
    }

    /// The longest prefix of `rows` that has at most `max_len` rows and lies in one buffer.
    pub fn take_rows(&self, rows: &Range<usize>, max_len: usize) -> Range<usize> {
        let remaining =
            self.rows_per_buffer - (rows.start - self.rows.start) % self.rows_per_buffer;
        rows.start..rows.end.min(rows.start + max_len.min(remaining))
    }
}

/// Writes up to [`TILE`] rows to `cells`, by sample and then by row.
fn transpose_rows(rows: &[&[f64]], cells: &mut [f32]) {
    // A few samples at a time, so that their cells stay in the first-level cache.
    const SAMPLES_PER_PASS: usize = 32;
    for (pass, cells) in cells.chunks_mut(SAMPLES_PER_PASS * TILE).enumerate() {
        for (lane, row) in rows.iter().enumerate() {
            let values = row.get(pass * SAMPLES_PER_PASS..).unwrap_or_default();
            for (cells, &value) in cells.as_chunks_mut::<TILE>().0.iter_mut().zip(values) {
                cells[lane] = if value.is_nan() { MISSING } else { value as f32 };
            }
        }
    }
}
