# Simulates structural.csv, and writes lavaan's fits of it to structural.json. Run it in this folder.
library(lavaan)

set.seed(1)
n <- 360
skewed <- function(sd) sd * (rchisq(n, 8) - 8) / 4
site <- rep(c("west", "east", "north"), length.out = n)
class <- sample(40, n, replace = TRUE)
age <- rnorm(n, 40, 8)
z <- rbinom(n, 1, 0.4)
general <- rnorm(n) + rnorm(40, 0, 0.5)[class] + 0.4 * (site == "east")
f <- cbind(general + skewed(0.8), 0.7 * general + 0.03 * age + skewed(0.8), 0.6 * general + skewed(0.7))
x <- sapply(1:9, function(k) k + c(1, 0.8, -1.2)[(k - 1) %% 3 + 1] * f[, (k + 2) %/% 3] + skewed(0.8))
x[, 5] <- x[, 5] * 10
slope <- 0.5 + 0.4 * z + rnorm(n, 0, 0.4)
level <- 10 + rnorm(n)
y <- sapply(0:3, function(t) level + t * slope + skewed(0.8))
trait <- matrix(rnorm(2 * n), n) %*% matrix(c(1, 0, 0.4, 0.9), 2)
state <- matrix(rnorm(2 * n), n)
u <- v <- matrix(0, n, 3)
for (t in 1:3) {
  u[, t] <- trait[, 1] + state[, 1]
  v[, t] <- trait[, 2] + state[, 2]
  state <- state %*% matrix(c(0.3, 0.2, 0.1, 0.3), 2) + matrix(rnorm(2 * n), n)
}
d <- data.frame(round(cbind(x, y, u, v, age), 2), z, site, class, w = round(runif(n, 0.5, 2) * (1 + (site == "east")), 2))
names(d)[1:19] <- c(paste0("x", 1:9), paste0("y", 1:4), paste0("u", 1:3), paste0("v", 1:3))
for (name in c("x2", "x4", "x6", "x9", "y3", "y4", "u2", "age")) {
  d[runif(n) < ifelse(d$x1 > 1, 0.25, 0.05), name] <- NA
}
write.csv(d, "structural.csv", row.names = FALSE, na = "", quote = FALSE)

cfa <- "a =~ x1 + x2 + x3\n b =~ x4 + x5 + x6\n c =~ x7 + x8 + x9"
two <- "a =~ x1 + x2 + x3\n b =~ x4 + x5 + x6"
cases <- list(
  factors = list(model = cfa),
  second_order = list(model = paste(cfa, "\n g =~ a + b + c\n g ~ z")),
  unit_variances = list(model = "a =~ NA*x1 + start(0.8)*x2 + x3 # a comment
    b =~ NA*x4 + v*x4 +
         x5 + x6 ! another
    a ~~ 1*a; b ~~ 1*b; x1 ~~ x4\n twice := 2 * v^2"),
  mediation = list(model = "y4 ~ c*z + b*y2 + age\n y2 ~ a*z + age\n u3 ~ y2
    ab := a*b\n total := c + (ab)"),
  named_predictor = list(model = "y1 ~ u1 + u2 + age\n age ~~ age"),
  single_indicator = list(model = "a =~ x1 + x2 + x3\n s =~ x7\n a ~ s + age\n y1 ~ s"),
  effects_coding = list(model = "a =~ NA*x1 + l1*x1 + l2*x2 + l3*x3 + x7\n l1 == 3 - l2 + l3"),
  equal_modifier = list(model = "a =~ x1 + x2 + x3\n c =~ x7 + equal('a=~x2')*x8 + x9"),
  growth = list(model = "i =~ 1*y1 + 1*y2 + 1*y3 + 1*y4\n s =~ 0*y1 + 1*y2 + y3 + 3*y4
    i + s ~ 1 + z\n y1 + y2 + y3 + y4 ~ 0*1\n y1 ~ u1\n y2 ~ u2"),
  cross_lagged = list(model = "rv =~ 1*v1 + 1*v2 + 1*v3\n ru =~ 1*u1 + 1*u2 + 1*u3
    wv1 =~ 1*v1; wv2 =~ 1*v2; wv3 =~ 1*v3; wu1 =~ 1*u1; wu2 =~ 1*u2; wu3 =~ 1*u3
    wv2 ~ a*wv1 + b*wu1; wv3 ~ a*wv2 + b*wu2; wu2 ~ c*wv1 + d*wu1; wu3 ~ c*wv2 + d*wu2
    wv2 ~~ e*wu2; wv3 ~~ e*wu3; rv + ru ~~ 0*wv1 + 0*wu1
    v1 ~~ 0*v1; v2 ~~ 0*v2; v3 ~~ 0*v3; u1 ~~ 0*u1; u2 ~~ 0*u2; u3 ~~ 0*u3"),
  feedback = list(model = "x1 ~ x4 + x2\n x4 ~ x1 + x5\n x1 ~~ x4"),
  configural = list(model = two, group = "site"),
  metric = list(model = two, group = "site", group.equal = "loadings"),
  strict = list(model = paste(two, "\n b ~ a + age"), group = "site",
                group.equal = c("loadings", "intercepts", "residuals", "regressions")),
  by_group = list(model = "a =~ x1 + c(k, k, m)*x2 + c(-1, NA, -1.2)*x3\n x1 ~~ v*x1\n gap := k - m",
                  group = "site"),
  partial = list(model = paste(two, "\n x2 ~ c(p, q, r)*1"), group = "site",
                 group.equal = c("loadings", "intercepts")),
  named_equal = list(model = "y1 ~ u1 + u2 + age\n u1 ~~ u2", group = "site",
                     group.equal = c("intercepts", "residuals", "residual.covariances")),
  fixed_equal = list(model = "a =~ start(0.5)*x1 + c(0.4, NA, NA)*x2 + x3 + x7", group = "site", group.equal = "loadings"),
  weights = list(model = two, sampling.weights = "w"),
  weighted_groups = list(model = two, sampling.weights = "w", group = "site", group.equal = "loadings"),
  clusters = list(model = two, cluster = "class"),
  auxiliary = list(model = paste(two, "\n x7 ~~ x1 + x2 + x3 + x4 + x5 + x6"))
)
fitted <- function(case, estimator) {
  do.call(sem, c(case, list(data = d, missing = "ml", fixed.x = FALSE, estimator = estimator,
                            sampling.weights.normalization = "total")))
}
terms <- function(table) trimws(ifelse(table$op == ":=", table$lhs, sub("~1", "~ 1", paste(table$lhs, table$op, table$rhs))))
measures <- c("logl", "chisq", "df", "chisq.scaled", "cfi", "tli", "rmsea", "rmsea.ci.lower",
              "rmsea.ci.upper", "srmr", "aic", "bic", "cfi.scaled", "tli.scaled", "rmsea.scaled")
fits <- lapply(cases, fitted, estimator = "MLR")
answers <- Map(function(case, robust) {
  table <- parameterEstimates(robust, standardized = TRUE)
  found <- data.frame(term = terms(table), estimate = table$est, se_robust = table$se, standardized = table$std.all)
  if (!is.null(case$group)) found$group <- lavInspect(robust, "group.label")[pmax(table$group, 1)]
  if (is.null(c(case$cluster, case$sampling.weights))) found$se <- parameterEstimates(fitted(case, "ML"))$se
  c(case, list(parameters = as.list(found), fit = as.list(fitMeasures(robust, measures))))
}, cases, fits)

plain <- fitted(cases$factors, "ML")
indices <- modindices(plain)
answers$factors$modification <- list(term = terms(indices), mi = indices$mi, epc = indices$epc)
answers$factors$scores <- unclass(lavPredict(plain))[1:12, ]
answers$factors$residual_corr <- unclass(resid(plain, type = "cor.bollen")$cov)
answers$metric$chisq_diff <- lavTestLRT(fits$configural, fits$metric)[2, "Chisq diff"]
writeLines(jsonlite::toJSON(c(list(lavaan = as.character(packageVersion("lavaan"))), answers), digits = I(7), auto_unbox = TRUE), "structural.json")
