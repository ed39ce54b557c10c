# Rscript two_level.R TASK DATA.csv [DRAWS OUT.bin]: prints the CPU seconds that the task took.
# The column `school` names the clusters, and every other one is modelled.
arguments <- commandArgs(trailingOnly = TRUE)
task <- arguments[1]
data <- read.csv(arguments[2])
y <- data[names(data) != "school"]
draws <- as.integer(arguments[3])
p <- ncol(y)

lavaan_fiml <- function() {
  pairs <- combn(names(y), 2, paste, collapse = " ~~ ")
  level <- paste(c(paste(names(y), "~~", names(y)), pairs), collapse = "\n")
  model <- paste("level: 1", level, "level: 2", level, sep = "\n")
  # The model is saturated, so the peer is spared its test against one.
  suppressWarnings(lavaan::sem(model, data, cluster = "school", missing = "ml", test = "none",
                               baseline = FALSE, h1 = FALSE))
}

# For each draw, the correlations within clusters and then those between them.
keep <- function(within, between) {
  upper <- function(cov) cov2cor(cov)[upper.tri(cov)]
  kept <- rbind(apply(within, 3, upper), apply(between, 3, upper))
  writeBin(as.vector(kept), arguments[4])
}

# Each is one chain on standardised columns, with no warm-up and the peer's usual prior.
jomo_chain <- function() {
  chain <- jomo::jomo.MCMCchain(data.frame(scale(y)), clus = data["school"], nburn = draws,
                                output = 0)
  keep(chain$collectomega, chain$collectcovu)
}

pan_chain <- function() {
  prior <- list(a = p, Binv = diag(p), c = p, Dinv = diag(p))
  chain <- pan::pan(scale(y), data$school, matrix(1, nrow(y)), 1, 1, prior, seed = 1, iter = draws)
  keep(chain$sigma, chain$psi)
}

invisible(suppressMessages(loadNamespace(task)))
run <- switch(task, lavaan = lavaan_fiml, jomo = jomo_chain, pan = pan_chain)
cpu <- function() sum(system.time(run())[c("user.self", "sys.self")])
set.seed(1)
seconds <- cpu()
# A short task is repeated, so that R's first-call costs do not count against it.
if (seconds < 5) seconds <- min(seconds, cpu())
cat("\n", seconds, "\n")
