//! The charts that several pipelines draw. Each shows a bounded number of marks, whatever the data.

use ndarray::{Array2, ArrayView1};
use plotters::style::Color;

use super::figure::{Axis, BLACK, BLUE, Colour, Figure, Mark, ORANGE, Panel, Point};
use crate::cluster::{GapPoint, PowerTable};
use crate::table::TimeUnit;

pub(super) const POWER: &str = "figures/power.svg";
/// The most clusters that a figure shows.
pub(super) const MAX_CLUSTERS: usize = 30;
const MAX_LINES: usize = 50;
const MAX_TIMES: usize = 120;

/// At most `most` of the items, evenly spaced, with the first and the last.
pub(super) fn thinned<T: Copy>(items: &[T], most: usize) -> Vec<T> {
    let kept = items.len().min(most);
    (0..kept).map(|at| items[at * (items.len() - 1) / (kept - 1).max(1)]).collect()
}

/// What a caption says if a figure leaves some of this many clusters out.
pub(super) fn left_out(clusters: usize) -> String {
    match clusters {
        ..=MAX_CLUSTERS => String::new(),
        _ => format!(" The largest {MAX_CLUSTERS} of {clusters} clusters are shown."),
    }
}

/// Time courses in z-scores.
pub(super) struct Courses<'a> {
    pub times: &'a [f64],
    pub unit: Option<TimeUnit>,
    pub values: &'a Array2<f64>,
}

impl Courses<'_> {
    pub fn points(&self, values: ArrayView1<f64>) -> Vec<Point> {
        self.times.iter().zip(values).map(|(&time, &value)| [time, value]).collect()
    }

    pub fn panel(&self, title: String, marks: Vec<Mark>) -> Panel {
        Panel::new(title, Axis::time("Time", self.unit), Axis::new("Level (z-score)"), marks)
    }

    /// A sample of the `rows`, under the mean of them all.
    pub fn bundle(&self, title: String, rows: &[u32], colour: impl Fn(usize) -> Colour) -> Panel {
        let line = |values| thinned(&self.points(values), MAX_TIMES);
        let opacity = if rows.len() < 15 { 0.6 } else { 0.3 };
        let sample = thinned(rows, MAX_LINES).into_iter().map(|row| row as usize);
        let mark = |row| Mark::Line(line(self.values.row(row)), colour(row).mix(opacity), 0.8);
        let mut marks: Vec<_> = sample.map(mark).collect();
        let mean = self.mean(rows);
        marks.push(Mark::Line(thinned(&self.points(mean.view()), MAX_TIMES), BLACK, 2.0));
        self.panel(title, marks)
    }

    pub fn mean(&self, rows: &[u32]) -> ndarray::Array1<f64> {
        let zeros = ndarray::Array1::zeros(self.times.len());
        rows.iter().fold(zeros, |sum, &row| sum + self.values.row(row as usize)) / rows.len() as f64
    }
}

/// A line with a dot at each point.
pub(super) fn joined(points: Vec<Point>, colour: Colour) -> [Mark; 2] {
    [Mark::Line(points.clone(), colour, 1.6), Mark::Dots(points, colour, 2.6)]
}

pub(super) fn error_bar([x, y]: Point, error: f64, colour: Colour) -> Mark {
    Mark::Line(vec![[x, y - error], [x, y + error]], colour, 1.2)
}

/// A measure of each value of a setting, with a cut at the values that were `used`.
pub(super) fn choice(x: Axis, y: Axis, points: Vec<Point>, used: &[f64]) -> Panel {
    let marks = used.iter().map(|&at| Mark::Cut(at)).chain(joined(points, BLUE));
    Panel::new("", x, y, marks.collect())
}

pub(super) fn gap_curve(curve: &[GapPoint], used: usize) -> Panel {
    let at = |point: &GapPoint| [point.clusters as f64, point.gap];
    let (x, y) = (Axis::whole("Number of clusters"), Axis::new("Gap statistic"));
    let mut panel = choice(x, y, curve.iter().map(at).collect(), &[used as f64]);
    panel.marks.extend(curve.iter().map(|point| error_bar(at(point), point.error, BLUE)));
    panel
}

pub(super) fn power(PowerTable { fits, chosen }: &PowerTable) -> Figure {
    let panel = |label: &str, values: Vec<f64>| {
        let points = fits.iter().zip(values).map(|(fit, value)| [f64::from(fit.power), value]);
        choice(Axis::whole("Power"), Axis::new(label), points.collect(), &[*chosen])
    };
    let mut fit =
        panel("Truncated scale-free R²", fits.iter().map(|f| f.truncated_r_squared).collect());
    let rising = fits.iter().filter(|fit| fit.slope >= 0.0);
    let rising = Vec::from_iter(rising.map(|fit| [f64::from(fit.power), fit.truncated_r_squared]));
    let legend = rising.first().map(|_| ("slope not negative", ORANGE));
    fit.marks.push(Mark::Dots(rising, ORANGE, 3.0));
    let panels =
        vec![fit, panel("Mean connectivity", fits.iter().map(|f| f.mean_connectivity).collect())];
    let caption = format!(
        "How well the weighted network's connectivities follow a power law, which counts only where \
         its slope is negative. The dashed line is the power used, {chosen}."
    );
    Figure::new(POWER, "Choosing the power", caption, panels).with_legend(legend)
}

/// Counts of features in 20 bins. Values beyond the range count in the bin at its end.
pub(super) fn histogram(
    label: &str,
    [low, high]: [f64; 2],
    values: impl Iterator<Item = f64>,
) -> Panel {
    const BINS: usize = 20;
    let (mut counts, step) = ([0.0; BINS], (high - low) / BINS as f64);
    for value in values.filter(|value| !value.is_nan()) {
        counts[(((value - low) / step) as usize).min(BINS - 1)] += 1.0;
    }
    let bar = |(bin, count): (f64, f64)| {
        Mark::Block([[low + (bin + 0.05) * step, 0.0], [low + (bin + 0.95) * step, count]], BLUE)
    };
    let y = Axis::whole("Features").between(0.0, 1.04 * counts.into_iter().fold(1.0, f64::max));
    let bars = (0..).map(f64::from).zip(counts).map(bar).collect();
    Panel::new("", Axis::new(label).between(low, high), y, bars)
}
