//! Every kernel and stage of the library on the CPU, at about the sizes of the papers.
//! `cotempo bench` times the kernels on each GPU too.
//!
//! ```sh
//! cargo bench --bench stages -- graph/   # those whose names hold this text
//! cargo test --release --bench stages    # each once, on a fortieth of the rows
//! ```

mod clusters;
mod kernels;
mod pipelines;
mod rows;

use std::cell::LazyCell;
use std::time::Duration;

use cotempo::Result;
use cotempo::engine::{Comparison, Engine, Pairs};
use cotempo::preprocess::{self, Prepared};
use cotempo::simulate::TimeCourse;
use cotempo::table::Table;
use criterion::{Criterion, criterion_group, criterion_main};

/// The features in D-CAF's paper.
const ROWS: usize = 12_078;

/// Times `work` on `input`, which is made only if this bench is chosen.
fn bench<I, O>(
    c: &mut Criterion,
    name: &str,
    input: &LazyCell<I, impl FnOnce() -> I>,
    work: impl Fn(&I) -> Result<O>,
) {
    c.bench_function(name, |b| {
        let input = LazyCell::force(input);
        b.iter(|| work(input).unwrap());
    });
}

/// Sixty clusters of rhythms over two days.
fn course(features: usize, times: usize) -> TimeCourse {
    let is_timed = std::env::args().any(|argument| argument == "--bench");
    let features = if is_timed { features } else { features / 40 };
    TimeCourse { features, times, step: 48.0 / times as f64, clusters: 60, ..TimeCourse::default() }
}

fn table(features: usize, times: usize) -> Table {
    course(features, times).generate(0).unwrap()
}

fn with_gaps(features: usize, times: usize) -> Table {
    TimeCourse { missing: 0.1, ..course(features, times) }.generate(0).unwrap()
}

fn prepared(table: Table) -> Prepared {
    preprocess::run(table, &preprocess::Options::default(), &()).unwrap()
}

fn correlations(features: usize, times: usize) -> Pairs {
    Engine::cpu().load(Comparison::correlation(table(features, times).values).unwrap()).unwrap()
}

criterion_group! {
    name = stages;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(2));
    targets = kernels::correlation, kernels::cohorts, kernels::distances,
        rows::files, rows::preprocessing, rows::denoising, rows::rhythms,
        clusters::graphs, clusters::weighted, clusters::points,
        pipelines::sweep, pipelines::regulation, pipelines::enrichment, pipelines::whole
}
criterion_main!(stages);
