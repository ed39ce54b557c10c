# Rscript peers.R TASK DATA.csv [DRAWS OUT.bin]: prints the seconds that the task took.
arguments <- commandArgs(trailingOnly = TRUE)
task <- arguments[1]
data <- read.csv(arguments[2])

lavaan_fiml <- function() lavaan::lavCor(data, missing = "ml", se = "standard", output = "fit")

mice_twenty <- function() mice::mice(data, m = 20, printFlag = FALSE, seed = 1)

# Four chains from the ML estimate, with no warm-up, keeping every draw of the correlations.
norm_chains <- function() {
  draws <- as.integer(arguments[3])
  sorted <- norm::prelim.norm(as.matrix(data))
  start <- norm::em.norm(sorted, showits = FALSE)
  norm::rngseed(1)
  kept <- matrix(0, choose(ncol(data), 2), 4 * draws)
  for (chain in 0:3) {
    theta <- start
    for (draw in seq_len(draws)) {
      theta <- norm::da.norm(sorted, theta, steps = 1)
      r <- norm::getparam.norm(sorted, theta, corr = TRUE)$r
      kept[, chain * draws + draw] <- r[upper.tri(r)]
    }
  }
  writeBin(as.vector(kept), arguments[4])
}

invisible(suppressMessages(loadNamespace(task)))
run <- switch(task, lavaan = lavaan_fiml, mice = mice_twenty, norm = norm_chains)
seconds <- system.time(run())[["elapsed"]]
# A short task is repeated, so that R's first-call costs do not count against it.
if (seconds < 5) seconds <- min(seconds, system.time(run())[["elapsed"]])
cat(seconds, "\n")
