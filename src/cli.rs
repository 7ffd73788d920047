//! The command line: arguments in, files and an exit status out.

mod cgrf;
mod cluster;
mod communities;
mod compare;
mod completions;
mod console;
mod convert;
mod dcaf;
mod demo;
mod denoise;
mod devices;
mod enrich;
mod files;
mod input;
mod inspect;
mod manifest;
mod matrix;
mod metric;
mod modules;
mod neighbors;
mod output;
mod preprocess;
mod report;
mod rhythms;
mod session;
mod signature;
mod simulate;
mod slurm;
mod var;
mod weighted;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::session::{GlobalArgs, Session};
use crate::{Error, Result};

/// Finds which genes and proteins move together over time, and how robust those groups are.
#[derive(Parser)]
#[command(version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: GlobalArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Cluster time courses, and test how well the clusters survive noise (D-CAF)
    Dcaf(dcaf::DcafArgs),
    /// Find the main shapes in a short, noisy time course, and test which features have them
    Signature(signature::SignatureArgs),
    /// Find the features that follow a target's time course, and its likely regulators (CGRF)
    Cgrf(cgrf::CgrfArgs),
    /// Find co-expression modules in a cohort, and the traits that they go with (as WGCNA does)
    Modules(modules::ModulesArgs),
    /// Transform, filter and impute a table, and remove batch effects
    Preprocess(preprocess::PreprocessArgs),
    /// Fit a rhythm to every row, and test it against noise
    Rhythms(rhythms::RhythmsArgs),
    /// Write the correlation or distance of every pair of features
    Matrix(matrix::MatrixArgs),
    /// Find each feature's nearest others, or all pairs that pass a threshold
    #[command(alias = "neighbours")]
    Neighbors(neighbors::NeighborsArgs),
    /// Cluster features by k-means, fuzzy c-means or a dendrogram
    Cluster(cluster::ClusterArgs),
    /// Find lagged associations between features, by shrinkage vector autoregression
    Var(var::VarArgs),
    /// Find the communities of a graph with the Leiden algorithm
    Communities(communities::CommunitiesArgs),
    /// Tabulate how scale-free the network is at each power, and choose one
    SoftThreshold(weighted::SoftThresholdArgs),
    /// Cluster the network of correlations raised to a power, by its eigenvectors
    Spectral(weighted::SpectralArgs),
    /// Test clusters for over-represented gene sets, and for protein interactions
    Enrich(enrich::EnrichArgs),
    /// Show what is understood of a table: its features, samples and times
    Inspect(inspect::InspectArgs),
    /// Rewrite a table as plain TSV, CSV or .npy
    Convert(convert::ConvertArgs),
    /// Simulate transcripts and proteins, and run D-CAF on them
    Demo(demo::DemoArgs),
    /// Make a time course or a cohort with planted clusters
    Simulate(simulate::SimulateArgs),
    /// List the CPU and GPUs, or check that they compute correctly
    Devices(devices::DevicesArgs),
    /// Time every kernel on the CPU and each GPU, or on the one in --device
    Bench(devices::BenchArgs),
    /// Print a script that completes commands and options in your shell
    Completions(completions::CompletionsArgs),
}

impl Command {
    fn uses_engine(&self) -> bool {
        use Command::*;
        matches!(
            self,
            Dcaf(_)
                | Signature(_)
                | Cgrf(_)
                | Modules(_)
                | Matrix(_)
                | Neighbors(_)
                | Cluster(_)
                | SoftThreshold(_)
                | Spectral(_)
        )
    }

    fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Dcaf(args) => args.run(session),
            Self::Signature(args) => args.run(session),
            Self::Modules(args) => args.run(session),
            Self::Preprocess(args) => args.run(session),
            Self::Rhythms(args) => args.run(session),
            Self::Matrix(args) => args.run(session),
            Self::Neighbors(args) => args.run(session),
            Self::Cluster(args) => args.run(session),
            Self::Cgrf(args) => args.run(session),
            Self::Var(args) => args.run(session),
            Self::Communities(args) => args.run(session),
            Self::SoftThreshold(args) => args.run(session),
            Self::Spectral(args) => args.run(session),
            Self::Enrich(args) => args.run(session),
            Self::Inspect(args) => args.run(session),
            Self::Convert(args) => args.run(session),
            Self::Demo(args) => args.run(session),
            Self::Simulate(args) => args.run(session),
            Self::Devices(args) => args.run(session),
            Self::Bench(args) => args.run(session),
            Self::Completions(args) => args.run(),
        }
    }
}

/// wgpu panics if a device is lost. The engine reports that as an error, so it is not printed twice.
fn silence_device_panics() {
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !crate::engine::is_catching_panic() {
            print_panic(panic);
        }
    }));
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    crate::io::atomic::clear_on_interrupt();
    silence_device_panics();
    let uses_engine = cli.command.uses_engine();
    let run = |session: Session| {
        let result = cli.command.run(&session);
        session.finish(result.is_ok());
        result
    };
    match Session::start(cli.global, uses_engine).and_then(run) {
        Ok(()) => ExitCode::SUCCESS,
        // The reader of a pipe has seen enough.
        Err(Error::Io { source, .. }) if source.kind() == std::io::ErrorKind::BrokenPipe => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            console::say(format_args!("error: {error}"));
            ExitCode::from(if matches!(error, Error::Invalid(_)) { 2 } else { 1 })
        }
    }
}
