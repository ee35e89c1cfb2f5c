# Rscript averaging.R FILE G,DRAWS
# Averages over the models of a CSV file, whose last column is the response, under Zellner's prior.
# With 0 draws BAS enumerates them, and otherwise BMS samples them. Prints JSON: the seconds that it
# took, and each predictor's probability.
args <- commandArgs(TRUE)
table <- as.matrix(read.csv(args[1]))
frame <- data.frame(y = table[, ncol(table)], x = unname(table[, -ncol(table)]))
settings <- as.numeric(strsplit(args[2], ",")[[1]])
g <- settings[1]
draws <- settings[2]
loaded <- loadNamespace(if (draws) "BMS" else "BAS")
set.seed(1)
start <- Sys.time()
if (draws) {
  fit <- BMS::bms(frame, burn = draws / 10, iter = draws, nmodel = 0, mcmc = "rev.jump", g = g,
                  mprior = "uniform", user.int = FALSE)
  values <- coef(fit, order.by.pip = FALSE)[, "PIP"]
} else {
  fit <- BAS::bas.lm(y ~ ., frame, prior = "g-prior", alpha = g, modelprior = BAS::uniform(),
                     method = "deterministic", n.models = 2^(ncol(frame) - 1))
  values <- fit$probne0[-1]
}
seconds <- as.numeric(Sys.time() - start, units = "secs")
cat(jsonlite::toJSON(list(seconds = seconds, values = unname(values)), digits = NA))
