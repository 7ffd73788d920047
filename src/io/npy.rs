//! NumPy arrays: rows are features named 0, 1, ..., and columns are times 0, 1, ....

use std::io::Read;

use ndarray::{Array2, ShapeBuilder};
use ndarray_npy::npy::header::Header;

use super::MAX_COLUMNS;
use super::assemble::Matrix;
use super::source::{BYTES_PER_ROW, ensure_fits, size_of_text};
use crate::Result;
use crate::error::{ensure, invalid};
use crate::memory::Bytes;

/// Values converted at a time.
const CHUNK: usize = 1 << 14;

type Widen = fn(&[u8], &mut Vec<f64>);

pub(super) fn read(mut stream: impl Read, memory: Bytes) -> Result<Matrix> {
    let header = Header::from_reader(&mut stream.by_ref().take(1 << 16))
        .map_err(|error| invalid!("the .npy header is damaged ({error})"))?;
    let &[rows, columns] = header.shape.as_slice() else {
        return Err(invalid!("the array has shape {:?}; save features by samples", header.shape));
    };
    ensure!(rows > 0 && columns > 0, "the array is empty");
    ensure!(columns <= MAX_COLUMNS, "it has more than the limit of {MAX_COLUMNS} columns");
    let copies = if header.layout.is_fortran() { 2 } else { 1 };
    let row = copies * 8 * columns + size_of_text("1000000") + BYTES_PER_ROW;
    ensure_fits(rows.saturating_mul(row), memory)?;
    let dtype = header.type_descriptor.as_string().map_or("records", String::as_str);
    let (size, widen) = element(dtype.trim_start_matches(['<', '>', '|', '=']))
        .ok_or_else(|| invalid!("the array holds {dtype}, not real numbers; save it as floats"))?;

    let (mut values, mut buffer) = (Vec::new(), vec![0; CHUNK * size]);
    while values.len() < rows * columns {
        let bytes = &mut buffer[..size * CHUNK.min(rows * columns - values.len())];
        stream.read_exact(bytes).map_err(|error| invalid!("the array is cut off ({error})"))?;
        if dtype.starts_with('>') {
            bytes.chunks_exact_mut(size).for_each(<[u8]>::reverse);
        }
        widen(bytes, &mut values);
    }
    let values = Array2::from_shape_vec((rows, columns).set_f(header.layout.is_fortran()), values);
    let numbers = |n: usize| (0..n).map(|index| index.to_string()).collect();
    Ok(Matrix::new(numbers(rows), numbers(columns), values.expect("all values were read")))
}

/// The size of a dtype's elements, and how to append them from little-endian bytes.
fn element(code: &str) -> Option<(usize, Widen)> {
    macro_rules! stored_as {
        ($type:ty) => {
            stored_as!($type, |value| value as f64)
        };
        ($type:ty, $widen:expr) => {
            (size_of::<$type>(), |bytes, values| {
                let elements = bytes.as_chunks().0.iter().map(|&b| <$type>::from_le_bytes(b));
                values.extend(elements.map($widen));
            })
        };
    }
    Some(match code {
        "f8" => stored_as!(f64, |value| value),
        "f4" => stored_as!(f32),
        "f2" => stored_as!(u16, half_precision),
        "i8" => stored_as!(i64),
        "i4" => stored_as!(i32),
        "i2" => stored_as!(i16),
        "i1" => stored_as!(i8),
        "u8" => stored_as!(u64),
        "u4" => stored_as!(u32),
        "u2" => stored_as!(u16),
        "u1" | "b1" => stored_as!(u8),
        _ => return None,
    })
}

fn half_precision(bits: u16) -> f64 {
    let fraction = f64::from(bits & 0x3ff) / 1024.0;
    let size = match i32::from(bits >> 10 & 0x1f) {
        0 => fraction * 2_f64.powi(-14),
        31 => f64::INFINITY * if fraction == 0.0 { 1.0 } else { f64::NAN },
        exponent => (1.0 + fraction) * 2_f64.powi(exponent - 15),
    };
    if bits >> 15 == 1 { -size } else { size }
}
