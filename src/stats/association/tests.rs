use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::*;
use crate::random;

fn known(values: impl Iterator<Item = f64>, levels: usize) -> Trait {
    let levels = (0..levels).map(|level| level.to_string()).collect();
    Trait { name: String::new(), values: values.collect(), levels }
}

/// Six subjects at four times: `y <- sin((0:23)^2) + 0:23 %/% 4 * 0:23 %% 4 / 3` in R.
fn profile() -> Vec<f64> {
    let y = |at: u32| f64::from(at * at).sin() + f64::from(at / 4 * (at % 4)) / 3.0;
    (0..24).map(y).collect()
}

#[test]
fn p_values_are_those_of_r() {
    let each = |value: fn(usize) -> usize| (0..24).map(move |at| value(at) as f64);
    let (own, shared) = (Vec::from_iter(0..24), Vec::from_iter((0..24).map(|at| at / 4)));
    for (call, known, subjects, expected) in [
        ("cor.test", known(each(|at| at % 7), 0), &own, 0.3169359),
        ("anova of lm", known(each(|at| at / 5), 5), &own, 0.101075),
        ("cor.test of means", known(each(|at| (at / 4).pow(2)), 0), &shared, 0.003409813),
        ("paired t.test of means", known(each(|at| at % 4 / 2), 2), &shared, 0.06572098),
        ("anova.mlm, Greenhouse-Geisser", known(each(|at| at % 4), 4), &shared, 0.04006512),
    ] {
        let [test] = &known.tests(subjects)[..] else { panic!("{call} is not one test") };
        let found = test.run(&profile()).p_value;
        assert!((found / expected - 1.0).abs() < 1e-6, "{call}: {found}");
    }
}

#[test]
fn what_cannot_be_told_from_a_subject_is_not_tested() {
    let count = |values: &[f64], levels, subjects: &[usize]| {
        known(values.iter().copied(), levels).tests(subjects).len()
    };
    let (one, two, own) = ([0; 6], [0, 0, 0, 1, 1, 1], [0, 1, 2, 3, 4, 5]);
    assert_eq!(count(&[0.0, 1.0, 2.0, 3.0, 4.0, 5.0], 6, &own), 0);
    assert_eq!(count(&[0.0, 1.0, 2.0, 3.0, 4.0, 5.0], 0, &one), 0);
    assert_eq!(count(&[0.0, 0.0, 0.0, 1.0, 1.0, 1.0], 2, &two), 0);
    assert_eq!(count(&[0.0, 0.0, 0.0, 1.0, 1.0, 1.0], 2, &own), 1);
    assert_eq!(count(&[0.1; 6], 0, &own) + count(&[f64::NAN; 6], 0, &own), 0);
}

#[test]
fn one_lost_sample_costs_little_power() {
    let p_value = |samples: usize| {
        let skewed = |at: usize| (at as f64 / 16.0).floor().exp() + (at / 4 % 4) as f64;
        let profile = Vec::from_iter(
            (0..samples).map(|at| skewed(at) + 30.0 * ((at / 4).pow(2) as f64).sin()),
        );
        let subjects = Vec::from_iter((0..samples).map(|at| at / 4));
        known((0..samples).map(skewed), 0).tests(&subjects)[0].run(&profile)
    };
    let [whole, short] = [80, 79].map(p_value);
    assert!(short.df == whole.df && short.f > 0.8 * whole.f, "{whole:?} {short:?}");
}

/// A sample's subject and visit. Equal ones are technical replicates.
type Visit = (usize, usize);

/// The share of p-values below 0.05 and 0.01, for profiles whose subjects differ in level, drift as
/// a random walk, and respond to the trait each in its own way, by `effect` on average.
fn rates(design: &[Visit], known: &Trait, scope: Scope, effect: f64) -> [f64; 2] {
    const DRAWS: u64 = 4000;
    let tests = known.tests(&Vec::from_iter(design.iter().map(|visit| visit.0)));
    let test = tests.iter().find(|test| test.scope == scope).expect("the design allows it");
    let mut dose = known.values.clone();
    standardise(&mut dose);
    let draw = |index| {
        let mut rng = random::stream(0, "null", &[index]);
        let mut normal = || rng.sample::<f64, _>(StandardNormal);
        let (mut last, mut level, mut slope) = ((usize::MAX, 0), 0.0, 0.0);
        let value = |(&visit, dose): (&Visit, &f64)| {
            if visit.0 != last.0 {
                let spread = if scope == Scope::Within { 0.3 } else { 0.0 };
                (level, slope) = (normal(), effect + spread * normal());
            } else if visit.1 != last.1 {
                level += normal();
            }
            last = visit;
            level + 0.5 * normal() + if dose.is_nan() { 0.0 } else { slope * dose }
        };
        test.run(&Vec::from_iter(design.iter().zip(&dose).map(value))).p_value
    };
    let p_values: Vec<f64> = (0..DRAWS).into_par_iter().map(draw).collect();
    [0.05, 0.01].map(|cut| p_values.iter().filter(|&&p| p < cut).count() as f64 / DRAWS as f64)
}

#[test]
fn tests_are_calibrated_whatever_the_design_and_find_a_planted_effect() {
    let design = |subjects: usize, visits: &dyn Fn(usize) -> usize, copies: usize| {
        let all = (0..subjects).flat_map(|s| (0..visits(s)).map(move |visit| (s, visit)));
        Vec::from_iter(all.flat_map(|(s, v)| vec![(s, v); 1 + (s + v) % copies]))
    };
    let designs = [
        ("balanced", design(20, &|_| 4, 1), 0.0),
        ("few subjects, many times", design(6, &|_| 24, 1), 0.0),
        ("cases sampled more often", design(30, &|s| if s % 3 == 0 { 8 } else { 1 }, 1), 0.0),
        ("controls sampled more often", design(30, &|s| if s % 3 == 0 { 1 } else { 8 }, 1), 0.0),
        ("dropout and missing values", design(24, &|s| 1 + s * 7 % 6, 1), 0.2),
        ("technical replicates", design(12, &|_| 3, 4), 0.1),
    ];
    type Value = fn(usize, usize) -> usize;
    let traits: [(&str, Scope, usize, Value); 6] = [
        ("age", Scope::Between, 0, |s, _| s * 37 % 23),
        ("disease", Scope::Between, 2, |s, _| usize::from(s % 3 == 0)),
        ("site", Scope::Between, 3, |s, _| s % 3),
        ("weight", Scope::Within, 0, |s, v| s * 37 % 23 + v * (1 + s % 2)),
        ("treated", Scope::Within, 2, |s, v| usize::from(v > s % 2)),
        ("time", Scope::Within, 24, |_, v| v),
    ];
    let mut faults = Vec::new();
    for (name, design, missing) in &designs {
        for (what, scope, levels, value) in traits {
            let mut rng = random::stream(0, "missing", &[]);
            let cell = |&(s, v): &Visit| match rng.random_bool(*missing) {
                true => f64::NAN,
                false => value(s, v) as f64,
            };
            let known = known(design.iter().map(cell), levels);
            let [five, one] = rates(design, &known, scope, 0.0);
            let power = rates(design, &known, scope, 12.0)[0];
            // A rate of 0.05 has a standard error of 0.0035 here.
            if !((0.025..0.07).contains(&five) && one < 0.02 && power > 0.5) {
                faults.push(format!("{name}, {what}: {five}, {one}, {power}"));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
