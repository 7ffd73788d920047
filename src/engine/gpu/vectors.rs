//! An eigensolver's blocks of vectors, which stay on the device between its products.
//!
//! Their sizes do not depend on the budget, so an allocation that fails is not retried.

use bytemuck::{Pod, Zeroable};
use ndarray::{Array2, ArrayView2, s};
use wgpu::Buffer;

use super::adjacency::{
    MAX_VECTORS, ResidentAdjacency, add_partial_sums, get_padded_width, upload_vectors,
};
use super::device::Gpu;
use super::kernel::Kernel;
use super::limits::{MAX_WORKGROUPS, TILE};
use super::pool::PooledBuffer;
use crate::Result;
use crate::engine::kernels::{DeviceVectors, ResidentOperator};

/// What a multiply-add costs in these kernels, which are bound by their loads.
const WORK_PER_OPERATION: usize = 8;

/// Mirrors `Config` in `shaders/combine_vectors.wgsl` and `shaders/compute_inner_products.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct WidthsConfig {
    pub input_width: u32,
    pub output_width: u32,
}

/// Mirrors `Config` in `shaders/scale_vectors.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct ScaleConfig {
    pub width: u32,
    pub first_row: u32,
    pub sum_stride: u32,
}

pub(super) struct GpuOperator<'a, 'b> {
    gpu: &'a Gpu,
    adjacency: &'a ResidentAdjacency<'b>,
    scales: PooledBuffer,
    row_count: usize,
}

impl<'a, 'b> GpuOperator<'a, 'b> {
    /// `None` if `block_size` vectors cannot be multiplied at once, or `basis_size` fit in no buffer.
    pub fn new(
        gpu: &'a Gpu,
        adjacency: &'a ResidentAdjacency<'b>,
        scales: &[[f32; 2]],
        [block_size, basis_size]: [usize; 2],
    ) -> Result<Option<Self>> {
        let (row_count, padded_count) = (scales.len(), scales.len().next_multiple_of(TILE));
        let basis_bytes = padded_count * get_padded_width(basis_size) * size_of::<f32>();
        if block_size > MAX_VECTORS
            || basis_bytes as u64 > gpu.pool.max_buffer_bytes
            || padded_count > MAX_WORKGROUPS * TILE
        {
            return Ok(None);
        }
        let mut scales = scales.to_vec();
        scales.resize(padded_count, [0.0; 2]);
        let scales = gpu.upload(&scales)?;
        Ok(Some(Self { gpu, adjacency, scales, row_count }))
    }

    fn count_tiles(&self) -> usize {
        self.row_count.div_ceil(TILE)
    }

    /// Scales `tile_count` tiles of rows into `output`. `sums` is unused unless `config` selects it.
    fn scale_rows(
        &self,
        config: ScaleConfig,
        tile_count: usize,
        [vectors, sums, output]: [&Buffer; 3],
    ) -> Result<()> {
        let (width, buffers) = (config.width as usize, [&*self.scales, vectors, sums, output]);
        let work = 64 * tile_count * TILE * width;
        self.gpu.dispatch(
            Kernel::ScaleVectors,
            bytemuck::bytes_of(&config),
            &[&buffers],
            [width, tile_count, 1],
            work,
        )
    }

    /// Dispatches a kernel whose parameters are two padded `widths`.
    fn dispatch_product(
        &self,
        kernel: Kernel,
        widths: [usize; 2],
        buffers: [&Buffer; 3],
        workgroup_counts: [usize; 3],
    ) -> Result<()> {
        let [input_width, output_width] = widths.map(|width| width as u32 / 4);
        let config = WidthsConfig { input_width, output_width };
        let work = WORK_PER_OPERATION * self.count_tiles() * TILE * widths[0] * widths[1];
        self.gpu.dispatch(kernel, bytemuck::bytes_of(&config), &[&buffers], workgroup_counts, work)
    }

    fn read_matrix(
        &self,
        buffer: &Buffer,
        [row_count, column_count]: [usize; 2],
    ) -> Result<Array2<f32>> {
        let width = get_padded_width(column_count);
        self.gpu.start_readback(buffer, 0, row_count * width)?.read(|cells| {
            let padded = ArrayView2::from_shape((row_count, width), cells);
            Ok(padded
                .expect("the read-back has this shape")
                .slice(s![.., ..column_count])
                .to_owned())
        })
    }
}

impl ResidentOperator for GpuOperator<'_, '_> {
    fn upload(&self, vectors: ArrayView2<f32>) -> Result<DeviceVectors> {
        let buffer = upload_vectors(self.gpu, vectors)?;
        Ok(DeviceVectors { count: vectors.ncols(), handle: Box::new(buffer) })
    }

    fn download(&self, vectors: &DeviceVectors) -> Result<Array2<f32>> {
        self.read_matrix(get_buffer(vectors), [self.row_count, vectors.count])
    }

    fn apply(&self, vectors: &DeviceVectors) -> Result<DeviceVectors> {
        let (input, width) = (get_buffer(vectors), get_padded_width(vectors.count));
        self.adjacency.run_job(|adjacency| {
            let allocate = || self.gpu.allocate::<f32>(self.count_tiles() * TILE * width);
            let (scaled, image) = (allocate()?, allocate()?);
            let config = ScaleConfig { width: width as u32, first_row: 0, sum_stride: 0 };
            self.scale_rows(config, self.count_tiles(), [input, input, &scaled])?;
            for rows in adjacency.split_rows(0..self.row_count) {
                let panel = adjacency.get_panel(rows.start)?;
                let sums = adjacency.sum_rows(&panel, Some(&scaled), width)?;
                let (first_row, tile_count) = (rows.start as u32, rows.len().div_ceil(TILE));
                let config =
                    ScaleConfig { first_row, sum_stride: (tile_count * TILE) as u32, ..config };
                self.scale_rows(config, tile_count, [input, &sums, &image])?;
            }
            Ok(DeviceVectors { count: vectors.count, handle: Box::new(image) })
        })
    }

    fn combine(&self, terms: &[(&DeviceVectors, ArrayView2<f32>)]) -> Result<DeviceVectors> {
        let count = terms[0].1.ncols();
        let width = get_padded_width(count);
        let output = self.gpu.allocate_zeroed::<f32>(self.count_tiles() * TILE * width)?;
        for &(vectors, coefficients) in terms {
            let buffers = [get_buffer(vectors), &*upload_vectors(self.gpu, coefficients)?, &output];
            let widths = [get_padded_width(vectors.count), width];
            self.dispatch_product(
                Kernel::CombineVectors,
                widths,
                buffers,
                [width / 4, self.count_tiles(), 1],
            )?;
        }
        Ok(DeviceVectors { count, handle: Box::new(output) })
    }

    fn compute_inner_products(
        &self,
        left: &DeviceVectors,
        right: &DeviceVectors,
    ) -> Result<Array2<f32>> {
        let widths @ [height, width] = [left, right].map(|vectors| get_padded_width(vectors.count));
        let partial_sums = self.gpu.allocate::<f32>(self.count_tiles() * height * width)?;
        let buffers = [get_buffer(left), get_buffer(right), &partial_sums];
        self.dispatch_product(
            Kernel::ComputeInnerProducts,
            widths,
            buffers,
            [width / 16, height / 16, self.count_tiles()],
        )?;
        let sums = add_partial_sums(self.gpu, &partial_sums, self.count_tiles(), height * width)?;
        self.read_matrix(&sums, [left.count, right.count])
    }
}

fn get_buffer(vectors: &DeviceVectors) -> &Buffer {
    vectors.handle.downcast_ref::<PooledBuffer>().expect("a GPU has made these vectors")
}
