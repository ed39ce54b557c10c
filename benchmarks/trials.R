# Rscript trials.R antidepressant.csv: prints the seconds of one fit with Kenward-Roger errors, and
# of the REML fits without each patient.
suppressMessages(library(mmrm))
data <- read.csv(commandArgs(trailingOnly = TRUE)[1])
data[c("PATIENT", "VISIT", "THERAPY")] <- lapply(data[c("PATIENT", "VISIT", "THERAPY")], factor)

fit <- function(rows) mmrm(CHANGE ~ BASVAL * VISIT + THERAPY * VISIT + us(VISIT | PATIENT), rows)
invisible(fit(data)) # R's first-call costs do not count against it
used <- system.time(for (each in levels(data$PATIENT)) fit(data[data$PATIENT != each, ]))

planned <- function() {
  mmrm(CHANGE ~ BASVAL * VISIT + THERAPY * VISIT + GENDER + us(VISIT | PATIENT), data,
       method = "Kenward-Roger", vcov = "Kenward-Roger-Linear")
}
invisible(planned())
once <- system.time(for (k in 1:10) planned()) / 10
cat(once[["user.self"]] + once[["sys.self"]], used[["user.self"]] + used[["sys.self"]], "\n")
