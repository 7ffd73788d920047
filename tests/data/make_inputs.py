"""Writes the binary fixtures of tests/cli/formats.rs with the tools that users have."""

import datetime
import gzip
from pathlib import Path

import anndata
import numpy as np
import openpyxl
import pandas as pd
from scipy import sparse

x = np.array([[1.5, 0, 3], [0, 0, -2], [4, 5, 0], [0, 7, 8.25]], dtype=np.float32)
obs = pd.DataFrame(
    {
        "time": pd.Categorical(["ZT12", "ZT4", "ZT12", "ZT4"]),
        "age": pd.array([3, None, 5, 7], dtype="Int64"),
        "fasted": [True, True, True, True],
    },
    index=["a", "b", "c", "d"],
)
var = pd.DataFrame({"symbol": ["Per1", "Cry1", "Müller"]}, index=["g1", "g2", "g3"])
layers = {"csr": sparse.csr_matrix(x), "csc": sparse.csc_matrix(x), "counts": (x > 0).astype("i4")}
anndata.AnnData(x, obs=obs, var=var, layers=layers).write_h5ad("small.h5ad", compression="gzip")
Path("small.h5ad.gz").write_bytes(gzip.compress(Path("small.h5ad").read_bytes(), mtime=0))
Path("small.h5ad").unlink()

book = openpyxl.Workbook()
book.active.title = "Read me"
book.active.append(["Nothing to see"])
sheet = book.create_sheet("Liver")
sheet.append(["Liver, March run"])
sheet.append([])
sheet.append([None, "gene", datetime.time(8), datetime.time(12, 30), datetime.time(16)])
sheet.append([None, '5" end', 1.5, None, 1e-7])
sheet.append([None, datetime.date(2024, 9, 2), 2, "#DIV/0!", None])
book.create_sheet("Kidney").append(["gene", 0, 4])
book.save("small.xlsx")
