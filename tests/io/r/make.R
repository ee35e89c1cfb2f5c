# Writes the files in this folder: Rscript make.R
kinds <- data.frame(
  real = c(1.5, NA, -99.9), whole = 1:3, gappy = c(1L, NA, 3L), truth = c(TRUE, NA, FALSE),
  text = c("Nîmes", NA, "NA"), dose = factor(c("low", NA, "high"), c("low", "high")),
  grade = ordered(c("b", "a", "b"), c("b", "a")), day = as.Date(c("2020-01-02", NA, "1960-01-01")),
  stay = as.difftime(c(1, 30, NA), units = "hours")
)
kinds$scaled <- scale(1:3)
kinds$s <- survival::Surv(c(5, 6, 7), c(1, 0, 1))
kinds$answer <- structure(c(2, 1, 9), labels = c(no = 1, yes = 2, refused = 9), na_values = 9,
                          class = c("haven_labelled_spss", "haven_labelled", "vctrs_vctr", "double"))
kinds$long <- structure(c(5 * 2^-1074, -0, 7 * 2^-1074), class = "integer64")
class(kinds) <- c("tbl_df", "tbl", "data.frame")
saveRDS(kinds, "kinds.rds")

trial <- data.frame(x = c(1, 2, 4, 7), y = c(2, 3, 3, 9), row.names = c("p", "q", "r", "s"))
other <- data.frame(z = 1:2)
fit <- lm(y ~ x, trial)
twice <- function(x) 2 * x
save(twice, fit, trial, file = "workspace.RData")
save(trial, other, file = "two.rda", version = 2, compress = "xz")
saveRDS(fit, "fit.rds")
saveRDS(data.frame(a = 1:2, a = 3:4, check.names = FALSE), "repeated.rds")
