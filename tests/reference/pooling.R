# Writes pooling.csv, five imputations of a simulated table, and pooling.json, what mice makes of
# them. Run it in this folder.
library(mice)
library(survival)
set.seed(1)
n <- 60
data <- data.frame(x = rnorm(n), z = rnorm(n), region = factor(sample(letters[1:3], n, TRUE)))
data$y <- data$x + 0.6 * (data$region == "b") + rnorm(n)
data$time <- rank(rexp(n, exp(0.5 * data$x)))
data$dead <- rbinom(n, 1, 0.5)
data$high <- rbinom(n, 1, plogis(data$x))
for (name in c("x", "y", "region")) data[sample(n, 12), name] <- NA
data[c("x", "y", "z")] <- round(data[c("x", "y", "z")], 3)
imputed <- mice(data, m = 5, printFlag = FALSE)
write.csv(complete(imputed, "long"), "pooling.csv", row.names = FALSE, quote = FALSE)

d1 <- function(...) unname(D1(...)$result[1, 1:4])
full <- with(imputed, lm(y ~ x + z + region))
ratios <- summary(pool(with(imputed, glm(high ~ x + z, binomial))), conf.int = TRUE, exponentiate = TRUE)
cox <- summary(pool(with(imputed, coxph(Surv(time, dead) ~ x + z, ties = "breslow"))))
answers <- list(
  mice = as.character(packageVersion("mice")),
  region = d1(full, with(imputed, lm(y ~ x + z))),
  region_large_sample = d1(full, with(imputed, lm(y ~ x + z)), dfcom = 1e9),
  region_and_z = d1(full, with(imputed, lm(y ~ x))),
  interaction = d1(with(imputed, lm(y ~ x * region)), with(imputed, lm(y ~ x + region))),
  r_squared = pool.r.squared(full)[1, "est"],
  ratios = ratios[c("estimate", "std.error", "conf.low", "conf.high", "p.value")],
  cox = cox[c("estimate", "std.error", "df")]
)
jsonlite::write_json(answers, "pooling.json", digits = NA, auto_unbox = TRUE, dataframe = "values", pretty = TRUE)
