//! The options that every command takes, and the resources they grant.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use clap::Args;

use super::console::Console;
use super::files::Files;
use super::slurm::Grant;
use crate::engine::{Device, DevicePrefetch};
use crate::error::invalid;
use crate::io::atomic::Claim;
use crate::memory::Bytes;
use crate::pipeline::Resources;
use crate::{Progress, Result};

/// `--device auto` opens a GPU in advance only for an input of this size. A smaller one is read too
/// quickly to gain from that, and its job may finish on the CPU before the GPU has opened.
const MIN_PREFETCH_BYTES: u64 = 256 << 20;

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub(super) struct GlobalArgs {
    /// auto, cpu, gpu, or gpu:X for an adapter's number or part of its name
    #[arg(long, global = true, default_value = "auto")]
    device: Device,
    /// CPU threads [default: all that the machine or scheduler allows]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Memory to stay within, such as 4G [default: what the machine or scheduler allows]
    #[arg(long, global = true, value_name = "SIZE")]
    memory: Option<Bytes>,
    /// Seed of every random step
    #[arg(long, global = true, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Overwrite finished results
    #[arg(long, global = true)]
    force: bool,
    /// Show only warnings and errors
    #[arg(long, global = true)]
    quiet: bool,
}

/// What one run of a command works with.
pub(super) struct Session {
    pub console: &'static Console,
    pub device: Device,
    /// The name of the engine that did the work, if any did.
    pub engine: OnceLock<String>,
    pub files: Files,
    /// The right to write the output, if it is a file.
    pub claim: OnceLock<Claim>,
    pub memory: Bytes,
    pub seed: u64,
    pub force: bool,
    pub started: Instant,
}

impl Session {
    pub fn resources(&self) -> Resources<'_> {
        Resources { device: &self.device, memory: self.memory, progress: self.console }
    }

    /// Begins the stage of reading `path`, unless the result would replace it.
    pub fn start_reading(&self, path: &Path) -> Result<()> {
        self.files.add_input(path)?;
        if let Device::Prefetched(prefetch) = &self.device {
            let is_large = path.metadata().is_ok_and(|file| file.len() >= MIN_PREFETCH_BYTES);
            if is_large || *prefetch.get_device() != Device::Auto {
                prefetch.start();
            }
        }
        self.console.stage("reading", 0);
        Ok(())
    }

    /// Ends the last stage, and owns up to a peak that the estimates missed.
    pub fn finish(&self, succeeded: bool) {
        self.console.end_stage();
        if let Some(peak) = Bytes::peak().filter(|&peak| succeeded && peak > self.memory) {
            log::warn!("this run took {peak} of memory, more than the {} allowed", self.memory);
        }
    }

    /// If the command `uses_engine`, its device is opened while the input is read.
    pub fn start(args: GlobalArgs, uses_engine: bool) -> Result<Self> {
        let grant = Grant::from_environment();
        let cores = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let granted = grant.cpus.map(|cpus| cpus.min(cores()));
        let memory = || Bytes::available().min(grant.memory.unwrap_or(Bytes::UNLIMITED));
        rayon::ThreadPoolBuilder::new()
            .num_threads(args.threads.map(NonZeroUsize::get).or(granted).unwrap_or(0))
            .build_global()
            .map_err(|error| invalid!("cannot start the threads ({error}); lower --threads"))?;
        let console = Console::install(args.quiet);
        if let Some(asked) = args.memory {
            let cap = Bytes::of_cgroup().into_iter().chain(grant.memory).min();
            if let Some(cap) = cap.filter(|&cap| cap < asked) {
                log::warn!(
                    "--memory is {asked}, but the scheduler or container grants {cap} and may kill \
                     a run that takes more; ask it for more memory"
                );
            }
        }
        Ok(Self {
            console,
            device: match uses_engine && args.device != Device::Cpu {
                true => Device::Prefetched(Arc::new(DevicePrefetch::new(args.device))),
                false => args.device,
            },
            engine: OnceLock::new(),
            files: Files::default(),
            claim: OnceLock::new(),
            memory: args.memory.unwrap_or_else(memory),
            seed: args.seed,
            force: args.force,
            started: Instant::now(),
        })
    }
}
