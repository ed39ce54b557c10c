# Rscript trials.R antidepressant.csv: prints the seconds of the REML fits without each patient.
suppressMessages(library(mmrm))
data <- read.csv(commandArgs(trailingOnly = TRUE)[1])
data[c("PATIENT", "VISIT", "THERAPY")] <- lapply(data[c("PATIENT", "VISIT", "THERAPY")], factor)

fit <- function(rows) mmrm(CHANGE ~ BASVAL * VISIT + THERAPY * VISIT + us(VISIT | PATIENT), rows)
invisible(fit(data)) # R's first-call costs do not count against it
used <- system.time(for (each in levels(data$PATIENT)) fit(data[data$PATIENT != each, ]))
cat(used[["user.self"]] + used[["sys.self"]], "\n")
