//! The stages that take a table row by row.

use std::cell::LazyCell;

use cotempo::io::{self, ReadOptions, ValueStyle};
use cotempo::preprocess::{self, Batch, Courses, Denoise, Denoised, Denoising, Options, Transform};
use cotempo::rhythm;
use criterion::Criterion;

use crate::{ROWS, bench, prepared, table, with_gaps};

pub fn files(c: &mut Criterion) {
    let folder = tempfile::tempdir().unwrap();
    for format in ["tsv", "npy"] {
        let path = folder.path().join("table").with_extension(format);
        let written = LazyCell::new(|| {
            let table = table(ROWS, 240);
            io::write_values(&path, &table, ValueStyle::default()).unwrap();
            table
        });
        bench(c, &format!("io/write {format}"), &written, |table| {
            io::write_values(&path, table, ValueStyle::default())
        });
        bench(c, &format!("io/read {format}"), &written, |_| {
            io::read_table(&path, &ReadOptions::default())
        });
    }
}

pub fn preprocessing(c: &mut Criterion) {
    let mut step = |name: &str, table: fn() -> _, options: Options| {
        bench(c, &format!("preprocess/{name}"), &LazyCell::new(table), |table| {
            preprocess::run(Clone::clone(table), &options, &())
        });
    };
    let (plain, complete) = (Options::default, || table(ROWS, 24));
    let counts = || {
        let mut table = table(ROWS, 24);
        table.values.mapv_inplace(|log| log.exp2().round());
        table
    };
    step("counts", counts, Options { transform: Transform::Counts, ..plain() });
    step("impute", || with_gaps(ROWS, 24), Options { impute: true, ..plain() });
    step("quantile", complete, Options { quantile: true, ..plain() });
    let batch = Options { batch: Batch::Circadian, ..plain() };
    step("batch", complete, batch.clone());
    step("batch, as published", complete, Options { unprotected: true, ..batch });
}

pub fn denoising(c: &mut Criterion) {
    let courses = LazyCell::new(|| Courses::of(&mut prepared(with_gaps(ROWS, 12))).unwrap());
    for method in [Denoise::Spline, Denoise::Svd, Denoise::Nipals] {
        bench(c, &format!("denoise/{method:?}"), &courses, |courses| {
            Denoised::new(courses, Denoising { method, ..Denoising::default() })
        });
    }
}

pub fn rhythms(c: &mut Criterion) {
    let fit = |data: &_| rhythm::fit(data, &rhythm::Options::default(), &());
    bench(c, "rhythm/complete", &LazyCell::new(|| prepared(table(ROWS, 24))), fit);
    bench(c, "rhythm/with gaps", &LazyCell::new(|| prepared(with_gaps(ROWS, 24))), fit);
}
