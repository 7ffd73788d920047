//! A Vulkan driver that forwards to Mesa's software driver, and fails after `FAULT_SUBMISSION`
//! submissions. `FAULT` is `loss` or `hang`.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

type Handle = *mut c_void;
type GetAddress = unsafe extern "C" fn(Handle, *const c_char) -> usize;

const TIMEOUT: i32 = 2;
const DEVICE_LOST: i32 = -4;

static SUBMISSION_COUNT: AtomicUsize = AtomicUsize::new(0);
// The real driver's functions.
static GET_DEVICE_ADDRESS: OnceLock<usize> = OnceLock::new();
static SUBMIT: OnceLock<usize> = OnceLock::new();
static WAIT: OnceLock<usize> = OnceLock::new();
static GET_COUNTER: OnceLock<usize> = OnceLock::new();

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: i32) -> Handle;
    fn dlsym(library: Handle, name: *const c_char) -> usize;
}

unsafe fn find_symbol(name: &CStr) -> usize {
    dlsym(dlopen(c"libvulkan_lvp.so".as_ptr(), 2), name.as_ptr())
}

/// The result of waiting for the device, once it has failed.
fn get_fault() -> Option<i32> {
    let limit: usize = std::env::var("FAULT_SUBMISSION").unwrap().parse().unwrap();
    let fault = if std::env::var("FAULT").unwrap() == "hang" { TIMEOUT } else { DEVICE_LOST };
    (SUBMISSION_COUNT.load(Ordering::SeqCst) >= limit).then_some(fault)
}

unsafe fn intercept(name: *const c_char, address: usize) -> usize {
    let (real, replacement) = match CStr::from_ptr(name).to_bytes() {
        _ if address == 0 => return 0,
        b"vkGetDeviceProcAddr" => (&GET_DEVICE_ADDRESS, get_device_address as *const ()),
        b"vkQueueSubmit" => (&SUBMIT, submit as *const ()),
        b"vkWaitSemaphores" => (&WAIT, wait as *const ()),
        b"vkGetSemaphoreCounterValue" => (&GET_COUNTER, get_counter as *const ()),
        _ => return address,
    };
    real.get_or_init(|| address);
    replacement as usize
}

unsafe extern "C" fn get_device_address(device: Handle, name: *const c_char) -> usize {
    intercept(name, transmute::<usize, GetAddress>(*GET_DEVICE_ADDRESS.wait())(device, name))
}

unsafe extern "C" fn submit(queue: Handle, count: u32, batches: Handle, fence: u64) -> i32 {
    SUBMISSION_COUNT.fetch_add(1, Ordering::SeqCst);
    let real: unsafe extern "C" fn(Handle, u32, Handle, u64) -> i32 = transmute(*SUBMIT.wait());
    real(queue, count, batches, fence)
}

unsafe extern "C" fn wait(device: Handle, semaphores: Handle, timeout: u64) -> i32 {
    let real: unsafe extern "C" fn(Handle, Handle, u64) -> i32 = transmute(*WAIT.wait());
    // The real driver finishes first, so that it is idle when the process exits.
    let result = real(device, semaphores, if get_fault().is_some() { u64::MAX } else { timeout });
    get_fault().unwrap_or(result)
}

/// A faulty device's fence never advances.
unsafe extern "C" fn get_counter(device: Handle, semaphore: u64, value: *mut u64) -> i32 {
    let real: unsafe extern "C" fn(Handle, u64, *mut u64) -> i32 = transmute(*GET_COUNTER.wait());
    let result = real(device, semaphore, value);
    if get_fault().is_some() {
        *value = 0;
    }
    result
}

#[no_mangle]
unsafe extern "C" fn vk_icdNegotiateLoaderICDInterfaceVersion(version: *mut u32) -> i32 {
    let real: unsafe extern "C" fn(*mut u32) -> i32 =
        transmute(find_symbol(c"vk_icdNegotiateLoaderICDInterfaceVersion"));
    real(version)
}

#[no_mangle]
unsafe extern "C" fn vk_icdGetInstanceProcAddr(instance: Handle, name: *const c_char) -> usize {
    let real: GetAddress = transmute(find_symbol(c"vk_icdGetInstanceProcAddr"));
    intercept(name, real(instance, name))
}
