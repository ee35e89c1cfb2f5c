# glmnet's side of ../paths.py. Arguments: folder, group size (always 1), tolerance, repeats,
# family.
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
place <- function(name) file.path(arguments[1], name)
doubles <- function(name) readBin(place(name), "double", file.size(place(name)) / 8)

y <- doubles("y")
if (arguments[5] == "cox") y <- matrix(y, ncol = 2, dimnames = list(NULL, c("time", "status")))
x <- matrix(doubles("x"), nrow = NROW(y))
lambdas <- doubles("lambdas")
glmnet.control(fdev = 0, devmax = 1)  # no early end to the path
seconds <- Inf
for (run in seq_len(as.integer(arguments[4]))) {
  start <- proc.time()
  fit <- glmnet(x, y, arguments[5], lambda = lambdas, standardize = FALSE,
                thresh = as.numeric(arguments[3]), maxit = 1e8)
  seconds <- min(seconds, sum((proc.time() - start)[1:2]))
}
writeBin(as.vector(as.matrix(fit$beta)), place("coef"))
cat(seconds)
