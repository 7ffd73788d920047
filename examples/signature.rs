//! Runs a whole pipeline on a simulated table, follows its progress, and reads its results.
//!
//! ```sh
//! cargo run --release --example signature
//! ```

use cotempo::Progress;
use cotempo::engine::Device;
use cotempo::memory::Bytes;
use cotempo::pipeline::{Resources, signature};
use cotempo::simulate::TimeCourse;

/// Prints each stage as it starts.
struct Stages;

impl Progress for Stages {
    fn stage(&self, name: &str, _steps: u64) {
        eprintln!("{name}");
    }

    fn advance(&self, _steps: u64) {}
}

fn main() -> cotempo::Result<()> {
    let course = TimeCourse {
        features: 500,
        times: 10,
        step: 1.5,
        clusters: 4,
        rhythmic: 0.7,
        missing: 0.1,
        ..TimeCourse::default()
    };
    let resources =
        Resources { device: &Device::Auto, memory: Bytes::available(), progress: &Stages };
    let analysis = signature::run(course.generate(0)?, signature::Options::default(), &resources)?;

    // `analysis.write(folder)` would write the command's tables.
    let partition = &analysis.clustering.partition;
    let mut members = vec![0; partition.clusters()];
    for (index, &label) in partition.labels().iter().enumerate() {
        members[label as usize] += usize::from(analysis.is_member(index));
    }
    for (size, members) in partition.sizes().iter().zip(members) {
        println!("a cluster of {size} features, of which {members} really have its shape");
    }
    Ok(())
}
