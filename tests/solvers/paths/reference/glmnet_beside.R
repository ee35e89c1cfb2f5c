# Writes glmnet_beside.json: Cox's lasso, and offsets, weights and unpenalised columns.
library(glmnet)
library(survival)
library(jsonlite)
glmnet.control(fdev = 0, devmax = 1, epsnr = 1e-14, mxitnr = 1000)
tall <- fromJSON("data_tall.json")
X <- tall$X
n <- nrow(X)
set.seed(1)
# No two times are tied, since glmnet treats ties as Breslow does.
rows <- list(
  time = signif(rexp(n, exp(scale(tall$y)[, 1])), 8), event = rbinom(n, 1, 0.75),
  stratum = rbinom(n, 1, 0.4), offset = round(rnorm(n, sd = 0.3), 3), weights = round(runif(n, 0.5, 2), 3)
)

case <- function(family, alpha = 1, uses = character(), include = integer()) {
  y <- switch(family, cox = Surv(rows$time, rows$event), gaussian = tall$y, tall[[paste0("y_", family)]])
  if ("stratum" %in% uses) y <- stratifySurv(y, rows$stratum)
  lambda <- c(0.2, 0.1, 0.05, 0.02, 0.01)
  fit <- glmnet(
    X, y, family, alpha = alpha, lambda = lambda, thresh = 1e-22, maxit = 1e7,
    offset = if ("offset" %in% uses) rows$offset,
    weights = if ("weights" %in% uses) rows$weights else rep(1, n),
    penalty.factor = replace(rep(1, ncol(X)), include + 1, 0)
  )
  list(
    family = unbox(family), alpha = unbox(alpha), uses = uses, include = include, lambda = lambda,
    intercept = if (family == "cox") 0 * lambda else unname(fit$a0), coef = t(unname(as.matrix(fit$beta)))
  )
}

both <- c("offset", "weights")
cases <- list(
  case("cox"), case("cox", 0.5), case("cox", 1, both, c(1, 4)), case("cox", 1, "stratum"),
  case("gaussian", 1, both, c(1, 4)), case("binomial", 1, both, c(1, 4)), case("poisson", 0.5, both, 3)
)
write_json(list(rows = rows, cases = cases), "glmnet_beside.json", digits = NA)
