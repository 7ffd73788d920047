# The default steps of `cotempo signature`, with R's smooth.spline and kmeans. It leaves out
# the silhouette and the gap statistic. Writes peer.tsv, and prints the seconds.
#
#   Rscript signature.R TABLE.csv CLUSTERS
#
# The table has ids, then one column on a log scale for each time, named like day3.

arguments <- commandArgs(trailingOnly = TRUE)
clusters <- as.integer(arguments[2])
z_score <- function(x) t(scale(t(x)))
set.seed(0)

x <- as.matrix(read.csv(arguments[1], row.names = 1, check.names = FALSE))
times <- as.numeric(gsub("[^0-9.]", "", colnames(x)))
x <- z_score(x[rowSums(is.na(x)) <= round(0.3 * ncol(x)), ])
spline <- function(y, ...) smooth.spline(times[!is.na(y)], y[!is.na(y)], keep.data = FALSE, ...)
denoise <- function(x) z_score(t(apply(x, 1, function(y) predict(spline(y, df = df), times)$y)))
follows <- function(x, centres) vapply(seq_len(nrow(x)), function(i) {
  cor(x[i, ], centres[i, ], use = "complete.obs")
}, 0)
shuffle <- function(y) replace(y, !is.na(y), sample(y[!is.na(y)]))
k_means <- function(...) suppressWarnings(kmeans(..., iter.max = 300))

seconds <- system.time({
  fits <- apply(x, 1, function(y) unlist(spline(y, cv = TRUE)[c("df", "cv.crit")]))
  df <- median(fits["df", fits["cv.crit", ] < 0.5])
  shapes <- denoise(x)

  scree <- lapply(1:10, function(k) k_means(shapes, k, nstart = 25))
  found <- scree[[clusters]]

  nulls <- replicate(100, {
    chosen <- sample(nrow(x), round(nrow(x) / 10))
    noise <- t(apply(x[chosen, ], 1, shuffle))
    shapes[chosen, ] <- denoise(noise)
    again <- k_means(shapes, found$centers)
    follows(noise, again$centers[again$cluster[chosen], ])
  })
  p <- 1 - ecdf(nulls)(follows(x, found$centers[found$cluster, ]))
})[["elapsed"]]

result <- data.frame(id = rownames(x), cluster = found$cluster, q_value = p.adjust(p, "BH"))
write.table(result, "peer.tsv", sep = "\t", row.names = FALSE)
cat(seconds, "\n")
