//! Records the first failure of a device.
//!
//! wgpu reports most failures through callbacks or panics, and a failed dispatch leaves plausible
//! data in its buffers. So after a failure has been recorded, no read succeeds.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use crate::{DeviceError, Result};

thread_local! {
    static IS_CATCHING_PANIC: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic on this thread will be reported as a [`DeviceError`], so that a panic hook need
/// not print it.
pub(crate) fn is_catching_panic() -> bool {
    IS_CATCHING_PANIC.get()
}

#[derive(Clone, Default)]
pub(super) struct FaultState(Arc<OnceLock<DeviceError>>);

impl FaultState {
    /// Records the failures that `device` reports through callbacks.
    pub fn watch_device(device: &wgpu::Device) -> Self {
        let state = Self::default();
        let (on_error, on_loss) = (state.clone(), state.clone());
        device.on_uncaptured_error(Arc::new(move |error| {
            on_error.record_fault(DeviceError::Driver(error.to_string()));
        }));
        device.set_device_lost_callback(move |_, reason| {
            on_loss.record_fault(DeviceError::Lost(reason));
        });
        state
    }

    /// Returns the first fault, which may be an earlier one than `error`.
    pub fn record_fault(&self, error: DeviceError) -> DeviceError {
        self.0.get_or_init(|| error).clone()
    }

    pub fn check_health(&self) -> Result<()> {
        self.0.get().map_or(Ok(()), |error| Err(error.clone().into()))
    }

    /// Calls a function of wgpu that panics if the device has been lost.
    pub fn catch_panic<T>(&self, call: impl FnOnce() -> T) -> Result<T> {
        IS_CATCHING_PANIC.set(true);
        let result = catch_unwind(AssertUnwindSafe(call));
        IS_CATCHING_PANIC.set(false);
        result.map_err(|payload| {
            let message = payload.downcast_ref::<String>().map_or("", String::as_str);
            let message = Vec::from_iter(message.split_whitespace()).join(" ");
            self.record_fault(DeviceError::Lost(message)).into()
        })
    }
}
