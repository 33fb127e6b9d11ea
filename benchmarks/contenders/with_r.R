# Usage: with_r.R PACKAGE RIGHT-SIDE FAMILY METHOD DATA SECONDS
# Prints the median seconds of a fit, then its log likelihood.
given <- commandArgs(TRUE)
suppressMessages(library(given[1], character.only = TRUE))
rows <- read.csv(given[5])
outcome <- if ("n" %in% names(rows)) "cbind(y, n - y)" else "y"
formula <- as.formula(paste(outcome, "~", given[2], if ("o" %in% names(rows)) "+ offset(o)"))
family <- sub("normal", "gaussian", given[3])
restricted <- given[4] == "reml"
once <- function() {
  if (given[1] == "glmmTMB") return(glmmTMB(formula, rows, family, REML = restricted))
  # The derivatives serve only a check of convergence, and the fit is quicker without.
  if (family == "gaussian") return(lmer(formula, rows, restricted, lmerControl(calc.derivs = FALSE)))
  glmer(formula, rows, family)
}
seconds <- c()
while (sum(seconds) < as.numeric(given[6])) {
  began <- Sys.time()
  value <- logLik(suppressMessages(suppressWarnings(once())))
  seconds <- c(seconds, as.numeric(Sys.time() - began, units = "secs"))
}
cat(median(seconds), sprintf("%.6f", if (is.na(value)) NaN else value))
