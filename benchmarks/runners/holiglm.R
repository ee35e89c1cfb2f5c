# Rscript holiglm.R FILE SIZE,CORRELATION
# Finds the best model of at most that size in a CSV file, whose last column is the response, under
# marginal signs and that cap on correlations. Prints JSON: the seconds that it took, and its RSS.
suppressMessages(library(holiglm))
args <- commandArgs(TRUE)
table <- as.matrix(read.csv(args[1]))
limits <- as.numeric(strsplit(args[2], ",")[[1]])
y <- table[, ncol(table)]
x <- unname(table[, -ncol(table)])
frame <- data.frame(x = sweep(x, 2, sign(cor(x, y)), "*"), y = y)  # so that each sign is +
zeros <- setNames(numeric(ncol(x)), head(names(frame), -1))
rules <- c(k_max(limits[1]), rho_max(limits[2]), lower(zeros))
start <- Sys.time()
# By default ECOS gives up after 1,000 nodes.
fit <- suppressWarnings(hglm(y ~ ., gaussian(), frame, rules, control = list(mi_max_iters = 200000L)))
seconds <- as.numeric(Sys.time() - start, units = "secs")
stopifnot(fit$converged)
cat(jsonlite::toJSON(list(seconds = seconds, values = fit$deviance), digits = NA))
