//! A hint for reads in an order that no cache foresees.

/// Starts loading so many cache lines from the start of `values`.
#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code, reason = "stable Rust has no safe prefetch")]
#[inline(always)]
pub(crate) fn prefetch<T>(values: &[T], cache_lines: usize) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    for line in 0..cache_lines {
        // SAFETY: every x86-64 has the instruction, and it is only a hint: any address will do.
        unsafe {
            _mm_prefetch::<_MM_HINT_T0>(values.as_ptr().cast::<i8>().wrapping_add(64 * line))
        };
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn prefetch<T>(_: &[T], _: usize) {}
