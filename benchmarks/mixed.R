# Rscript mixed.R DATA.csv DRAWS OUT.bin: prints the CPU seconds that one chain of MCMCglmm took.
# It has no warm-up, and keeps the coefficients, the two SDs, their correlation and the residual SD.
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1])
data$school <- factor(data$school)
suppressMessages(library(MCMCglmm))
set.seed(1)

prior <- list(R = list(V = 1, nu = 0.002), G = list(list(V = diag(2), nu = 2)))
seconds <- system.time(
  fit <- MCMCglmm(y ~ x * w, ~ us(1 + x):school, data = data, prior = prior, verbose = FALSE,
                  nitt = as.integer(arguments[2]), burnin = 0, thin = 1, DIC = FALSE)
)
sds <- sqrt(fit$VCV[, c(1, 4, 5)])
kept <- cbind(fit$Sol, sds, fit$VCV[, 2] / sds[, 1] / sds[, 2])
writeBin(as.vector(t(kept)), arguments[3])
cat("\n", sum(seconds[c("user.self", "sys.self")]), "\n")
