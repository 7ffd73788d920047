//! AnnData files: a matrix of samples by features, dense or sparse, between two data frames.

use std::cell::Cell;

use hdf5_pure::{AttrValue, DType, Dataset, File, Group};
use ndarray::Array2;

use super::assemble::Matrix;
use super::source::{self, Source};
use crate::error::{ensure, invalid};
use crate::memory::Bytes;
use crate::table::Annotation;
use crate::{Error, Result};

/// Reads `X`, or the layer that is `wanted`.
pub(super) fn read(source: Source, wanted: Option<&str>, memory: Bytes) -> Result<Matrix> {
    let file = match &source.seekable {
        Some(path) => File::open_streaming(path),
        None => File::from_bytes(source.into_bytes(memory)?),
    };
    let reader = Reader { file: file.map_err(unreadable)?, memory, text_bytes: Cell::new(0) };
    let (samples, facts) = reader.frame("obs")?;
    let (ids, annotations) = reader.frame("var")?;
    ensure!(!samples.is_empty() && !ids.is_empty(), "it has no samples or no features");
    // The matrix is held twice while it is transposed.
    reader.check_size((samples.len() as u64).saturating_mul(16 * ids.len() as u64))?;

    let path =
        wanted.filter(|&name| name != "X").map_or("X".into(), |name| format!("layers/{name}"));
    let shape = (samples.len(), ids.len());
    let values = if let Ok(dense) = reader.file.dataset(&path) {
        let fits = dense.shape().map_err(unreadable)? == [shape.0 as u64, shape.1 as u64];
        let values = Array2::from_shape_vec(shape, reader.numbers(&path)?).ok().filter(|_| fits);
        values
            .ok_or_else(|| invalid!("{path} does not have the shape of obs and var"))?
            .reversed_axes()
    } else if let Ok(sparse) = reader.file.group(&path) {
        reader.sparse(&path, &sparse, shape)?
    } else {
        let names =
            |group: Group| [group.datasets(), group.groups()].into_iter().flatten().flatten();
        let layers: Vec<String> = reader.file.group("layers").into_iter().flat_map(names).collect();
        return Err(invalid!(
            "it has no {path}; --matrix takes X or a layer ({})",
            layers.join(", ")
        ));
    };
    Ok(Matrix { annotations, facts, ..Matrix::new(ids, samples, values) })
}

struct Reader {
    file: File,
    memory: Bytes,
    /// The size of the columns that have been read.
    text_bytes: Cell<u64>,
}

impl Reader {
    /// Fails unless `bytes` fit in memory beside the columns that have been read.
    fn check_size(&self, bytes: u64) -> Result<()> {
        let total = bytes.saturating_add(self.text_bytes.get());
        source::ensure_fits(usize::try_from(total).unwrap_or(usize::MAX), self.memory)
    }

    /// Counts `cells` against the memory limit.
    fn reserve_text<'a>(&self, cells: impl Iterator<Item = &'a str>) -> Result<()> {
        let bytes = cells.map(|cell| source::size_of_text(cell) as u64).sum();
        self.check_size(bytes).map(|()| self.text_bytes.update(|total| total + bytes))
    }

    /// A data frame's index and columns.
    fn frame(&self, path: &str) -> Result<(Vec<String>, Vec<Annotation>)> {
        let attributes = self.file.group(path).and_then(|group| group.attrs()).unwrap_or_default();
        let text = |name| attributes.get(name).and_then(AttrValue::as_str);
        let (Some(index), Some("0.2.0")) = (text("_index"), text("encoding-version")) else {
            return Err(invalid!(
                "this HDF5 file has no {path} in the format of anndata 0.8 or later; save it again \
                 with a current anndata"
            ));
        };
        let index = self.column(&format!("{path}/{index}"))?;
        let column = |name: &String| {
            let cells = self.column(&format!("{path}/{name}"))?;
            ensure!(cells.len() == index.len(), "{path}/{name} is not as long as its index");
            Ok(Annotation { name: name.clone(), cells })
        };
        let names = attributes.get("column-order").and_then(AttrValue::as_strings);
        let columns = names.unwrap_or_default().iter().map(column).collect::<Result<_>>()?;
        Ok((index, columns))
    }

    /// A column of any encoding as text, which is empty where it is missing.
    fn column(&self, path: &str) -> Result<Vec<String>> {
        let Ok(group) = self.file.group(path) else { return self.texts(path) };
        let part = |name| format!("{path}/{name}");
        match encoding(&group)?.as_str() {
            "categorical" => {
                let labels = self.texts(&part("categories"))?;
                let get_label = |&code: &f64| {
                    labels.get(code as usize).filter(|_| code >= 0.0).map_or("", String::as_str)
                };
                let codes = self.numbers(&part("codes"))?;
                self.reserve_text(codes.iter().map(get_label))?;
                Ok(codes.iter().map(get_label).map(str::to_owned).collect())
            }
            nullable if nullable.starts_with("nullable-") => {
                let cells =
                    self.texts(&part("values"))?.into_iter().zip(self.texts(&part("mask"))?);
                let unmasked = |(cell, mask)| if mask == "TRUE" { String::new() } else { cell };
                Ok(cells.map(unmasked).collect())
            }
            other => Err(invalid!("{path} has the encoding \"{other}\", which is not supported")),
        }
    }

    fn texts(&self, path: &str) -> Result<Vec<String>> {
        let dataset = self.dataset(path, source::size_of_text(""), 2)?;
        let spelled = |number: String| if number == "NaN" { String::new() } else { number };
        let texts = match dataset.dtype().map_err(unreadable)? {
            DType::String => dataset.read_string(),
            DType::VariableLengthString => {
                self.check_size(dataset.vlen_string_payload_size().map_err(unreadable)?)?;
                dataset.read_string()
            }
            // h5py stores booleans as an enumeration.
            DType::Enum(_) => dataset.read_raw().map(|bytes| {
                bytes.iter().map(|&byte| if byte == 0 { "FALSE" } else { "TRUE" }.into()).collect()
            }),
            DType::F32 => dataset.read_f32().map(|v| v.iter().map(f32::to_string).collect()),
            _ => dataset.read_f64().map(|v| v.iter().map(f64::to_string).collect()),
        };
        let texts: Vec<_> = texts.map_err(unreadable)?.into_iter().map(spelled).collect();
        self.reserve_text(texts.iter().map(String::as_str)).map(|()| texts)
    }

    fn numbers(&self, path: &str) -> Result<Vec<f64>> {
        self.dataset(path, 8, 0)?.read_f64().map_err(unreadable)
    }

    /// A dataset that fits in memory, at `bytes` and `raw_copies` of the stored value per element.
    fn dataset(&self, path: &str, bytes: usize, raw_copies: u64) -> Result<Dataset> {
        let dataset = self.file.dataset(path).map_err(unreadable)?;
        let raw_bytes = raw_copies * dataset.element_size().map_err(unreadable)?;
        let shape = dataset.shape().map_err(unreadable)?;
        self.check_size(shape.into_iter().fold(bytes as u64 + raw_bytes, u64::saturating_mul))?;
        Ok(dataset)
    }

    /// Features by samples. A cell that is not stored is zero, and one stored twice is the sum.
    fn sparse(&self, path: &str, group: &Group, shape: (usize, usize)) -> Result<Array2<f64>> {
        let mut values = Array2::zeros((shape.1, shape.0));
        let mut lanes = match encoding(group)?.as_str() {
            "csr_matrix" => values.view_mut().reversed_axes(),
            "csc_matrix" => values.view_mut(),
            other => return Err(invalid!("{path} has the unsupported encoding \"{other}\"")),
        };
        let [data, indices, starts] =
            ["data", "indices", "indptr"].map(|part| self.numbers(&format!("{path}/{part}")));
        let (data, indices, starts) = (data?, indices?, starts?);
        let damaged = || invalid!("the sparse matrix {path} is damaged");
        ensure!(starts.len() == lanes.nrows() + 1 && starts.is_sorted(), "{}", damaged());
        for (mut lane, bounds) in lanes.rows_mut().into_iter().zip(starts.windows(2)) {
            let range = bounds[0] as usize..bounds[1] as usize;
            let stored = data.get(range.clone()).zip(indices.get(range)).ok_or_else(damaged)?;
            for (value, &index) in stored.0.iter().zip(stored.1) {
                *lane.get_mut(index as usize).filter(|_| index >= 0.0).ok_or_else(damaged)? +=
                    value;
            }
        }
        Ok(values)
    }
}

fn encoding(group: &Group) -> Result<String> {
    let attributes = group.attrs().map_err(unreadable)?;
    Ok(attributes.get("encoding-type").and_then(AttrValue::as_str).unwrap_or_default().to_owned())
}

fn unreadable(error: hdf5_pure::Error) -> Error {
    invalid!("not an .h5ad file that can be read ({error})")
}
