//! Devices that are lost, hang, run out of memory, or return wrong results.

#[path = "../../../tests/faulty_driver/build.rs"]
mod faulty_driver;

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::cluster::Spectral;
use crate::engine::kernels::Backend;

fn enable_fallback(mut engine: Engine) -> Engine {
    engine.has_fallback = true;
    engine
}

/// The result of every kernel that sums weights.
fn compute_sums(pairs: &Pairs) -> Result<[Array2<f32>; 3]> {
    let soft = SoftThreshold::new(Sign::Signed, 6.0)?;
    let vectors = generate_uniform(pairs.comparison().shape().0, 3, 1).mapv(|value| value as f32);
    Ok([
        pairs.compute_connectivity(Sign::Signed, &())?,
        pairs.load_weights(soft, Bytes(0))?.multiply(vectors.view())?,
        compute_overlap_matrix(pairs, soft, Bytes::UNLIMITED)?,
    ])
}

/// The driver is chosen by the environment, so the test runs itself again in a child process.
#[test]
fn a_job_finishes_on_the_cpu_if_the_device_fails_during_it() {
    if let Ok(job) = std::env::var("FAULTY_JOB") {
        return run_job_on_faulty_driver(&job);
    }
    let (directory, thread) = (tempfile::tempdir().unwrap(), std::thread::current());
    let name = thread.name().expect("a test's thread has its name");
    for (job, fault) in
        [("select", "loss"), ("overlap", "loss"), ("multiply", "loss"), ("select", "hang")]
    {
        let Some(variables) = faulty_driver::install_faulty_driver(directory.path(), fault, 4)
        else {
            return;
        };
        let mut command = Command::new(std::env::current_exe().unwrap());
        let output = command
            .args([name, "--exact", "--nocapture"])
            .envs(variables)
            .env("FAULTY_JOB", job)
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success() && stderr.contains("finished after the fault"),
            "{job}, {fault}: {stderr}"
        );
    }
}

fn run_job_on_faulty_driver(job: &str) {
    static POLL_PANICS: AtomicUsize = AtomicUsize::new(0);
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        POLL_PANICS.fetch_add(panic.to_string().contains("Device::poll").into(), Ordering::Relaxed);
    }));
    let strict = open_gpu(TINY).unwrap();
    let engine = enable_fallback(Engine::new(strict.backend.clone()));
    let (values, soft) =
        (generate_uniform(700, 8, 0), SoftThreshold::new(Sign::Signed, 6.0).unwrap());
    let pairs = load_correlation(&engine, &values);
    assert!(!engine.name().contains("then"), "the device failed before the job");
    match job {
        "select" => {
            assert_exact(&pairs, &Selection { thresholds: vec![0.8], ..Selection::nearest(5) })
        }
        "overlap" => assert_overlap(&compute_upper_overlap(&pairs, soft).unwrap(), &values, soft),
        _ => {
            let [actual, expected] =
                [&pairs, &load_correlation(&Engine::cpu(), &values)].map(|pairs| {
                    pairs
                        .load_weights(soft, Bytes(0))
                        .unwrap()
                        .multiply(Array2::ones((700, 2)).view())
                        .unwrap()
                });
            assert_eq!(actual, expected);
        }
    }
    assert!(engine.name().contains("then CPU"));
    assert_exact(&pairs.add_noise(&Noise::new(0, 0.1, 0)).unwrap(), &Selection::nearest(5));

    let is_loss = std::env::var("FAULT").unwrap() == "loss";
    assert_eq!(POLL_PANICS.load(Ordering::Relaxed), usize::from(is_loss));
    match strict.load(pairs.comparison().clone()).err() {
        Some(Error::Device(DeviceError::Lost(_))) if is_loss => {}
        Some(Error::Device(DeviceError::Timeout(_))) if !is_loss => {}
        error => panic!("unexpected {error:?}"),
    }
    eprintln!("finished after the fault");
}

#[test]
fn a_wrong_result_is_detected() {
    let other = Arc::new(Comparison::correlation(generate_uniform(200, 8, 1)).unwrap());
    let comparison = Arc::new(Comparison::correlation(generate_uniform(200, 8, 0)).unwrap());
    let load =
        |engine| Pairs::new(engine, comparison.clone(), |_| Cpu::detect().load(&other)).unwrap();
    let (pairs, soft) = (load(Engine::cpu()), SoftThreshold::new(Sign::Signed, 6.0).unwrap());
    for error in [
        pairs.select(&Selection::nearest(5), &()).err(),
        pairs.stream_matrix(None, |_, _| Ok(())).err(),
        pairs.stream_matrix(Some(soft), |_, _| Ok(())).err(),
        pairs.compute_connectivity(Sign::Positive, &()).err(),
        pairs.load_weights(soft, Bytes(0)).unwrap().multiply(Array2::ones((200, 1)).view()).err(),
        compute_upper_overlap(&pairs, soft).err(),
    ] {
        assert!(matches!(error, Some(Error::Device(DeviceError::WrongResult(_)))), "{error:?}");
    }

    let engine = enable_fallback(Engine::cpu());
    assert_exact(&load(engine.clone()), &Selection::nearest(5));
    assert!(engine.name().contains("then"));
}

#[test]
fn a_device_that_runs_out_of_memory_gives_the_same_results_from_smaller_buffers() {
    let Some(adapter) = find_adapter() else { return };
    let open = |allocation_limit| {
        let backend = adapter.open(Budget::UNLIMITED).unwrap();
        backend.limit_allocations(allocation_limit);
        Engine::new(Arc::new(backend))
    };
    let values = generate_uniform(700, 8, 0);
    let compute =
        |engine: Engine| compute_sums(&engine.load(Comparison::correlation(values.clone())?)?);
    assert_eq!(compute(open(500_000)).unwrap(), compute(open(u64::MAX)).unwrap());
    let selection = Selection { thresholds: vec![0.3], ..Selection::nearest(100) };
    assert_exact(&load_correlation(&open(1 << 20), &values), &selection);

    assert!(matches!(compute(open(30_000)), Err(Error::Device(DeviceError::OutOfMemory))));
    let expected = compute(Engine::cpu()).unwrap();
    for allocation_limit in [30_000, 0] {
        assert_eq!(compute(enable_fallback(open(allocation_limit))).unwrap(), expected);
    }
}

#[test]
fn an_eigensolver_whose_basis_does_not_fit_keeps_it_on_the_host() {
    let Some(adapter) = find_adapter() else { return };
    let backend = adapter.open(Budget::UNLIMITED).unwrap();
    // A panel of one tile takes 196,608 bytes, and a basis of three blocks 221,184.
    backend.limit_allocations(200_000);
    let values = generate_uniform(384, 24, 0);
    let spectral =
        Spectral { soft: SoftThreshold::new(Sign::Positive, 6.0).unwrap(), clusters: 36 };
    let engine = Engine::new(Arc::new(backend));
    assert!(spectral.embed(&load_correlation(&engine, &values), None, Bytes(0)).unwrap().converged);
}
