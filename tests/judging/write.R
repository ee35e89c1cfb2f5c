# Writes rows.csv and answers.json. Run it in this folder.
library(survival)
library(sandwich)
set.seed(1)
n <- 160
d <- data.frame(
  a = round(rnorm(n), 1), b = rbinom(n, 1, 0.4), f = sample(c("p", "q", "r"), n, TRUE),
  s = sample(c("u", "v"), n, TRUE), w = sample(1:3, n, TRUE), v = round(runif(n, 0.5, 2), 2),
  site = sample(20, n, TRUE), o = round(runif(n), 1)
)
eta <- 0.6 * d$a + 0.5 * d$b - 0.5 * (d$f == "r") + rnorm(20, sd = 0.5)[d$site]
d$time <- pmin(ceiling(10 * rexp(n, exp(eta))), 25)
d$event <- rbinom(n, 1, 0.75)
d$entry <- floor(d$time * runif(n) * rbinom(n, 1, 0.6))
d$y <- round(eta + rnorm(n), 2)
d$yes <- rbinom(n, 1, plogis(eta))
d$count <- rnbinom(n, mu = exp(eta + d$o), size = 2)
d$amount <- round(rgamma(n, 3, 3 / exp(eta)), 3)
d$grade <- findInterval(eta + rlogis(n), c(-1, 0.5, 2))
write.csv(d, "rows.csv", row.names = FALSE, quote = FALSE)
train <- d[1:110, ]
new <- d[111:n, ]

cox <- function(formula, weights = NULL) {
  train$weight <- if (is.null(weights)) 1 else 1.0 * train[[weights]]
  new$weight <- if (is.null(weights)) 1 else 1.0 * new[[weights]]
  fit <- coxph(as.formula(formula), train, weights = weight, model = TRUE, robust = FALSE)
  curve <- function(row) summary(survfit(fit, new[row, ]), times = c(0.5, 3, 7.5, 12), extend = TRUE)$surv
  new$lp <- drop(model.matrix(~ a + b + f, new)[, -1] %*% coef(fit))
  new$known <- if (grepl("offset", formula)) new$o else 0
  beside <- function(right) {
    as.formula(paste(sub("~.*", "~", formula), right, if (grepl("strata", formula)) "+ strata(s)"))
  }
  list(
    formula = formula, weights = weights, survival = t(sapply(1:6, curve)),
    own = concordance(fit)$concordance,
    concordance = concordance(beside("I(lp + known)"), new, weights = weight, reverse = TRUE)$concordance,
    slope = unname(coef(coxph(beside("lp + offset(known)"), new, weights = weight))),
    zph = unname(cox.zph(fit)$table)
  )
}
clustered <- function(fit, type = "HC1") {
  slopes <- c("a", "b", "fq", "fr")
  unname(sqrt(diag(vcovCL(fit, cluster = d$site, type = type))[slopes]))
}
tight <- glm.control(1e-13, 100)
answers <- list(
  cox = list(
    cox("Surv(time, event) ~ a + b + f"),
    cox("Surv(time, event) ~ a + b + f + strata(s)"),
    cox("Surv(time, event) ~ a + b + f + offset(o)", "w"),
    cox("Surv(entry, time, event) ~ a + b + f"),
    cox("Surv(entry, time, event) ~ a + b + f + strata(s)", "w")
  ),
  clustered = list(
    gaussian = clustered(lm(y ~ a + b + f, d)),
    weighted = clustered(lm(y ~ a + b + f, d, weights = v)),
    absorbed = clustered(lm(y ~ a + b + f + s + factor(w), d)),
    binomial = clustered(glm(yes ~ a + b + f, binomial, d, control = tight)),
    quasipoisson = clustered(glm(count ~ a + b + f + offset(o), quasipoisson, d, control = tight)),
    negbinomial = clustered(MASS::glm.nb(count ~ a + b + f + offset(o), d, control = tight)),
    gamma = clustered(glm(amount ~ a + b + f, Gamma("log"), d, control = tight)),
    tweedie = clustered(glm(count ~ a + b + f, statmod::tweedie(1.5, 0), d, control = tight)),
    ordinal = clustered(MASS::polr(factor(grade) ~ a + b + f, d, Hess = TRUE, control = list(reltol = 1e-14))),
    cox = unname(sqrt(diag(vcov(coxph(Surv(time, event) ~ a + b + f, d, cluster = site)))))
  )
)
jsonlite::write_json(answers, "answers.json", digits = I(10), auto_unbox = TRUE, null = "null")
