# Rscript real_tables.R SAMPLES.csv METHOD M OUT.csv: mice's imputations of each sample in the file.
arguments <- commandArgs(trailingOnly = TRUE)
samples <- read.csv(arguments[1], stringsAsFactors = TRUE, na.strings = "")
set.seed(1)
imputed <- lapply(split(samples[-1], samples[[1]]), function(data) {
  # "pmm" is mice's default, with its logistic regressions for categories.
  method <- if (arguments[2] == "cart") "cart" else NULL
  found <- suppressWarnings(mice::mice(droplevels(data), m = as.integer(arguments[3]),
                                       method = method, printFlag = FALSE))
  mice::complete(found, "long")[names(data)]
})
write.csv(do.call(rbind, imputed), arguments[4], row.names = FALSE)
