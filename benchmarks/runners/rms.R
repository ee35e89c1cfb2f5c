# rms's side of ../validation.py. Arguments: a CSV file, the family, the samples and the repeats.
suppressMessages(library(rms))
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[1])
family <- arguments[2]
formula <- reformulate(
  grep("^x", names(rows), value = TRUE), if (family == "cox") "survival::Surv(y, event)" else "y"
)
fitter <- list(gaussian = ols, binomial = lrm, cox = cph)[[family]]
seconds <- Inf
for (run in seq_len(as.integer(arguments[4]))) {
  start <- Sys.time()
  capture.output(
    validate(fitter(formula, rows, x = TRUE, y = TRUE), B = as.integer(arguments[3]), bw = TRUE)
  )
  seconds <- min(seconds, as.numeric(Sys.time() - start, units = "secs"))
}
cat(seconds)
