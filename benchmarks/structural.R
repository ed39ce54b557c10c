# Rscript structural.R TABLE.csv MODEL: prints the seconds of a fit with errors and fit indices.
suppressMessages(library(lavaan))
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1])

invisible(sem("mpg ~ wt", mtcars, missing = "ml")) # R's first-call costs do not count against it
used <- system.time({
  fit <- suppressWarnings(sem(arguments[2], data, missing = "ml", fixed.x = FALSE, estimator = "MLR"))
  parameterEstimates(fit, standardized = TRUE)
  fitMeasures(fit, c("chisq", "chisq.scaled", "cfi", "tli", "rmsea", "srmr"))
})
cat(used[["user.self"]] + used[["sys.self"]], "\n")
