# Rscript whole_files.R DATA.csv M: prints the CPU seconds of mice's M imputations, with its defaults.
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1], stringsAsFactors = TRUE, na.strings = "")
invisible(suppressMessages(loadNamespace("mice")))
set.seed(1)
# Without more weights than nnet's default, mice refuses the wider tables.
took <- system.time(suppressWarnings(
  mice::mice(data, m = as.integer(arguments[2]), printFlag = FALSE, nnet.MaxNWts = 100000)
))
cat("\n", sum(took[c("user.self", "sys.self")]), "\n")
