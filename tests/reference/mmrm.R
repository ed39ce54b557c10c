# Rscript tests/reference/mmrm.R, from the project's root: writes mmrm.json beside itself.
suppressMessages({library(mmrm); library(emmeans); library(jsonlite)})

antidepressant <- with(
  read.csv("bayes_missing/files/example_data/antidepressant.csv"),
  data.frame(id = PATIENT, week = VISIT, y = CHANGE, baseline = BASVAL, sex = GENDER,
             site = POOLINV, arm = relevel(factor(THERAPY), "PLACEBO"))
)
three_arms <- read.csv("tests/reference/three_arms.csv")

answers <- function(data, terms, covariance = "us(week | id)") {
  for (name in c("id", "week", "site", "arm")) data[[name]] <- as.factor(data[[name]])
  fit <- mmrm(as.formula(paste("y ~ arm * week +", terms, "+", covariance)), data,
              method = "Kenward-Roger", vcov = "Kenward-Roger-Linear",
              optimizer = "BFGS", optimizer_control = list(reltol = 1e-14, maxit = 5000))
  by_week <- as.data.frame(contrast(emmeans(fit, ~ arm | week), "trt.vs.ctrl", adjust = "none"))
  last_two <- emmeans(fit, ~ arm, at = list(week = tail(levels(data$week), 2)))
  average <- tail(as.data.frame(contrast(last_two, "revpairwise", adjust = "none")), 1)
  kept <- function(table) list(estimate = table$estimate, se = table$SE, df = table$df)
  list(effects = kept(by_week[order(by_week$contrast, by_week$week), ]), average = kept(average))
}

found <- list(
  versions = list(mmrm = format(packageVersion("mmrm")), emmeans = format(packageVersion("emmeans"))),
  sex = answers(antidepressant, "baseline * week + sex"),
  sites = answers(antidepressant, "baseline + site"),
  three_arms = answers(three_arms, "baseline * week + site"),
  by_arm = answers(antidepressant, "baseline * week + sex", "us(week | arm / id)")
)
write_json(found, "tests/reference/mmrm.json", digits = 8, auto_unbox = TRUE, pretty = TRUE)
