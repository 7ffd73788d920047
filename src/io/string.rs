//! The download files of the STRING database.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::number::quoted;
use super::text::Records;
use super::{ReadOptions, open_text, source};
use crate::Result;
use crate::enrichment::{Collection, Links, Names, Resource, Term};
use crate::error::{ensure, invalid};
use crate::table::vocabulary::key;

/// The chance that two random proteins interact, which each of STRING's scores includes.
const PRIOR: f64 = 0.041;
/// How far down the header may be.
const HEADER_LINES: usize = 20;

/// The files of one species. Any may be left out.
#[derive(Clone, Debug, Default)]
pub struct StringFiles {
    /// `protein.info`: each protein's preferred name.
    pub info: Option<PathBuf>,
    /// `protein.aliases`: its other names.
    pub aliases: Option<PathBuf>,
    /// `protein.enrichment.terms`: its GO terms, pathways and so on.
    pub terms: Option<PathBuf>,
    /// `protein.links`, plain, detailed or full, and the least score to keep.
    pub links: Option<(PathBuf, u16)>,
}

/// Reads STRING's files as one resource.
///
/// # Errors
/// If a file cannot be read or understood. The message names the file.
pub fn read_string(files: &StringFiles, options: &ReadOptions) -> Result<Resource> {
    let mut reader = Reader { options, proteins: HashMap::default(), names: Names::default() };
    let mut resource = Resource::new("STRING");
    if let Some(path) = &files.info {
        reader.names(path, "preferred_name", Names::rename)?;
    }
    if let Some(path) = &files.aliases {
        reader.names(path, "alias", Names::alias)?;
    }
    if let Some(path) = &files.terms {
        resource.collections = reader.terms(path)?;
    }
    if let Some((path, min_score)) = &files.links {
        resource.links = Some(reader.links(path, *min_score)?);
    }
    Ok(Resource { names: reader.names, ..resource })
}

struct Reader<'a> {
    options: &'a ReadOptions,
    proteins: HashMap<String, u32>,
    names: Names,
}

impl Reader<'_> {
    /// `9606.ENSP00000000233` is also known without its taxon.
    fn protein(&mut self, id: &str) -> u32 {
        self.proteins.get(id).copied().unwrap_or_else(|| {
            let protein = self.names.add(id);
            if let Some((_, bare)) = id.split_once('.') {
                self.names.rename(protein, bare);
            }
            *self.proteins.entry(id.to_owned()).or_insert(protein)
        })
    }

    fn names(&mut self, path: &Path, column: &str, add: fn(&mut Names, u32, &str)) -> Result<()> {
        let options = self.options;
        each_row(path, options, ["string_protein_id", column], |[id, name], _| {
            let protein = self.protein(id);
            add(&mut self.names, protein, name);
            Ok(())
        })
        .map(drop)
    }

    fn terms(&mut self, path: &Path) -> Result<Vec<Collection>> {
        let mut collections: Vec<(Collection, HashMap<String, usize>)> = Vec::new();
        let (options, columns) = (self.options, ["string_protein_id", "category", "term"]);
        each_row(path, options, columns, |[id, category, term], row| {
            let at = collections.iter().position(|(known, _)| known.name == category);
            let at = at.unwrap_or_else(|| {
                let collection = Collection { name: category.to_owned(), terms: Vec::new() };
                collections.push((collection, HashMap::default()));
                collections.len() - 1
            });
            ensure!(at < 1000, "line {}: there are over 1000 categories", row.line);
            let (Collection { terms, .. }, places) = &mut collections[at];
            let place = places.get(term).copied().unwrap_or_else(|| {
                let description = row.under("description").next().unwrap_or_default().to_owned();
                terms.push(Term { name: term.to_owned(), description, members: Vec::new() });
                *places.entry(term.to_owned()).or_insert(terms.len() - 1)
            });
            terms[place].members.push(self.protein(id));
            Ok(())
        })?;
        Ok(collections.into_iter().map(|(collection, _)| collection).collect())
    }

    fn links(&mut self, path: &Path, min_score: u16) -> Result<Links> {
        let (options, mut pairs, mut highest) = (self.options, Vec::new(), 0.0);
        let columns = ["protein1", "protein2", "combined_score"];
        let header = each_row(path, options, columns, |[a, b, combined], row| {
            let mut score = row.score(combined)?;
            highest = score.max(highest);
            if score >= f64::from(min_score) {
                for channel in row.under("coexpression") {
                    score = without(score, row.score(channel)?);
                }
            }
            if score >= f64::from(min_score) && a != b {
                let [a, b] = [a, b].map(|id| self.protein(id));
                pairs.push(([a.min(b), a.max(b)], score as u16));
            }
            source::ensure_fits(32 * pairs.len(), options.memory())
        })?;
        let name = path.display();
        ensure!(
            !pairs.is_empty(),
            "{name}: no link reaches --string-score {min_score}; the highest combined score is \
             {highest}, where STRING's download files count to 1000"
        );
        // Each pair is listed in both directions.
        pairs.sort_unstable_by_key(|&(ends, score)| (ends, std::cmp::Reverse(score)));
        pairs.dedup_by_key(|(ends, _)| *ends);
        let without_coexpression = header.iter().any(|name| name.starts_with("coexpression"));
        if !without_coexpression {
            log::info!(
                "{name}: these scores include co-expression, which favours co-expressed clusters; \
                 with protein.links.detailed it is taken out"
            );
        }
        Ok(Links { pairs, min_score, without_coexpression })
    }
}

/// A combined score less one channel. Without the prior, channels combine as 1 - Π(1 - s).
fn without(combined: f64, channel: f64) -> f64 {
    let doubt = |score: f64| ((1.0 - score / 1000.0) / (1.0 - PRIOR)).clamp(1e-9, 1.0);
    (1000.0 * (1.0 - (1.0 - PRIOR) * (doubt(combined) / doubt(channel)).min(1.0))).round()
}

struct Row<'a> {
    header: &'a [String],
    cells: &'a [Cow<'a, str>],
    line: usize,
}

impl Row<'_> {
    /// The cells whose column's name starts with `name`.
    fn under(&self, name: &str) -> impl Iterator<Item = &str> {
        let cells = self.header.iter().zip(self.cells);
        cells.filter(move |(column, _)| column.starts_with(name)).map(|(_, cell)| &**cell)
    }

    fn score(&self, cell: &str) -> Result<f64> {
        let score = fast_float2::parse(cell).ok().filter(|score| (0.0..=1000.0).contains(score));
        score.ok_or_else(|| {
            invalid!(
                "line {}: the score {} is not a number from 0 to 1000",
                self.line,
                quoted(cell)
            )
        })
    }
}

/// Visits each row's cells under `columns`, and returns the header in small letters.
fn each_row<const N: usize>(
    path: &Path,
    options: &ReadOptions,
    columns: [&str; N],
    mut visit: impl FnMut([&str; N], Row) -> Result<()>,
) -> Result<Vec<String>> {
    let mut read = || {
        let mut text = open_text(path, options)?;
        let as_header = |line: &str, delimiter: u8| {
            let mut records = Records::new(line, 0, delimiter);
            records.start();
            let header: Vec<String> = records.cells().iter().map(|name| key(name)).collect();
            let places = columns.map(|name| header.iter().position(|known| *known == key(name)));
            places
                .iter()
                .all(Option::is_some)
                .then(|| (delimiter, places.map(Option::unwrap), header))
        };
        let lines = text.peek(HEADER_LINES)?.split(['\n', '\r']).take(2 * HEADER_LINES);
        let mut headers =
            lines.flat_map(|line| b"\t ,;".map(|mark| as_header(line, mark))).flatten();
        let (delimiter, places, header) = headers.next().ok_or_else(|| {
            let columns = columns.join(", ");
            invalid!(
                "there is no header with the columns {columns}; is this the right STRING file?"
            )
        })?;

        let (mut below_header, mut rows) = (false, 0);
        text.each_line(delimiter, |cells, line| {
            let wanted = places.map(|place| cells.get(place).map_or("", |cell| &**cell));
            if !below_header || cells[0].starts_with('#') {
                below_header |= wanted.map(key) == columns.map(key);
                return Ok(());
            }
            match wanted.iter().position(|cell| cell.is_empty()) {
                Some(at) => {
                    Err(invalid!("line {line} has no {}; is the file cut off?", columns[at]))
                }
                None => {
                    rows += 1;
                    visit(wanted, Row { header: &header, cells, line })
                }
            }
        })?;
        ensure!(rows > 0, "there are no rows below the header");
        Ok(header)
    };
    read().map_err(|error| error.in_file(path))
}

#[cfg(test)]
mod tests {
    use super::without;

    #[test]
    fn taking_a_channel_out_leaves_the_other() {
        // Channels of 600 and 700 combine to 1 - 0.4 * 0.3 / 0.959.
        assert_eq!([without(875.0, 600.0), without(875.0, 0.0)], [700.0, 875.0]);
        assert_eq!(without(600.0, 600.0), 41.0);
    }
}
