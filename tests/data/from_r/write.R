# Writes rows.csv and figures.tsv, the figures of lm that test_as_in_r.py expects. Run it here.
library(splines)
set.seed(1)
n <- 80
d <- data.frame(
  a = round(runif(n, 1, 9), 2), b = round(rnorm(n, 0, 2), 2), age = sample(40:90, n, TRUE),
  male = rbinom(n, 1, 0.5), code = sample(c(2, 5, 10), n, TRUE), flag = runif(n) < 0.4,
  f = sample(c("u", "v", "w"), n, TRUE), g = sample(c("u", "q"), n, TRUE),
  grade = sample(c("low", "medium", "high"), n, TRUE), z = round(runif(n, 1, 5), 2)
)
d$y <- round(20 + d$a + sin(d$b) + d$male + rnorm(n), 2)
d$z[seq(3, n - 4, 6)] <- NA
d$b[n - 0:1] <- c(-9.5, 12) # the last four rows are new, and these are outside the range
d[n - 0:2, c("code", "f", "g")] <- list(c(2, 5, 10), c("u", "v", "w"), c("u", "q", "u"))
write.csv(d, "rows.csv", row.names = FALSE, quote = FALSE, na = "")
d$grade <- ordered(d$grade, c("low", "medium", "high"))
d$f <- factor(d$f)
options(contrasts = c("contr.treatment", "contr.treatment"))

# Each is compared by its coefficients and its predictions.
whole <- c(
  "y ~ I(age >= 65 & male == 1) + I(a < 3 | b > 1 & male == 0) + I(!a > 5) + I(!flag & b < 0)",
  "y ~ I(!(f == 'u') | a > 7) + I((a > 3) * b) + xor(a > 4, male) + (age > 50) + I(f != g)",
  "y ~ I(a^2) + I(-b^2) + I(2^-a * 3) + I(a^0.5^2) + I(2 * age %% 7) + I(age %/% 10L)",
  "y ~ I(f %in% c('u', 'w')) + I(!code %in% c(2, 7)) + I(age %in% 50:60) + I(code == '5')",
  "y ~ I(grade >= 'medium') + I('high' > grade):a + I('high' > grade) + a",
  "y ~ as.numeric(grade) + as.integer(f) + as.numeric(factor(code)) + as.integer(b)",
  "y ~ as.numeric(as.character(factor(code))) + as.numeric(flag == TRUE) + I(g < 'r')",
  "y ~ I(ordered(f, levels = c('w', 'u', 'v')) > 'u') + I(factor(code, ordered = T) <= 2)",
  "y ~ factor(code) + as.factor(male) + factor(f, levels = c('w', 'v', 'u'))",
  "y ~ factor(code, labels = c('x', 'm', 'x')) + factor(male, 1:0, c('m', 'f')) + grade",
  "y ~ relevel(f, 'w') + relevel(factor(code), ref = '10') + relevel(factor(g), ref = 2)",
  "y ~ C(f, contr.sum) + C(factor(code), contr.helmert) + as.character(male) + I(g)",
  "y ~ cut(age, c(0, 50, 65, Inf)) + cut(a, seq(0, 9, by = 3), right = FALSE)",
  "y ~ cut(age, c(40, 60, 90), c('young', 'old'), TRUE) + cut(a, 3 * 0:3, labels = FALSE)",
  "y ~ ifelse(a > 5, b, 0) + ifelse(f == 'u', 'yes', 'no') + ifelse(male, 1, ifelse(flag, 2, a))",
  "y ~ pmin(a, 5) + pmax(b, 0, a - 6) + log(a, 2) + log(age, base = 3) + log1p(code)",
  "y ~ round(a, 1) + round(b) + ceiling(b) + trunc(a) + atan(b) + sin(2 * pi * a) + qlogis(a / 10)",
  "y ~ poly(a, 3, raw = TRUE) + poly(b, degree = 2) + scale(age, scale = FALSE)",
  "y ~ ns(b, df = 4) + splines::ns(a, 2) + ns(age)",
  "y ~ ns(b, knots = c(1, -1), Boundary.knots = c(-3, 3)) + ns(a, 3, Boundary.knots = c(2, 8))",
  "y ~ ns(log(a), knots = 1) * male + ns(age, knots = quantile(age, c(0.3, 0.6)))",
  "y ~ 0 + ns(b, df = 4, intercept = TRUE)",
  "y ~ bs(a, knots = c(6, 3), degree = 2) + bs(b, df = 5, Boundary.knots = c(-3, 3))",
  "y ~ ns(a, 3) + bs(age, 5) + scale(b) + z",
  "y ~ ifelse(is.na(z), 0, z) + is.na(z) + a",
  "y ~ ifelse(male == 1, z, 0) + factor(ifelse(a > 8.8, NA, g))",
  "y ~ I(z > 3 | male == 1) + pmax(z, a, na.rm = TRUE) + I(z %in% 1:5 | flag)",
  "y ~ I(z > 3 & male == 1) + ifelse(a > 8.8, NA, a)",
  "y - a ~ b", "y / a ~ b", "y + a ~ b", "1 / y^2 ~ b", "y > 25 ~ b",
  "y ~ a + (b - 1)", "y ~ (0 + a + b)^2", "y ~ -1 + a + 1", "y ~ a - (1 + b)", "y ~ a - 0",
  "y ~ a %in% f", "y ~ a * b %in% male", "y ~ (a + b) / age", "y ~ f / a", "y ~ a * (b + 1) - b:a",
  "y ~ a:flag", "y ~ flag / a", "y ~ a * flag", "y ~ I(b > 0) + a - 1", "y ~ a + a:I(b > 0):male",
  "log(y) ~ . - f - g"
)
# R's predict would learn these again from the new rows, so only their fits are compared.
fits <- c(
  "y ~ I(a - mean(a)) + I(b > median(b)) + I(age / sd(age)) + I(code / max(code))",
  "y ~ I(scale(a)^2) + I(z - mean(z, na.rm = TRUE))",
  "y ~ cut(a, 4) + cut(b, quantile(b, 0:3 / 3), include.lowest = TRUE) + z"
)
figures <- function(formula) {
  fit <- lm(as.formula(formula), d[1:(n - 4), ])
  new <- if (formula %in% whole) suppressWarnings(predict(fit, d[n - 3:0, ]))
  shown <- function(x) paste(sprintf("%.12g", x), collapse = " ")
  c(formula = formula, n = nobs(fit), coef = shown(sort(coef(fit))), new = shown(new))
}
write.table(t(sapply(c(whole, fits), figures)), "figures.tsv", sep = "\t", quote = FALSE, row.names = FALSE)
