# Rscript whole_files.R DATA.csv SWEEPS: prints the CPU seconds that mice takes, with its defaults, to
# set up and then for each sweep of one chain.
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1], stringsAsFactors = TRUE, na.strings = "")
sweeps <- as.integer(arguments[2])
# Without more weights than nnet's default, mice refuses the wider tables.
seconds <- function(rows, maxit) {
  took <- system.time(suppressWarnings(
    mice::mice(rows, m = 1, maxit = maxit, printFlag = FALSE, nnet.MaxNWts = 100000)
  ))
  sum(took[c("user.self", "sys.self")])
}
set.seed(1)
invisible(seconds(mice::nhanes2, 2)) # R's first-call costs do not count against it
setup <- seconds(data, 0)
cat("\n", setup, (seconds(data, sweeps) - setup) / sweeps, "\n")
