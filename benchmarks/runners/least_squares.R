# Rscript least_squares.R FILE lmSubsets|leaps
# Searches a CSV file whose last column is the response. Prints JSON: the seconds that the search
# took, after a small one to warm up, and each size's RSS.
args <- commandArgs(TRUE)
peer <- args[2]
library(peer, character.only = TRUE)

search <- function(x, y, largest, top) {
  start <- Sys.time()
  if (peer == "lmSubsets") {
    fit <- lmSubsets(x, y, nmax = largest + 1, nbest = top)
    seconds <- Sys.time() - start
    # Its sizes count the intercept, and it also lists sizes above nmax that it did not search.
    found <- subset(fit$submodel, !is.na(RSS) & SIZE > 1 & SIZE <= largest + 1)
    rss <- split(found$RSS, found$SIZE - 1)
  } else {
    fit <- regsubsets(x, y, nvmax = largest, nbest = top, really.big = TRUE)
    seconds <- Sys.time() - start
    found <- summary(fit)
    rss <- split(unname(found$rss), rowSums(found$which) - 1)[seq_len(largest)]
  }
  list(seconds = as.numeric(seconds, units = "secs"), values = unname(unlist(rss)))
}

invisible(search(as.matrix(mtcars[, 2:6]), mtcars$mpg, 5, 1))
table <- as.matrix(read.csv(args[1]))
found <- search(table[, -ncol(table)], table[, ncol(table)], ncol(table) - 1, 1)
cat(jsonlite::toJSON(found, digits = NA))
