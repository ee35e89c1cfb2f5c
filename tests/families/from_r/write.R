# Writes rows.csv, and the figures that test_against_r.py expects. Run it here.
for (one in c("MASS", "nnet", "survival", "lme4", "statmod")) library(one, character.only = TRUE)
set.seed(1)
n <- 164
d <- data.frame(
  a = round(rnorm(n, 3), 2), b = round(rnorm(n, 0, 5), 2), f = sample(c("u", "v", "w"), n, TRUE),
  w = sample(1:3, n, TRUE), o = round(rnorm(n, 0, 0.3), 2),
  site = sample(LETTERS[1:12], n, TRUE), year = sample(2001:2005, n, TRUE)
)
eta <- 0.6 * (d$a - 3) + 0.04 * d$b + 0.5 * (d$f == "v") + d$o
d$count <- rnbinom(n, 2, mu = 3 * exp(eta))
d$amount <- signif(rgamma(n, 2, 0.01 / exp(eta)), 4)
d$claim <- signif(rgamma(n, rpois(n, exp(eta)), 0.01), 4)
d$kind <- c("ash", "elm", "oak")[max.col(outer(eta, c(0, 1.5, -1)) - log(rexp(3 * n)))]
d$grade <- 1 + findInterval(2 * eta + rlogis(n), c(-1, 0.5, 2))
d$start <- sample(0:15, n, TRUE)
d$stop <- d$start + ceiling(rexp(n, exp(eta) / 10))
d$event <- rbinom(n, 1, 0.7)
d$y <- round(eta + rnorm(12)[factor(d$site)] + d$year %% 3 + rnorm(n), 2)
write.csv(d, "rows.csv", row.names = FALSE, quote = FALSE)
new <- tail(d, 4)
d <- head(d, -4)

tight <- glm.control(1e-13, 200)
fits <- list(
  negbinomial = function(f, d) glm.nb(f, d, w, control = tight),
  fixed_theta = function(f, d) glm(f, negative.binomial(1.5), d, w, control = tight),
  gamma = function(f, d) glm(f, Gamma("log"), d, w, control = tight),
  tweedie = function(f, d) glm(f, tweedie(1.3, 0), d, w, control = tight),
  multinomial = function(f, d) multinom(f, d, w, Hess = TRUE, trace = FALSE, reltol = 1e-16),
  ordinal = function(f, d) polr(f, d, w, Hess = TRUE, control = list(reltol = 1e-16)),
  late_entry = function(f, d) coxph(f, d, w, robust = FALSE, model = TRUE),
  random = function(f, d) lmer(f, d, FALSE, lmerControl("bobyqa"), weights = w),
  absorbed = function(f, d) lm(f, d, weights = w)
)
sides <- c(
  "count ~ 1", "count ~ 1", "amount ~ 1", "claim ~ 1", "kind ~ 1", "factor(grade) ~ 1",
  "Surv(start, stop, event) ~ 1", "y ~ (1 | site)", "y ~ site + factor(year)"
)
subsets <- list(c(), "a", "b", "f", c("a", "b"), c("a", "f"), c("b", "f"), c("a", "b", "f"))

figures <- function(name, side, weighted) {
  if (!weighted) d$w <- 1
  if (weighted && name != "multinomial") side <- paste(side, "+ offset(o)")
  every <- lapply(subsets, function(s) fits[[name]](formula(paste(c(side, s), collapse = "+")), d))
  fit <- every[[8]]
  coef <- switch(name, random = fixef(fit), ordinal = c(fit$zeta, coef(fit)), c(coef(fit)))
  table <- if (name == "fixed_theta") summary(fit, dispersion = 1) else summary(fit)
  table <- if (name == "ordinal") coef(table)[names(coef), ] else coef(table)
  own <- if (name == "absorbed") tail(seq_along(coef), 4) else seq_along(coef)
  stderr <- switch(name,
    multinomial = c(summary(fit)$standard.errors), late_entry = table[, 3], table[, 2]
  )
  found <- list(coef = coef[own], stderr = stderr[own])
  found$deviance <- sapply(every, function(one) {
    if (name %in% c("gamma", "tweedie", "absorbed")) deviance(one) else -2 * c(logLik(one))
  })
  if (name != "tweedie") found[c("aic", "bic")] <- list(sapply(every, AIC), sapply(every, BIC))
  if (name %in% c("gamma", "tweedie", "absorbed")) found$pvalues <- table[own, 4]
  found$predictions <- switch(name,
    multinomial = predict(fit, new, "probs"),
    # predict.polr leaves out the offset.
    ordinal = {
      eta <- model.matrix(~ a + b + factor(f, c("u", "v", "w")), new)[, -1] %*% coef(fit)
      t(apply(plogis(outer(-c(eta) - weighted * new$o, c(-Inf, fit$zeta, Inf), "+")), 1, diff))
    },
    late_entry = predict(fit, new, "risk") / predict(fit, new, "risk")[1],
    predict(fit, new, type = "response")
  )
  if (name == "negbinomial") found$theta <- sapply(every, `[[`, "theta")
  # Releases of R differ in whether R² counts the offset as explained.
  if (name == "absorbed" && !weighted) {
    found$adj_r2 <- sapply(every, function(one) summary(one)$adj.r.squared)
    found$r2 <- sapply(every, function(one) summary(one)$r.squared)
  }
  if (name == "random") {
    found$group_variance <- sapply(every, function(one) c(VarCorr(one)$site))
    found$residual_variance <- sapply(every, sigma)^2
    found$effects <- ranef(fit)$site[, 1]
    found$new_groups <- predict(fit, new, re.form = NA)
  }
  paste0('"', name, if (weighted) " weighted", '": ', jsonlite::toJSON(found, digits = I(9)))
}
lines <- c(mapply(figures, names(fits), sides, FALSE), mapply(figures, names(fits), sides, TRUE))
writeLines(c("{", paste(lines, collapse = ",\n"), "}"), "figures.json")
