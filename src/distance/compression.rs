//! Distances from how well two series compress together, when printed as text.

use std::cell::RefCell;
use std::io::{self, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;

/// The series' compressed size, then its values to 15 significant digits.
pub fn with_size(x: &[f64]) -> Vec<f64> {
    let round = |value| format!("{value:.14e}").parse().expect("a printed number reads back");
    let rounded: Vec<f64> = x.iter().map(round).collect();
    [vec![size(&rounded)], rounded].concat()
}

/// The normalised compression distance (Cilibrasi and Vitányi 2005), between rows from
/// [`with_size`].
pub fn normalised(x: &[f64], y: &[f64]) -> f64 {
    (size(x[1..].iter().chain(&y[1..])) - x[0].min(y[0])) / x[0].max(y[0])
}

/// The compression-based dissimilarity (Keogh et al. 2004), between the same.
pub fn dissimilarity(x: &[f64], y: &[f64]) -> f64 {
    size(x[1..].iter().chain(&y[1..])) / (x[0] + y[0])
}

/// The bytes that the values take after deflating, one to a line.
fn size<'a>(values: impl IntoIterator<Item = &'a f64>) -> f64 {
    thread_local! {
        /// Making an encoder costs more than using it on a short series.
        static ENCODER: RefCell<ZlibEncoder<Vec<u8>>> =
            RefCell::new(ZlibEncoder::new(Vec::new(), Compression::new(6)));
    }
    let (mut text, mut digits) = (Vec::new(), zmij::Buffer::new());
    for &value in values {
        text.extend(digits.format(value).trim_end_matches(".0").bytes().chain(*b"\n"));
    }
    text.pop();
    let deflate = |encoder: &mut ZlibEncoder<_>| -> io::Result<Vec<u8>> {
        encoder.write_all(&text)?;
        encoder.reset(Vec::new())
    };
    ENCODER.with_borrow_mut(deflate).expect("writing to memory cannot fail").len() as f64
}
