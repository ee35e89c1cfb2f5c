# Rscript every_model.R FILE negbinomial|mixed,FITS,MODEL
# Fits that many subsets of a CSV file, whose last column is the response, after any groups. One is
# MODEL, whose bits are its columns. Prints JSON: the seconds that the fits took, and the least AIC.
args <- commandArgs(TRUE)
given <- strsplit(args[2], ",")[[1]]
is_mixed <- given[1] == "mixed"
d <- read.csv(args[1])
k <- ncol(d) - 1 - is_mixed
names(d) <- c(paste0("x", 1:k), if (is_mixed) "site", "y")
aic <- function(model) {
  terms <- c(if (is_mixed) "(1 | site)" else "1", names(d)[which(intToBits(model) > 0)])
  f <- reformulate(terms, "y")
  AIC(if (is_mixed) lme4::lmer(f, d, REML = FALSE) else MASS::glm.nb(f, d))
}
set.seed(1)
models <- head(unique(c(as.integer(given[3]), sample(2^k) - 1)), as.integer(given[2]))
invisible(aic(0)) # loads the package
start <- Sys.time()
values <- sapply(models, aic)
seconds <- as.numeric(Sys.time() - start, units = "secs")
cat(jsonlite::toJSON(list(seconds = seconds, values = min(values)), digits = NA))
