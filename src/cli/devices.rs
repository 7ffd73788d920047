//! `cotempo devices` and `cotempo bench`: which engines there are, and whether they are right and fast.

use clap::Args;

use super::console::{answer, answer_table};
use super::session::Session;
use crate::engine::bench::{Timing, time_kernels};
use crate::engine::check::{check_kernels, check_long_series};
use crate::engine::{Adapter, Device, Engine, explain_missing_gpu, list_adapters};
use crate::{DeviceError, Progress, Result};

#[derive(Args)]
pub(super) struct DevicesArgs {
    /// Run every kernel against a plain 64-bit reference, on each device or the one in --device
    #[arg(long)]
    check: bool,
}

impl DevicesArgs {
    pub fn run(self, session: &Session) -> Result<()> {
        if self.check { check(session) } else { list() }
    }
}

fn list() -> Result<()> {
    let adapters = list_adapters();
    let threads = format!("{} threads", rayon::current_num_threads());
    let mut rows = vec![
        cells(["--device", "name", "kind", "details"]),
        cells(["cpu", &Engine::cpu().name(), "processor", &threads]),
    ];
    for (number, adapter) in adapters.iter().enumerate() {
        rows.push(cells([
            &format!("gpu:{number}"),
            adapter.name(),
            adapter.kind(),
            &adapter.details(),
        ]));
    }
    answer_table(&rows)?;
    if let Some(why) = explain_missing_gpu(&adapters) {
        log::info!("{why}. `--device auto` uses the CPU");
    }
    Ok(())
}

fn check(session: &Session) -> Result<()> {
    let mut rows = vec![cells(["device", "kernel", "result"])];
    let mut failures = 0;
    for device in list_devices(session, |_| true) {
        let engine = Engine::open(&device, 0.0)?;
        for (kernel, outcome) in check_kernels(&engine, session.seed)?
            .into_iter()
            .chain([check_long_series(&engine, session.seed)])
        {
            failures += usize::from(outcome.is_err());
            let result = outcome.map_or_else(
                |error| format!("FAILED: {error}"),
                |error| format!("ok, largest error {error:.1e}"),
            );
            rows.push(cells([&engine.name(), kernel, &result]));
        }
    }
    answer_table(&rows)?;
    match failures {
        0 => Ok(()),
        _ => Err(DeviceError::FailedChecks(failures).into()),
    }
}

#[derive(Args)]
pub(super) struct BenchArgs {
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
}

impl BenchArgs {
    pub fn run(self, session: &Session) -> Result<()> {
        let mut timings = Vec::new();
        for device in list_devices(session, |adapter| !adapter.is_software()) {
            let engine = Engine::open(&device, 0.0)?;
            let runs = time_kernels(&engine, session.seed)?;
            session.console.stage(&format!("timing {}", engine.name()), runs.len() as u64);
            for timing in runs {
                timings.push(timing?);
                session.console.advance(1);
            }
        }
        session.console.end_stage();
        if self.json {
            return answer(format_args!("{:#}", serde_json::json!(timings)));
        }
        let header =
            cells(["device", "kernel", "problem", "time", "rate", "device time", "of peak"]);
        let rows = Vec::from_iter([header].into_iter().chain(timings.iter().map(format_timing)));
        answer_table(&rows)
    }
}

fn format_timing(timing: &Timing) -> Vec<String> {
    let format_seconds = |seconds: f64| format!("{seconds:.3} s");
    let format_fraction = |(fraction, peak): (f64, f64)| {
        format!("{:.0}% of {:.3} TFLOP/s", 100.0 * fraction, peak / 1e12)
    };
    vec![
        timing.device.clone(),
        timing.kernel.clone(),
        format!("{} x {}", timing.rows, timing.samples),
        format_seconds(timing.seconds),
        format!("{:.2} G{}/s", timing.rate, timing.unit),
        timing.device_seconds.map(format_seconds).unwrap_or_default(),
        timing.peak_fraction.zip(timing.peak_flops).map(format_fraction).unwrap_or_default(),
    ]
}

/// The device that the user named, or else the CPU and each allocated adapter that `is_selected`.
fn list_devices(session: &Session, is_selected: impl Fn(&Adapter) -> bool) -> Vec<Device> {
    if session.device != Device::Auto {
        return vec![session.device.clone()];
    }
    let adapters = list_adapters().into_iter().enumerate();
    let adapters = adapters.filter(|(_, adapter)| adapter.is_allocated() && is_selected(adapter));
    let gpus = adapters.map(|(number, _)| Device::Adapter(number.to_string()));
    [Device::Cpu].into_iter().chain(gpus).collect()
}

fn cells<const N: usize>(cells: [&str; N]) -> Vec<String> {
    cells.map(str::to_owned).into()
}
