//! Figures of the eigengenes, alone and against the traits.

use std::collections::HashSet;

use plotters::style::Color;

use super::{colour, featured, significant};
use crate::enrichment::MAX_Q;
use crate::pipeline::modules::{Analysis, Association};
use crate::report::charts::{MAX_CLUSTERS, left_out, thinned};
use crate::report::figure::{Axis, BLACK, Figure, Mark, Panel, Place, Point, Scale, WHITE};
use crate::report::prose::number;
use crate::stats::association::Scope;
use crate::stats::summary::mean;

pub(super) const PROFILES: &str = "figures/eigengenes.svg";
pub(super) const HEAT_MAP: &str = "figures/traits.svg";
pub(super) const STRONGEST: &str = "figures/associations.svg";
pub(super) const SAMPLE_AXIS: &str = "Sample, in the order of eigengenes.tsv";
const LEVEL_AXIS: &str = "Eigengene (z-score)";
const MAX_SAMPLES: usize = 300;
const MAX_TESTS: usize = 40;
/// With more modules, a cell of the heat map has no room for its number.
const MAX_NUMBERED: usize = 16;

pub(super) fn figures(analysis: &Analysis) -> impl Iterator<Item = Figure> {
    let (has_modules, has_tests) =
        (!analysis.modules.is_empty(), !analysis.traits.tests.is_empty());
    let heat_map = (has_modules && has_tests).then(|| heat_map(analysis));
    [has_modules.then(|| profiles(analysis)), heat_map, strongest(analysis)].into_iter().flatten()
}

/// "within subjects, " where a reader could take a test for another.
pub(super) fn scope(analysis: &Analysis, test: usize) -> &'static str {
    let tests = &analysis.traits.tests;
    match tests[test].1.scope {
        Scope::Within => "within subjects, ",
        _ if tests.get(test + 1).is_some_and(|next| next.0 == tests[test].0) => {
            "between subjects, "
        }
        _ => "",
    }
}

/// A module's eigengene in z-scores, at those of `xs` that are known.
fn points(analysis: &Analysis, module: usize, xs: &[f64]) -> Vec<Point> {
    let values = &analysis.modules[module].eigengene.values;
    let scale = (values.len() as f64 - 1.0).sqrt();
    xs.iter().zip(values).filter(|(x, _)| !x.is_nan()).map(|(&x, y)| [x, y * scale]).collect()
}

/// The mean at each different x.
fn means(mut points: Vec<Point>) -> Vec<Point> {
    points.sort_by(|a, b| a[0].total_cmp(&b[0]));
    let at_each = points.chunk_by(|a, b| a[0] == b[0]);
    at_each.map(|group| [group[0][0], mean(group.iter().map(|point| point[1]))]).collect()
}

fn profiles(analysis: &Analysis) -> Figure {
    let design = &analysis.prepared.table.design;
    let times: Option<Vec<f64>> = design.samples.iter().map(|sample| sample.time).collect();
    let times = times.filter(|times| times[0] < times[times.len() - 1]);
    let order: Vec<_> = (1..=design.samples.len()).map(|number| number as f64).collect();
    let panel = |module: usize| {
        let title = format!("Module {} (n = {})", module + 1, analysis.modules[module].rows.len());
        let points = points(analysis, module, times.as_ref().unwrap_or(&order));
        let (shown, own) = (thinned(&points, MAX_SAMPLES), colour(Some(module)));
        let (x, marks) = match times {
            Some(_) => {
                let line = Mark::Line(thinned(&means(points), MAX_SAMPLES), BLACK, 1.2);
                (Axis::time("Time", design.unit), vec![Mark::Dots(shown, own.mix(0.7), 1.8), line])
            }
            None => (Axis::whole(SAMPLE_AXIS), vec![Mark::Line(shown, own, 1.0)]),
        };
        Panel::new(title, x, Axis::new(LEVEL_AXIS), marks)
    };
    let caption = format!(
        "An eigengene is the profile that a module's features share: their first principal \
         component.{}{}{}",
        if times.is_some() { " Dots are samples, and the line is their mean." } else { "" },
        if order.len() > MAX_SAMPLES { " Not every sample is drawn." } else { "" },
        left_out(analysis.modules.len())
    );
    let panels = (0..analysis.modules.len().min(MAX_CLUSTERS)).map(panel).collect();
    Figure::new(PROFILES, "Eigengenes", caption, panels).in_grid()
}

fn heat_map(analysis: &Analysis) -> Figure {
    let (traits, mut modules) = (&analysis.traits, featured(analysis, MAX_CLUSTERS));
    modules.sort_unstable();
    let cell = |module: usize, test: usize| traits.associations[module * traits.tests.len() + test];
    let best = |test| modules.iter().map(|&at| cell(at, test).outcome.p_value).fold(1.0, f64::min);
    let mut tests: Vec<_> = (0..traits.tests.len()).collect();
    tests.sort_by(|&a, &b| best(a).total_cmp(&best(b)));
    tests.truncate(MAX_TESTS);
    tests.sort_unstable();

    let (scale, mut marks) = (Scale::diverging("Correlation", 1.0), Vec::new());
    for (&test, y) in tests.iter().zip((0..).map(f64::from)) {
        for (&module, x) in modules.iter().zip((0..).map(f64::from)) {
            let Association { outcome, q_value, .. } = cell(module, test);
            let (r, star) = (outcome.correlation, if q_value < MAX_Q { "*" } else { "" });
            marks.push(Mark::Block([[x - 0.5, y - 0.5], [x + 0.5, y + 0.5]], scale.colour(r)));
            let text = match modules.len() <= MAX_NUMBERED && !r.is_nan() {
                true => format!("{r:.2}{star}").replacen('-', "\u{2212}", 1),
                false => star.to_owned(),
            };
            let ink = if r.abs() > 0.75 { WHITE } else { BLACK };
            marks.push(Mark::Text([x, y], text, ink, Place::Centre));
        }
    }
    let name = |&test: &usize| {
        let known = traits.trait_of(test);
        let kind = match &traits.tests[test].1.levels() {
            [] => String::new(),
            &[first, second] => format!("{} vs {}", known.levels[*second], known.levels[*first]),
            levels => format!("{} levels", levels.len()),
        };
        match format!("{}{kind}", scope(analysis, test)).trim_end_matches(", ") {
            "" => known.name.clone(),
            notes => format!("{} ({notes})", known.name),
        }
    };
    let x = Axis::named("Module", modules.iter().map(|at| (at + 1).to_string()));
    let y = Axis::named("", tests.iter().map(name)).downward();
    let mut caption = format!(
        "A star marks q < {MAX_Q}. With over two levels the correlation has no sign, and grows with \
         their number even by chance."
    );
    if tests.len() < traits.tests.len() || modules.len() < analysis.modules.len() {
        caption += " Not all fit, so those with the strongest associations are shown.";
    }
    let panels = vec![Panel::new("", x, y, marks)];
    let figure = Figure::new(HEAT_MAP, "Modules and traits", caption, panels);
    Figure { height: 24.0 * tests.len() as f64, scale: Some(scale), ..figure }
}

fn strongest(analysis: &Analysis) -> Option<Figure> {
    let panel = |found: &Association| {
        let known = analysis.traits.trait_of(found.test);
        let points = points(analysis, found.module, &known.values);
        let (mut shown, mut marks) = (thinned(&points, MAX_SAMPLES), Vec::new());
        let mut x = Axis::new(&known.name);
        if !known.levels.is_empty() {
            x = Axis::named(&known.name, known.levels.iter().cloned());
            // Multiples of the golden ratio spread a level's dots evenly.
            for (point, at) in shown.iter_mut().zip((0..).map(f64::from)) {
                point[0] += 0.5 * ((at * 0.618_034).fract() - 0.5);
            }
            let dash = |[x, y]: Point| Mark::Line(vec![[x - 0.35, y], [x + 0.35, y]], BLACK, 1.8);
            marks.extend(means(points).into_iter().map(dash));
        }
        marks.insert(0, Mark::Dots(shown, colour(Some(found.module)).mix(0.7), 2.2));
        let title = format!("Module {}, q = {}", found.module + 1, number(found.q_value, 2));
        Panel::new(title, x, Axis::new(LEVEL_AXIS), marks)
    };
    // A trait that is compared in both ways gives the same picture twice.
    let mut seen = HashSet::new();
    let is_new =
        |found: &&Association| seen.insert((found.module, analysis.traits.tests[found.test].0));
    let panels: Vec<_> = significant(analysis).iter().filter(is_new).take(6).map(panel).collect();
    let caption = "Each dot is a sample, and a dash is a level's mean. Look for an outlier that \
                   makes an association alone.";
    (!panels.is_empty()).then(|| Figure {
        height: 160.0,
        ..Figure::new(STRONGEST, "The strongest associations", caption.to_owned(), panels)
    })
}
