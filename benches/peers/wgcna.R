# WGCNA's power table or modules. Writes peer.tsv, and prints the BLAS and the seconds.
#
#   Rscript wgcna.R powers TABLE.csv
#   Rscript wgcna.R modules TABLE.csv POWER

suppressMessages(library(WGCNA))
arguments <- commandArgs(trailingOnly = TRUE)
x <- t(as.matrix(read.csv(arguments[2], row.names = 1)))

seconds <- system.time(result <- switch(arguments[1],
  powers = pickSoftThreshold(x, networkType = "signed hybrid")$fitIndices,
  modules = data.frame(cluster = blockwiseModules(
    x,
    maxBlockSize = ncol(x), networkType = "signed", power = as.numeric(arguments[3]),
    # The rest are cotempo's defaults.
    TOMType = "unsigned", deepSplit = 2, minModuleSize = 30, reassignThreshold = 0,
    mergeCutHeight = 0.25, numericLabels = TRUE
  )$colors)
))[["elapsed"]]

write.table(result, "peer.tsv", sep = "\t", row.names = FALSE)
cat(extSoftVersion()[["BLAS"]], seconds, "\n")
