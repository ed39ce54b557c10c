# Rscript outcomes.R DATA.csv DRAWS OUT.bin: prints the seconds that four chains of jomo.lm took.
# They have no warm-up, and keep every draw of the coefficients.
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1])
draws <- as.integer(arguments[2])
invisible(suppressMessages(loadNamespace("jomo")))
set.seed(1)

chain <- function(...) {
  found <- jomo::jomo.lm.MCMCchain(y ~ x * z, data, nburn = draws, output = 0)
  as.vector(found$collectbetaY)
}
seconds <- system.time(kept <- lapply(1:4, chain))[["elapsed"]]
writeBin(unlist(kept), arguments[3])
cat(seconds, "\n")
