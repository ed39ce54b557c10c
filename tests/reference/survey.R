# Writes survey.csv, a simulated survey, and survey.json, lavaan's and survey's answers for it.
# Run in this folder: Rscript survey.R
suppressMessages({library(lavaan); library(survey)})
set.seed(1)
n <- 360
school <- rep(1:24, each = 15)
x <- rnorm(24, sd = 0.6)[school] + rnorm(n)
sex <- sample(c("f", "m"), n, replace = TRUE)
y <- ifelse(sex == "f", 0.8, 0.2) * x + rnorm(24, sd = 0.5)[school] + rnorm(n)
d <- data.frame(
  school, stratum = (school - 1) %/% 3, psu = (school - 1) %% 3, sex,
  w = round(50 * exp(0.4 * y + rnorm(n, sd = 0.3))), x = round(x, 3), y = round(y, 3),
  z = ifelse(runif(n) < plogis(x - 1), NA, round(0.5 * y + rnorm(n), 3)),
  ill = ifelse(runif(n) < 0.1, NA, as.integer(y + rnorm(n) > 1))
)
write.csv(d, "survey.csv", row.names = FALSE, na = "")

model <- "x ~ mx*1; y ~ my*1; z ~ mz*1; x ~~ vx*x + xy*y + xz*z; y ~~ vy*y + yz*z; z ~~ vz*z
  m1 := mx; m2 := my; m3 := mz; s1 := sqrt(vx); s2 := sqrt(vy); s3 := sqrt(vz)
  r1 := xy/sqrt(vx*vy); r2 := xz/sqrt(vx*vz); r3 := yz/sqrt(vy*vz)"
saturated <- function(...) {
  found <- parameterEstimates(sem(model, d, missing = "ml", estimator = "MLR", ...))
  with(subset(found, op == ":="), list(estimate = est, se = se))
}
answer <- function(fit) list(estimate = unname(coef(fit)), se = as.vector(SE(fit)))
design <- svydesign(~psu, strata = ~stratum, weights = ~w, data = d, nest = TRUE)
by_sex <- svyby(~y, ~sex, design, svymean, covmat = TRUE)
jsonlite::write_json(list(
  versions = sapply(c("lavaan", "survey"), function(p) format(packageVersion(p)), simplify = FALSE),
  cluster = saturated(cluster = "school"),
  weights = saturated(sampling.weights = "w"),
  df = degf(design),
  rate = answer(svymean(~ill, design, na.rm = TRUE)),
  regression = answer(svyglm(y ~ x, design)),
  domains = answer(by_sex),
  difference = answer(svycontrast(by_sex, c(1, -1))),
  interaction = answer(svyglm(y ~ x * sex, design))
), "survey.json", digits = 10, auto_unbox = TRUE, pretty = TRUE)
