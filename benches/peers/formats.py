"""One table in each format that cotempo reads."""

from collections.abc import Callable, Sequence
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pyarrow as pa
from inputs import Floats, ids, sample_names
from pyarrow import csv
from scipy import sparse


def write_csv(path: str, values: Floats, names: Sequence[str] = ()) -> None:
    """Writes five decimals, with times over two days as the default names."""
    columns = [pa.array(column, from_pandas=True) for column in values.round(5).T]
    header = ["id", *(names or sample_names(values.shape[1]))]
    table = pa.table([ids(len(values)), *columns], header)
    csv.write_csv(table, path, csv.WriteOptions(quoting_style="none", quoting_header="none"))


def frame(values: Floats) -> pd.DataFrame:
    index = pd.Index(ids(len(values)), name="id")
    return pd.DataFrame(values.round(5), index, sample_names(values.shape[1]))


def framed(path: str, table: pd.DataFrame, head: str, foot: str = "") -> None:
    Path(path).write_text(head + table.to_csv(sep="\t") + foot)


def gct(path: str, values: Floats) -> None:
    table = frame(values).rename_axis("Name")
    table.insert(0, "Description", "na")
    framed(path, table, "#1.2\n{}\t{}\n".format(*values.shape))


def feature_counts(path: str, values: Floats) -> None:
    counts = frame(np.exp2(values).round()).astype(int).add_suffix(".bam").rename_axis("Geneid")
    place = {"Chr": "chr1", "Start": 1, "End": 900, "Strand": "+", "Length": 900}
    framed(path, pd.DataFrame(place, counts.index).join(counts), "# Program:featureCounts\n")


def geo(path: str, values: Floats) -> None:
    table = frame(values).rename_axis("ID_REF")
    titles, accessions = table.columns, [f"GSM{j}" for j in range(values.shape[1])]
    head = [
        ["!Series_title", "Simulated"],
        ["!Sample_title", *titles],
        ["!Sample_geo_accession", *accessions],
        ["!series_matrix_table_begin"],
    ]
    text = "".join("\t".join(line) + "\n" for line in head)
    framed(path, table.set_axis(accessions, axis=1), text, "!series_matrix_table_end\n")


def max_quant(path: str, values: Floats) -> None:
    table = frame(np.exp2(values + 12).round()).add_prefix("LFQ intensity ")
    table[["Reverse", "Potential contaminant"]] = ""
    framed(path, table.rename_axis("Protein IDs"), "")


def h5ad(path: str, values: Floats) -> None:
    cells = anndata.AnnData(frame(values).T.astype(np.float32))
    if "sparse" in path:
        cells.X = sparse.csr_matrix(np.where(np.median(values) < cells.X, cells.X, 0))
    cells.write_h5ad(path, compression="gzip" if "sparse" in path else None)


def long(path: str, values: Floats) -> None:
    frame(values).melt(var_name="sample", ignore_index=False).to_csv(path)


# By the name of the file.
WRITERS: dict[str, Callable[[str, Floats], None]] = {
    "x.csv": write_csv,
    "x.npy": np.save,
    "x.tsv": lambda path, x: frame(x).to_csv(path, sep="\t"),
    "x.csv.gz": lambda path, x: frame(x).to_csv(
        path, compression={"method": "gzip", "compresslevel": 1}
    ),
    "decimal-comma.csv": lambda path, x: frame(x).to_csv(path, sep=";", decimal=","),
    "utf-16.txt": lambda path, x: frame(x).to_csv(path, sep="\t", encoding="utf-16"),
    "samples-in-rows.csv": lambda path, x: frame(x).T.to_csv(path, index_label="time"),
    "long.csv": long,
    "x.xlsx": lambda path, x: frame(x).to_excel(path),
    "x.h5ad": h5ad,
    "sparse.h5ad": h5ad,
    "x.gct": gct,
    "featureCounts.txt": feature_counts,
    "series_matrix.txt": geo,
    "proteinGroups.txt": max_quant,
}
