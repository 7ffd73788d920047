//! Sizes submissions by measured time. An operating system resets a GPU after about two seconds in
//! one submission, and GPUs differ in speed a thousandfold.

use std::collections::HashMap;

use super::kernel::Kernel;

/// The multiply-adds in a kernel's first submission: a tenth of a second on a weak GPU.
const INITIAL_WORK: f64 = (1_u64 << 34) as f64;

/// A thread that wakes late can measure too short a time. This keeps the next submission below the
/// operating system's limit even then.
const MAX_GROWTH: f64 = 8.0;

/// The multiply-adds of each kernel in one submission.
pub(super) type Workload = HashMap<Kernel, f64>;

pub(super) struct Pacer {
    target_seconds: f64,
    /// For each kernel that has run, the multiply-adds that take at most `target_seconds`.
    capacities: HashMap<Kernel, f64>,
}

impl Pacer {
    pub fn new(target_seconds: f64) -> Self {
        Self { target_seconds, capacities: HashMap::new() }
    }

    /// The multiply-adds of `kernel` that fill one submission.
    pub fn get_capacity(&self, kernel: Kernel) -> f64 {
        self.capacities.get(&kernel).copied().unwrap_or(INITIAL_WORK)
    }

    /// The fraction of a submission that `workload` fills.
    pub fn get_load(&self, workload: &Workload) -> f64 {
        workload.iter().map(|(&kernel, work)| work / self.get_capacity(kernel)).sum()
    }

    /// Records that `workload` took at most `seconds`, or just that long if `is_exact`.
    pub fn record_duration(&mut self, workload: &Workload, seconds: f64, is_exact: bool) {
        let overrun = seconds / self.target_seconds;
        let slowdown = overrun / self.get_load(workload).max(1.0);
        for (&kernel, &work) in workload {
            let capacity = self.get_capacity(kernel);
            let capacity = match is_exact && slowdown > 2.0 {
                true => capacity / slowdown,
                // No kernel took longer than the whole submission, so this is a lower bound.
                false => capacity.max(work / overrun.max(1.0 / MAX_GROWTH)),
            };
            self.capacities.insert(kernel, capacity);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Fills each submission with one kernel, on a simulated device with these rates per second.
    fn simulate_durations(rates: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut pacer = Pacer::new(0.1);
        let submit = |rate| {
            let work = pacer.get_capacity(Kernel::SumPowers);
            pacer.record_duration(&[(Kernel::SumPowers, work)].into(), work / rate, true);
            work / rate
        };
        rates.map(submit).collect()
    }

    #[test]
    fn submissions_reach_the_target_on_slow_fast_and_throttled_devices() {
        for rates in [[2e10; 6], [3e13; 6], [3e13, 3e13, 3e13, 3e13, 3e12, 3e12]] {
            let durations = simulate_durations(rates.into_iter());
            assert!(durations.iter().all(|&seconds| seconds < 1.01), "{durations:?}");
            assert!((durations[5] - 0.1).abs() < 1e-9, "{durations:?}");
        }
    }

    #[test]
    fn late_observations_shrink_no_capacity_and_growth_is_bounded() {
        let mut pacer = Pacer::new(0.1);
        pacer.record_duration(&[(Kernel::SumPowers, 1e10)].into(), 60.0, false);
        pacer.record_duration(&[(Kernel::AddNoise, 1e10)].into(), 1e-9, true);
        assert_eq!(pacer.get_capacity(Kernel::SumPowers), INITIAL_WORK);
        assert_eq!(pacer.get_capacity(Kernel::AddNoise), MAX_GROWTH * 1e10);
    }
}
