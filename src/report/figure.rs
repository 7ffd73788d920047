//! A figure as data: panels of marks on two axes.

use plotters::style::{Color, HSLColor, RGBAColor};

use crate::table::TimeUnit;

pub(super) type Point = [f64; 2];
pub(super) type Colour = RGBAColor;

pub(super) const BLACK: Colour = RGBAColor(0x22, 0x22, 0x22, 1.0);
pub(super) const GREY: Colour = RGBAColor(0x99, 0x99, 0x99, 1.0);
pub(super) const WHITE: Colour = RGBAColor(0xff, 0xff, 0xff, 1.0);
pub(super) const BLUE: Colour = RGBAColor(0x00, 0x72, 0xb2, 1.0);
pub(super) const ORANGE: Colour = RGBAColor(0xe6, 0x9f, 0x00, 1.0);
pub(super) const RED: Colour = RGBAColor(0xd5, 0x5e, 0x00, 1.0);

/// Okabe and Ito's colours, which every kind of colour vision tells apart.
pub(super) fn category(index: usize) -> Colour {
    let others = [(0x00, 0x9e, 0x73), (0xcc, 0x79, 0xa7), (0x56, 0xb4, 0xe9)];
    let [green, purple, sky] = others.map(|(r, g, b)| RGBAColor(r, g, b, 1.0));
    [BLUE, ORANGE, green, purple, sky, RED, GREY][index % 7]
}

/// A colour for each of any number of things: the first categories', then hues a golden angle apart.
pub(super) fn many(index: usize) -> Colour {
    let hue = (index as f64 * 0.381_966).fract();
    let other = || HSLColor(hue, 0.55, [0.32, 0.62, 0.46][index % 3]).to_rgba();
    if index < 6 { category(index) } else { other() }
}

/// Colours for a quantity.
pub(super) struct Scale {
    pub label: &'static str,
    pub range: [f64; 2],
    stops: &'static [[u8; 3]],
}

impl Scale {
    /// Viridis, from light to dark.
    pub fn sequential(label: &'static str, range: [f64; 2]) -> Self {
        let stops = &[[253, 231, 37], [94, 201, 98], [33, 145, 140], [59, 82, 139], [68, 1, 84]];
        Self { label, range, stops }
    }

    /// From blue through white to red.
    pub fn diverging(label: &'static str, limit: f64) -> Self {
        let stops =
            &[[33, 102, 172], [146, 197, 222], [247, 247, 247], [244, 165, 130], [178, 24, 43]];
        Self { label, range: [-limit, limit], stops }
    }

    pub fn colour(&self, value: f64) -> Colour {
        let ([low, high], last) = (self.range, self.stops.len() - 1);
        let place = ((value - low) / (high - low)).clamp(0.0, 1.0) * last as f64;
        if place.is_nan() {
            return GREY.mix(0.3);
        }
        let below = (place as usize).min(last - 1);
        let [r, g, b] = [0, 1, 2].map(|channel| {
            let [from, to] = [below, below + 1].map(|stop| f64::from(self.stops[stop][channel]));
            (from + (place - below as f64) * (to - from)).round() as u8
        });
        RGBAColor(r, g, b, 1.0)
    }
}

/// Something to draw. Sizes are in pixels, and points that are not finite are left out.
pub(super) enum Mark {
    /// Points, colour and width.
    Line(Vec<Point>, Colour, f64),
    Dashes(Vec<Point>, Colour),
    /// Points, colour and radius.
    Dots(Vec<Point>, Colour, f64),
    /// Opposite corners.
    Block([Point; 2], Colour),
    /// A dashed line across the panel, at this x.
    Cut(f64),
    /// From a node's centre to another's, with its colour and width.
    Arrow([Point; 2], Colour, f64),
    Text(Point, String, Colour, Place),
}

/// Where text stands, seen from its point.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Left,
    Centre,
    Right,
}

impl Mark {
    /// The points that an axis has to cover. NaN leaves an axis free.
    fn points(&self) -> Vec<Point> {
        match self {
            Self::Line(points, ..) | Self::Dashes(points, _) | Self::Dots(points, ..) => {
                points.clone()
            }
            Self::Block(points, _) | Self::Arrow(points, ..) => points.to_vec(),
            Self::Cut(x) => vec![[*x, f64::NAN]],
            Self::Text(point, ..) => vec![*point],
        }
    }
}

#[derive(Clone, Default)]
pub(super) enum Ticks {
    #[default]
    Numbers,
    Whole,
    Hours,
    Named(Vec<(f64, String)>),
    /// No axis is drawn.
    Hidden,
}

#[derive(Clone, Default)]
pub(super) struct Axis {
    pub label: String,
    pub ticks: Ticks,
    /// From the left or the bottom. By default, a little more than the marks cover.
    pub range: Option<[f64; 2]>,
}

impl Axis {
    pub fn new(label: impl Into<String>) -> Self {
        Self { label: label.into(), ..Self::default() }
    }

    pub fn whole(label: &str) -> Self {
        Self { ticks: Ticks::Whole, ..Self::new(label) }
    }

    /// A quantity in the table's unit of time.
    pub fn time(label: &str, unit: Option<TimeUnit>) -> Self {
        let label = format!("{label} ({})", unit.map_or("input units", TimeUnit::symbol));
        let ticks = if unit == Some(TimeUnit::Hour) { Ticks::Hours } else { Ticks::Numbers };
        Self { ticks, ..Self::new(label) }
    }

    /// Categories at 0, 1, ...
    pub fn named(label: &str, names: impl IntoIterator<Item = String>) -> Self {
        let names: Vec<_> = (0..).map(f64::from).zip(names).collect();
        let end = names.len() as f64 - 0.5;
        Self { ticks: Ticks::Named(names), ..Self::new(label) }.between(-0.5, end)
    }

    pub fn between(self, from: f64, to: f64) -> Self {
        Self { range: Some([from, to]), ..self }
    }

    /// With its first category at the top.
    pub fn downward(self) -> Self {
        Self { range: self.range.map(|[from, to]| [to, from]), ..self }
    }
}

pub(super) struct Panel {
    pub title: String,
    pub axes: [Axis; 2],
    pub marks: Vec<Mark>,
}

impl Panel {
    pub fn new(title: impl Into<String>, x: Axis, y: Axis, marks: Vec<Mark>) -> Self {
        Self { title: title.into(), axes: [x, y], marks }
    }
}

/// The range of one axis that covers all of these panels.
pub(super) fn range(panels: &[Panel], axis: usize) -> [f64; 2] {
    panels[0].axes[axis].range.unwrap_or_else(|| {
        let points = panels.iter().flat_map(|panel| &panel.marks).flat_map(Mark::points);
        let values = points.map(|point| point[axis]).filter(|value| value.is_finite());
        let widen = |[low, high]: [f64; 2], value: f64| [low.min(value), high.max(value)];
        match values.fold([f64::MAX, f64::MIN], widen) {
            [low, high] if low > high => [0.0, 1.0],
            [low, high] if high - low <= 1e-6 * high.abs().max(1e-3) => [low - 0.5, high + 0.5],
            [low, high] => [low - 0.04 * (high - low), high + 0.04 * (high - low)],
        }
    })
}

pub(super) struct Figure {
    /// Its path within the results.
    pub file: &'static str,
    pub title: String,
    pub caption: String,
    /// At least one.
    pub panels: Vec<Panel>,
    pub columns: usize,
    /// Of each panel's plotting area, in pixels.
    pub height: f64,
    /// Whether all panels have the same axes.
    pub shared: bool,
    pub legend: Vec<(String, Colour)>,
    pub scale: Option<Scale>,
}

impl Figure {
    /// Panels side by side, three to a row.
    pub fn new(file: &'static str, title: &str, caption: String, panels: Vec<Panel>) -> Self {
        let (title, columns) = (title.to_owned(), panels.len().min(3));
        let (shared, legend, scale) = (false, Vec::new(), None);
        Self { file, title, caption, panels, columns, height: 220.0, shared, legend, scale }
    }

    /// As small panels on the same axes.
    pub fn in_grid(self) -> Self {
        let (columns, height) = match self.panels.len() {
            count @ ..=4 => (count, 190.0),
            5 | 6 | 9 => (3, 150.0),
            ..=16 => (4, 120.0),
            _ => (5, 95.0),
        };
        Self { columns, height, shared: true, ..self }
    }

    pub fn with_legend<T: Into<String>>(self, keys: impl IntoIterator<Item = (T, Colour)>) -> Self {
        Self {
            legend: keys.into_iter().map(|(name, colour)| (name.into(), colour)).collect(),
            ..self
        }
    }
}
