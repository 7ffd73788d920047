//! Laying a figure out, and drawing it as SVG.

use plotters::coord::Shift;
use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;
use plotters::element::DashedPathElement;
use plotters::prelude::{
    Circle, Color, DrawingArea, FontDesc, FontFamily, FontStyle, FontTransform, IntoDrawingArea,
    PathElement, Polygon, Rectangle, SVGBackend,
};
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::figure::{
    self, Axis, BLACK, Colour, Figure, GREY, Mark, Panel, Place, Point, Ticks, WHITE,
};
use super::prose::number;
use crate::text::printable;

const WIDTH: f64 = 900.0;
const FONT_SIZE: f64 = 12.0;
const LINE: f64 = 20.0;
/// Plotters rounds to whole units, so a pixel is several of them.
const UNITS: f64 = 5.0;
/// Longer labels are cut short.
const LONGEST_LABEL: f64 = 400.0;
/// Labels side by side are cut to share their axis, but no shorter than this, with a gap between.
const SHORTEST_LABEL: f64 = 50.0;
const GAP: f64 = 5.0;
const INFALLIBLE: &str = "drawing into a string cannot fail";

pub(super) fn draw(figure: &Figure) -> String {
    let Figure { panels, columns, shared, .. } = figure;
    let rows = panels.len().div_ceil(*columns);
    let keys = legend_places(figure);
    let keys_end = keys.last().map_or(0.0, |[_, y]| y + LINE / 2.0);
    let top = keys_end + if figure.scale.is_some() { 1.5 * LINE } else { 0.0 } + 8.0;
    let title = if panels.iter().any(|panel| !panel.title.is_empty()) { LINE } else { 0.0 };
    // Shared axes are labelled once, so their panels can stand closer.
    let (below, label) = if *shared { (28.0, LINE) } else { (30.0 + LINE, 0.0) };
    let row_height = title + figure.height + below;
    let height = (top + rows as f64 * row_height + label).ceil();

    let mut svg = String::new();
    let size = [WIDTH, height].map(|pixels| (pixels * UNITS) as u32);
    let canvas = Canvas(SVGBackend::with_string(&mut svg, size.into()).into_drawing_area());
    canvas.block([[0.0, 0.0], [WIDTH, height]], WHITE);
    canvas.legend(figure, &keys, keys_end);
    let common = shared.then(|| [0, 1].map(|axis| figure::range(panels, axis)));
    let column_width = (WIDTH - label) / *columns as f64;
    for (index, panel) in panels.iter().enumerate() {
        let own = || [0, 1].map(|axis| figure::range(&panels[index..=index], axis));
        let ranges = common.unwrap_or_else(own);
        let y_ticks = ticks(&panel.axes[1], ranges[1], figure.height, true);
        let widest = y_ticks.iter().map(|(_, name)| width(name)).fold(22.0, f64::max);
        let x = label + (index % columns) as f64 * column_width;
        let y = top + (index / columns) as f64 * row_height + title;
        let left = x + widest + 10.0 + if *shared { 0.0 } else { LINE };
        let pixels = [[left, x + column_width - 14.0], [y + figure.height, y]];
        canvas.panel(panel, &Frame { ranges, pixels }, &y_ticks);
        if !shared {
            let middle = pixels.map(|[from, to]| from.midpoint(to));
            let places = [[middle[0], y + figure.height + 33.0], [x + 11.0, middle[1]]];
            canvas.labels(panel, places, pixels[0][1] - left + 28.0);
        }
    }
    if *shared {
        let middle = (top + height - below) / 2.0;
        canvas.labels(&panels[0], [[(WIDTH + label) / 2.0, height - 13.0], [11.0, middle]], WIDTH);
    }
    drop(canvas);
    // Smoothed edges would show as seams between the cells of a heat map.
    let [units, pixels] = [size.map(f64::from), [WIDTH, height]]
        .map(|[width, height]| format!(r#"width="{width}" height="{height}""#));
    svg.replacen(&units, &pixels, 1).replacen(
        '\n',
        "<style>rect{shape-rendering:crispEdges}</style>\n",
        1,
    )
}

/// Where each key of the legend starts.
fn legend_places(figure: &Figure) -> Vec<Point> {
    let mut next = [2.0 * LINE, 0.7 * LINE];
    let place = |(name, _): &(String, Colour)| {
        let length = width(&shortened(name, LONGEST_LABEL)) + 1.8 * LINE;
        if next[0] + length > WIDTH {
            next = [2.0 * LINE, next[1] + LINE];
        }
        next[0] += length;
        [next[0] - length, next[1]]
    };
    figure.legend.iter().map(place).collect()
}

/// About how wide text is. A font cannot be measured, since it is the viewer's.
fn width(text: &str) -> f64 {
    let ems = |c: char| match c {
        'i' | 'j' | 'l' | 't' | 'f' | 'r' | 'I' | ' ' | '.' | ',' | ':' | '|' | '(' | ')' | '/' => {
            0.34
        }
        'm' | 'w' | 'M' | 'W' => 0.88,
        'A'..='Z' => 0.72,
        '\u{2e80}'.. => 1.0,
        _ => 0.58,
    };
    FONT_SIZE * text.chars().map(ems).sum::<f64>()
}

/// Cut in the middle, since ids often differ only at their ends.
fn shortened(text: &str, room: f64) -> String {
    let full = width(text);
    if full <= room {
        return text.to_owned();
    }
    let letters: Vec<char> = text.chars().collect();
    let kept = (letters.len() as f64 * (room - FONT_SIZE) / full) as usize;
    let (start, end) = (&letters[..kept - kept / 3], &letters[letters.len() - kept / 3..]);
    start.iter().chain(&['…']).chain(end).collect()
}

/// The ticks of an axis of `length` pixels, less those whose label would touch the one before.
fn ticks(axis: &Axis, range: [f64; 2], length: f64, is_upright: bool) -> Vec<(f64, String)> {
    let [low, high] = [range[0].min(range[1]), range[0].max(range[1])];
    let most = (length / 34.0).clamp(5.0, 10.0);
    let round = || RangedCoordf64::from(low..high).key_points(most as usize);
    let values: Vec<f64> = match &axis.ticks {
        Ticks::Hidden | Ticks::Named(_) => Vec::new(),
        Ticks::Whole => round().into_iter().filter(|x| (x - x.round()).abs() < 1e-9).collect(),
        Ticks::Hours if (15.0..200.0).contains(&(high - low)) => {
            let fits = |step: &f64| (high - low) / step <= most + 1.0;
            let step = [4.0, 6.0, 12.0, 24.0].into_iter().find(fits).unwrap_or(48.0);
            let all = (0..).map(|at| ((low / step).ceil() + f64::from(at)) * step);
            all.take_while(|&time| time <= high).collect()
        }
        Ticks::Numbers | Ticks::Hours => round(),
    };
    let mut all: Vec<_> = match &axis.ticks {
        Ticks::Named(all) => {
            let share = (length / all.len() as f64 - 2.0 * GAP).max(SHORTEST_LABEL);
            let room = if is_upright { LONGEST_LABEL } else { share };
            all.iter().map(|(at, name)| (*at, shortened(name, room))).collect()
        }
        _ => {
            let tidy = |x: f64| if x.abs() < 1e-9 * (high - low) { 0.0 } else { x };
            values
                .into_iter()
                .map(|x| (x, number(tidy(x), 7).replacen('-', "\u{2212}", 1)))
                .collect()
        }
    };
    let room = |name: &str| if is_upright { 13.0 } else { width(name) + GAP };
    let widest = all.iter().map(|(_, name)| room(name)).fold(0.0, f64::max);
    all.dedup_by(|next, kept| (next.0 - kept.0).abs() / (high - low) * length < widest);
    all
}

/// A plotting area: for each axis, its range and the pixels of that.
struct Frame {
    ranges: [[f64; 2]; 2],
    pixels: [[f64; 2]; 2],
}

impl Frame {
    fn place(&self, point: Point) -> Point {
        [0, 1].map(|axis| {
            let ([low, high], [from, to]) = (self.ranges[axis], self.pixels[axis]);
            from + ((point[axis] - low) / (high - low)).clamp(0.0, 1.0) * (to - from)
        })
    }

    fn places(&self, points: &[Point]) -> Vec<Point> {
        let finite = points.iter().filter(|point| point.iter().all(|value| value.is_finite()));
        finite.map(|&point| self.place(point)).collect()
    }
}

struct Canvas<'a>(DrawingArea<SVGBackend<'a>, Shift>);

impl Canvas<'_> {
    fn legend(&self, figure: &Figure, keys: &[Point], keys_end: f64) {
        for ((name, colour), &[x, y]) in figure.legend.iter().zip(keys) {
            self.block([[x, y - 4.0], [x + 14.0, y + 4.0]], *colour);
            self.text([x + 19.0, y], &shortened(name, LONGEST_LABEL), BLACK, Place::Right);
        }
        let Some(scale) = &figure.scale else { return };
        let ([low, high], y, end) = (scale.range, keys_end + 0.8 * LINE, WIDTH - 50.0);
        for step in (0..40).map(f64::from) {
            let (x, value) = (end - 160.0 + 4.0 * step, low + step / 39.0 * (high - low));
            self.block([[x, y - 5.0], [x + 4.0, y + 5.0]], scale.colour(value));
        }
        let start = format!("{}:\u{2003}{}", scale.label, number(low, 2));
        self.text([end - 166.0, y], &start, BLACK, Place::Left);
        self.text([end + 6.0, y], &number(high, 2), BLACK, Place::Right);
    }

    fn panel(&self, panel: &Panel, frame: &Frame, y_ticks: &[(f64, String)]) {
        let [[left, right], [bottom, top]] = frame.pixels;
        for (value, name) in y_ticks {
            let y = frame.place([0.0, *value])[1];
            self.line(&[[left - 4.0, y], [left, y]], BLACK, 0.8);
            self.line(&[[left, y], [right, y]], GREY.mix(0.2), 0.8);
            self.text([left - 7.0, y], name, BLACK, Place::Left);
        }
        for (value, name) in ticks(&panel.axes[0], frame.ranges[0], right - left, false) {
            let x = frame.place([value, 0.0])[0];
            self.line(&[[x, bottom], [x, bottom + 4.0]], BLACK, 0.8);
            self.text([x, bottom + 13.0], &name, BLACK, Place::Centre);
        }
        panel.marks.iter().for_each(|mark| self.mark(mark, frame));
        if !matches!(panel.axes[0].ticks, Ticks::Hidden) {
            self.line(&[[left, top], [left, bottom], [right, bottom]], BLACK, 0.8);
        }
        let title = shortened(&panel.title, right - left + 10.0);
        self.text([left, top - 11.0], &title, BLACK, Place::Right);
    }

    /// The label of x may be the user's, and is cut to the `room` that there is.
    fn labels(&self, panel: &Panel, [x, y]: [Point; 2], room: f64) {
        self.text(x, &shortened(&panel.axes[0].label, room), BLACK, Place::Centre);
        self.turned_text(y, &panel.axes[1].label, BLACK, Place::Centre, FontTransform::Rotate270);
    }

    fn mark(&self, mark: &Mark, frame: &Frame) {
        match mark {
            Mark::Line(points, colour, width) => self.line(&frame.places(points), *colour, *width),
            Mark::Dashes(points, colour) => self.dashes(&frame.places(points), *colour),
            Mark::Dots(points, colour, radius) => {
                for centre in frame.places(points) {
                    let dot = Circle::new(units(centre), (radius * UNITS) as i32, colour.filled());
                    self.0.draw(&dot).expect(INFALLIBLE);
                }
            }
            Mark::Block(corners, colour) => self.block(corners.map(|at| frame.place(at)), *colour),
            Mark::Cut(x) => self.dashes(&frame.places(&frame.ranges[1].map(|y| [*x, y])), BLACK),
            Mark::Arrow(ends, colour, width) => {
                self.arrow(ends.map(|at| frame.place(at)), *colour, *width)
            }
            Mark::Text(at, text, colour, place) => {
                self.text(frame.place(*at), &shortened(text, 180.0), *colour, *place);
            }
        }
    }

    /// It stops short of both nodes, and keeps to its right so that the reverse arrow shows too.
    fn arrow(&self, [from, to]: [Point; 2], colour: Colour, width: f64) {
        let length = (to[0] - from[0]).hypot(to[1] - from[1]);
        let [x, y] = [0, 1].map(|axis| (to[axis] - from[axis]) / length);
        let at = |along: f64, aside: f64| {
            [from[0] + along * x - aside * y, from[1] + along * y + aside * x]
        };
        self.line(&[at(10.0, 2.5), at(length - 22.0, 2.5)], colour, width);
        let head = [at(length - 11.0, 2.5), at(length - 22.0, 6.5), at(length - 22.0, -1.5)];
        self.0.draw(&Polygon::new(head.map(units), colour.filled())).expect(INFALLIBLE);
    }

    fn line(&self, points: &[Point], colour: Colour, width: f64) {
        let points: Vec<_> = points.iter().copied().map(units).collect();
        let style = colour.stroke_width((width * UNITS) as u32);
        self.0.draw(&PathElement::new(points, style)).expect(INFALLIBLE);
    }

    fn dashes(&self, points: &[Point], colour: Colour) {
        let (points, unit) = (points.iter().copied().map(units), UNITS as u32);
        let dashes = DashedPathElement::new(points, 5 * unit, 4 * unit, colour.stroke_width(unit));
        self.0.draw(&dashes).expect(INFALLIBLE);
    }

    fn block(&self, corners: [Point; 2], colour: Colour) {
        self.0.draw(&Rectangle::new(corners.map(units), colour.filled())).expect(INFALLIBLE);
    }

    fn text(&self, at: Point, text: &str, colour: Colour, place: Place) {
        self.turned_text(at, text, colour, place, FontTransform::None);
    }

    fn turned_text(
        &self,
        at: Point,
        text: &str,
        colour: Colour,
        place: Place,
        turn: FontTransform,
    ) {
        if text.is_empty() {
            return;
        }
        let anchor = match place {
            Place::Left => HPos::Right,
            Place::Centre => HPos::Center,
            Place::Right => HPos::Left,
        };
        // Plotters divides sizes by 1.24.
        let family = FontFamily::Name("Helvetica, Arial, sans-serif");
        let font =
            FontDesc::new(family, FONT_SIZE * UNITS * 1.24, FontStyle::Normal).transform(turn);
        let style = font.color(&colour).pos(Pos::new(anchor, VPos::Center));
        self.0.draw_text(&printable(text), &style, units(at)).expect(INFALLIBLE);
    }
}

fn units(point: Point) -> (i32, i32) {
    point.map(|pixels| (pixels * UNITS).round() as i32).into()
}
