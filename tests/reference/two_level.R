# Writes two_level.json: lavaan's saturated two-level fit of two_level_schools.csv.
# Run it in this folder. The table is simulated.
library(lavaan)

saturated <- function(names) {
  paste(c(paste(names, "~~", names), combn(names, 2, paste, collapse = " ~~ ")), collapse = "\n")
}

answers <- function(file, inner, outer) {
  data <- read.csv(file)
  model <- paste("level: 1", saturated(inner), "level: 2", saturated(outer), sep = "\n")
  fit <- sem(model, data, cluster = "school", missing = "ml", test = "none",
             baseline = FALSE, h1 = FALSE)
  raw <- parameterEstimates(fit)
  standard <- standardizedSolution(fit)
  level <- function(k) {
    variances <- raw$level == k & raw$op == "~~" & raw$lhs == raw$rhs
    pairs <- raw$level == k & raw$op == "~~" & raw$lhs != raw$rhs
    list(sd = sqrt(raw$est[variances]), sd_se = raw$se[variances] / (2 * sqrt(raw$est[variances])),
         corr = standard$est.std[pairs], corr_se = standard$se[pairs])
  }
  means <- raw[raw$level == 2 & raw$op == "~1", ]
  means <- means[match(outer, means$lhs), ]
  list(file = file, loglik = as.numeric(logLik(fit)), mean = means$est, mean_se = means$se,
       within = level(1), between = level(2))
}

found <- list(
  lavaan = as.character(packageVersion("lavaan")),
  with_cluster_column = answers("two_level_schools.csv", c("x", "y"), c("x", "y", "z"))
)
writeLines(jsonlite::toJSON(found, digits = 9, auto_unbox = TRUE, pretty = TRUE), "two_level.json")
