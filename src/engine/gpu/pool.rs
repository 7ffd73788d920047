//! Reuses buffers and bind groups.
//!
//! Commands execute in the order in which they were recorded, whichever thread records them. So a
//! buffer may return to the pool as soon as its last command has been recorded.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use wgpu::{BindGroup, Buffer, BufferUsages};

use super::kernel::Kernel;
use crate::{DeviceError, Result};

/// Requests below this size share one size class.
const MIN_BUFFER_BYTES: u64 = 4096;
const MAX_BIND_GROUPS: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum BufferKind {
    Storage,
    /// Mapped for writing whenever it is in the pool.
    Upload,
    Readback,
}

/// A buffer with arbitrary contents and at least the requested size. Dropping it returns it.
pub(super) struct PooledBuffer {
    buffer: Buffer,
    kind: BufferKind,
    pool: Weak<Mutex<PoolState>>,
}

impl Deref for PooledBuffer {
    type Target = Buffer;

    fn deref(&self) -> &Buffer {
        &self.buffer
    }
}

impl Drop for PooledBuffer {
    fn drop(&mut self) {
        if let Some(pool) = self.pool.upgrade()
            && let Ok(mut pool) = pool.lock()
        {
            pool.idle.push((self.kind, self.buffer.clone()));
        }
    }
}

#[derive(Default)]
struct PoolState {
    idle: Vec<(BufferKind, Buffer)>,
    bind_groups: HashMap<(Kernel, Vec<(u32, Buffer)>), BindGroup>,
    allocation_count: usize,
}

pub(super) struct Pool {
    device: wgpu::Device,
    state: Arc<Mutex<PoolState>>,
    /// The largest buffer that can be bound.
    pub max_buffer_bytes: u64,
    /// Idle buffers are freed if they exceed this total when another must be allocated.
    max_idle_bytes: u64,
    /// Larger allocations fail, as on a device that is short of memory.
    #[cfg(test)]
    pub allocation_limit: std::sync::atomic::AtomicU64,
}

impl Pool {
    pub fn new(device: &wgpu::Device, max_idle_bytes: usize) -> Self {
        let limits = device.limits();
        Self {
            device: device.clone(),
            state: Arc::default(),
            max_buffer_bytes: limits.max_buffer_size.min(limits.max_storage_buffer_binding_size),
            max_idle_bytes: max_idle_bytes as u64,
            #[cfg(test)]
            allocation_limit: u64::MAX.into(),
        }
    }

    pub fn acquire_buffer(&self, kind: BufferKind, byte_count: usize) -> Result<PooledBuffer> {
        let size = (byte_count as u64).max(MIN_BUFFER_BYTES);
        if size > self.max_buffer_bytes {
            let limit = self.max_buffer_bytes;
            let reason =
                format!("a buffer of {size} bytes exceeds its maximum buffer size of {limit}");
            return Err(DeviceError::Unsupported(reason).into());
        }
        let buffer = match self.take_idle_buffer(kind, size) {
            Some(buffer) => buffer,
            // Eight size classes per octave let similar requests share buffers.
            None => self.allocate_buffer(kind, size.next_multiple_of(1 << (size.ilog2() - 3)))?,
        };
        Ok(PooledBuffer { buffer, kind, pool: Arc::downgrade(&self.state) })
    }

    /// The bind group of `kernel`, whose `pipeline` it is, with a buffer for each binding number.
    pub fn get_bind_group(
        &self,
        kernel: Kernel,
        pipeline: &wgpu::ComputePipeline,
        bindings: Vec<(u32, Buffer)>,
    ) -> BindGroup {
        let mut state = self.lock_state();
        if state.bind_groups.len() >= MAX_BIND_GROUPS {
            state.bind_groups.clear();
        }
        let create = |(_, bindings): &(_, Vec<(u32, Buffer)>)| {
            let entries = bindings.iter().map(|(binding, buffer)| wgpu::BindGroupEntry {
                binding: *binding,
                resource: buffer.as_entire_binding(),
            });
            self.device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout: &pipeline.get_bind_group_layout(0),
                entries: &entries.collect::<Vec<_>>(),
            })
        };
        state.bind_groups.entry((kernel, bindings)).or_insert_with_key(create).clone()
    }

    /// Frees the idle buffers, once the commands that use them have finished.
    pub fn release_idle_buffers(&self) {
        let mut state = self.lock_state();
        state.idle.clear();
        // A bind group keeps its buffers alive.
        state.bind_groups.clear();
    }

    pub fn get_allocation_count(&self) -> usize {
        self.lock_state().allocation_count
    }

    /// The smallest idle buffer of at least `size` bytes, unless it would waste too much memory.
    fn take_idle_buffer(&self, kind: BufferKind, size: u64) -> Option<Buffer> {
        let max_size = if kind == BufferKind::Storage { 4 * size } else { u64::MAX };
        let mut state = self.lock_state();
        let (index, _) = (state.idle.iter().enumerate())
            .filter(|(_, idle)| idle.0 == kind && (size..=max_size).contains(&idle.1.size()))
            .min_by_key(|(_, idle)| idle.1.size())?;
        Some(state.idle.remove(index).1)
    }

    fn allocate_buffer(&self, kind: BufferKind, size: u64) -> Result<Buffer> {
        #[cfg(test)]
        if size > self.allocation_limit.load(std::sync::atomic::Ordering::Relaxed) {
            return Err(DeviceError::OutOfMemory.into());
        }
        let idle_bytes: u64 = self.lock_state().idle.iter().map(|idle| idle.1.size()).sum();
        if idle_bytes > self.max_idle_bytes {
            self.release_idle_buffers();
        }
        let usage = match kind {
            BufferKind::Storage => {
                BufferUsages::STORAGE
                    | BufferUsages::COPY_SRC
                    | BufferUsages::COPY_DST
                    | BufferUsages::QUERY_RESOLVE
            }
            BufferKind::Upload => BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC,
            BufferKind::Readback => BufferUsages::MAP_READ | BufferUsages::COPY_DST,
        };
        let scope = self.device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
        let buffer = self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: size.min(self.max_buffer_bytes / 16 * 16),
            usage,
            mapped_at_creation: kind == BufferKind::Upload,
        });
        self.lock_state().allocation_count += 1;
        pollster::block_on(scope.pop()).map_or(Ok(buffer), |_| Err(DeviceError::OutOfMemory.into()))
    }

    fn lock_state(&self) -> MutexGuard<'_, PoolState> {
        self.state.lock().expect("no thread has panicked")
    }
}
