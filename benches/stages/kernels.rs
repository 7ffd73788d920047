//! The all-pairs engine.

use std::cell::LazyCell;

use clap::ValueEnum;
use cotempo::distance::{Gaps, Metric, Named};
use cotempo::engine::{
    Comparison, Correlation, Dtw, Engine, Noise, Selection, Sign, SoftThreshold, StepPattern,
};
use cotempo::memory::Bytes;
use criterion::Criterion;
use ndarray::Array2;

use crate::{ROWS, bench, correlations, table, with_gaps};

pub fn correlation(c: &mut Criterion) {
    let soft = SoftThreshold::new(Sign::Positive, 12.0).unwrap();
    for samples in [24, 480] {
        let pairs = LazyCell::new(|| correlations(ROWS, samples));
        let name = |kernel| format!("engine/{kernel}/{samples} samples");
        bench(c, &name("matrix"), &pairs, |pairs| pairs.stream_matrix(None, |_, _| Ok(())));
        bench(c, &name("100 nearest"), &pairs, |pairs| pairs.select(&Selection::nearest(100), &()));
        bench(c, &name("above 0.9"), &pairs, |pairs| pairs.select(&Selection::above(0.9), &()));
        bench(c, &name("noise"), &pairs, |pairs| pairs.add_noise(&Noise::new(0, 0.3, 1)));
        bench(c, &name("connectivity"), &pairs, |pairs| {
            pairs.compute_connectivity(Sign::Positive, &())
        });
        bench(c, &name("multiply by 48"), &pairs, |pairs| {
            let vectors = Array2::ones((pairs.comparison().shape().0, 48));
            pairs.load_weights(soft, Bytes(0))?.multiply(vectors.view())
        });
    }
}

/// What large cohorts add: other correlations, missing values, and topological overlap.
pub fn cohorts(c: &mut Criterion) {
    let nearest = |kind, values: &Array2<f64>| {
        let pairs = Engine::cpu().load(Comparison::correlation_by(kind, values.clone())?)?;
        pairs.select(&Selection::nearest(10), &())
    };
    let complete = LazyCell::new(|| table(5000, 200).values);
    for kind in [Correlation::Pearson, Correlation::Spearman, Correlation::Bicor] {
        bench(c, &format!("cohort/{kind}"), &complete, |values| nearest(kind, values));
    }
    bench(c, "cohort/pairwise", &LazyCell::new(|| with_gaps(5000, 200).values), |values| {
        nearest(Correlation::Pearson, values)
    });
    bench(c, "cohort/overlap", &LazyCell::new(|| correlations(5000, 200)), |pairs| {
        pairs.stream_overlap(SoftThreshold::new(Sign::Signed, 12.0)?, &(), |_, _| Ok(()))
    });
}

/// The ten nearest, with the preparing of the rows.
pub fn distances(c: &mut Criterion) {
    let mut nearest = |name: String, metric: Metric, rows, times| {
        let series = LazyCell::new(|| {
            metric.series(table(rows, times), Gaps::SetAside, "").unwrap().usable.values
        });
        bench(c, &format!("distance/{name}/{rows} x {times}"), &series, |series| {
            let pairs = Engine::cpu().load(metric.comparison(series.clone(), None)?)?;
            pairs.select(&Selection::nearest(10), &())
        });
    };
    for &pattern in StepPattern::value_variants() {
        nearest(format!("dtw, {pattern:?}"), Metric::Dtw(Dtw { pattern, window: None }), 3000, 24);
    }
    nearest("dtw".into(), Metric::Dtw(Dtw::default()), 480, 200);
    nearest(
        "dtw, window 10".into(),
        Metric::Dtw(Dtw { window: Some(10), ..Dtw::default() }),
        480,
        480,
    );
    for &named in Named::value_variants() {
        let is_slow = matches!(named, Named::Ncd | Named::Cdm | Named::Tam | Named::Frechet);
        let metric = Metric::Named(named);
        nearest(metric.to_string(), metric, if is_slow { 480 } else { 2000 }, 24);
    }
}
