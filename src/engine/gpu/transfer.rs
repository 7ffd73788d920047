//! Copies between the host and the device, through pooled staging buffers.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Receiver};

use bytemuck::Pod;
use rayon::prelude::*;
use wgpu::{Buffer, BufferAsyncError, MapMode};

use super::device::Gpu;
use super::limits::split_range;
use super::pool::{BufferKind, PooledBuffer};
use super::queue::BatchNumber;
use crate::{DeviceError, Error, Result};

/// The size of an upload's staging buffers. The device copies one while the host fills the next.
const STAGING_BYTES: usize = 16 << 20;
/// Large chunks may fill this much, to give each thread one.
const MAX_STAGING_BYTES: usize = 64 << 20;

/// A copy to the host that has been recorded, and may not have been executed yet.
pub(super) struct Readback<'a, T> {
    gpu: &'a Gpu,
    len: usize,
    batch: BatchNumber,
    /// The staging buffer arrives once it is mapped.
    staging: Receiver<(MappedBuffer, Result<(), BufferAsyncError>)>,
    element: PhantomData<T>,
}

/// Unmaps a staging buffer before it returns to the pool, even if it has not been read.
struct MappedBuffer(PooledBuffer);

impl Drop for MappedBuffer {
    fn drop(&mut self) {
        self.0.unmap();
    }
}

impl<T: Pod> Readback<'_, T> {
    /// Waits for the copy, and passes its values to `consume` without copying them again.
    pub fn read<R>(self, consume: impl FnOnce(&[T]) -> Result<R>) -> Result<R> {
        let Self { gpu, len, batch, staging, .. } = self;
        gpu.queue.wait_for_batch(batch)?;
        // Another thread's poll may still be running the callback.
        let timeout = gpu.queue.get_timeout();
        let timed_out = |_| gpu.fault.record_fault(DeviceError::Timeout(timeout));
        let (staging, outcome) = staging.recv_timeout(timeout).map_err(timed_out)?;
        gpu.fault.check_health()?;
        outcome.map_err(|error| gpu.record_driver_fault(error))?;
        let view = staging.0.get_mapped_range(..get_copy_size::<T>(len));
        let view = view.map_err(|error| gpu.record_driver_fault(error))?;
        consume(bytemuck::cast_slice(&view[..len * size_of::<T>()]))
    }

    pub fn into_vec(self) -> Result<Vec<T>> {
        self.read(|values| Ok(values.to_vec()))
    }
}

impl Gpu {
    /// Records a copy of `len` values of `buffer`, from `byte_offset`.
    pub fn start_readback<T: Pod>(
        &self,
        buffer: &Buffer,
        byte_offset: u64,
        len: usize,
    ) -> Result<Readback<'_, T>> {
        let size = get_copy_size::<T>(len);
        let staging = self.pool.acquire_buffer(BufferKind::Readback, size as usize)?;
        self.readback_bytes.fetch_add(size as usize, Ordering::Relaxed);
        let (sender, receiver) = mpsc::channel();
        let batch = self.queue.record_commands(|encoder| {
            encoder.copy_buffer_to_buffer(buffer, byte_offset, &staging, 0, size);
            encoder.map_buffer_on_submit(&staging.clone(), MapMode::Read, ..size, move |outcome| {
                drop(sender.send((MappedBuffer(staging), outcome)));
            });
        });
        Ok(Readback { gpu: self, len, batch, staging: receiver, element: PhantomData })
    }

    pub fn upload<T: Pod + Send + Sync>(&self, values: &[T]) -> Result<PooledBuffer> {
        self.upload_chunks(1, values.len(), |_, chunk| chunk.copy_from_slice(values))
    }

    /// Uploads `chunk_count` chunks of `chunk_len` values. On all threads, `fill` is given the index
    /// of a chunk and its values, which start at zero.
    pub fn upload_chunks<T: Pod + Send + Sync>(
        &self,
        chunk_count: usize,
        chunk_len: usize,
        fill: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<PooledBuffer> {
        let chunk_bytes = chunk_len * size_of::<T>();
        let buffer = self.allocate::<T>(chunk_count * chunk_len)?;
        let min_chunk_count =
            (MAX_STAGING_BYTES / chunk_bytes).clamp(1, rayon::current_num_threads());
        let chunks_per_copy = (STAGING_BYTES / chunk_bytes).max(min_chunk_count);
        for chunks in split_range(0..chunk_count, chunks_per_copy) {
            if chunks.start > 0 {
                self.queue.submit()?;
            }
            let size = chunks.len() * chunk_bytes;
            let staging = self.pool.acquire_buffer(BufferKind::Upload, size)?;
            let view = staging.get_mapped_range_mut(..);
            let mut view = view.map_err(|error| self.record_driver_fault(error))?;
            let mut remaining = view.slice(..size);
            let targets = chunks.clone().filter_map(|_| remaining.split_off(..chunk_bytes));
            // Staging memory may be write-combined, so it is written sequentially and never read.
            let write =
                |values: &mut Vec<T>, (mut target, index): (wgpu::WriteOnly<[u8]>, usize)| {
                    values.clear();
                    values.resize(chunk_len, T::zeroed());
                    fill(index, values);
                    target.copy_from_slice(bytemuck::cast_slice(values));
                };
            Vec::from_iter(targets)
                .into_par_iter()
                .zip(chunks.clone())
                .for_each_init(Vec::new, write);
            drop(view);
            staging.unmap();
            self.queue.record_commands(|encoder| {
                let offset = (chunks.start * chunk_bytes) as u64;
                encoder.copy_buffer_to_buffer(&staging, 0, &buffer, offset, size as u64);
                encoder
                    .map_buffer_on_submit(&staging.clone(), MapMode::Write, .., |_| drop(staging));
            });
        }
        Ok(buffer)
    }

    /// Yields the results of `tasks`, each after the next task has been recorded and submitted. So
    /// the device works on one task while the host consumes the one before.
    pub fn prefetch_tasks<T>(
        &self,
        mut tasks: impl Iterator<Item = Result<T>>,
    ) -> impl Iterator<Item = Result<T>> {
        let mut pending = VecDeque::new();
        std::iter::from_fn(move || {
            while pending.len() < 2 {
                match tasks.next() {
                    Some(Ok(task)) => pending.push_back(task),
                    Some(Err(error)) => return Some(Err(error)),
                    None => break,
                }
                if pending.len() == 2
                    && let Err(error) = self.queue.submit()
                {
                    return Some(Err(error));
                }
            }
            pending.pop_front().map(Ok)
        })
    }

    fn record_driver_fault(&self, error: impl ToString) -> Error {
        self.fault.record_fault(DeviceError::Driver(error.to_string())).into()
    }
}

/// The bytes to copy for `len` values, since an empty range cannot be mapped.
fn get_copy_size<T>(len: usize) -> u64 {
    (len.max(1) * size_of::<T>()) as u64
}
