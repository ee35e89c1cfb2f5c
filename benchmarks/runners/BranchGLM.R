# Rscript BranchGLM.R FILE binomial|poisson|gamma
# Searches a CSV file, whose last column is the response, by AIC. Prints JSON: the seconds that the
# search took, and the least AIC.
library(BranchGLM)
args <- commandArgs(TRUE)
table <- as.matrix(read.csv(args[1]))
frame <- data.frame(x = unname(scale(table[, -ncol(table)])), y = table[, ncol(table)])
link <- if (args[2] == "binomial") "logit" else "log"
start <- Sys.time()
fit <- VariableSelection(y ~ ., frame, args[2], link, metric = "AIC", showprogress = FALSE)
seconds <- as.numeric(Sys.time() - start, units = "secs")
# BranchGLM maximises a gamma likelihood over its shape, and glm takes that from the deviance.
if (args[2] == "gamma") {
  chosen <- frame[c(coef(fit)[-1] != 0, TRUE)]
  fit$bestmetrics <- AIC(glm(y ~ ., Gamma("log"), chosen))
}
cat(jsonlite::toJSON(list(seconds = seconds, values = fit$bestmetrics), digits = NA))
