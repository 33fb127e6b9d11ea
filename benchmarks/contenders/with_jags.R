# Usage: with_jags.R FAMILY FORM DATA OUT. Writes OUT_1.csv and OUT_2.csv, one for each chain.
suppressMessages(library(rjags))
given <- commandArgs(TRUE)
rows <- read.csv(given[3])
named <- function(kind) grep(paste0("^", kind), names(rows), value = TRUE)
is_census <- "race" %in% names(rows)
if (!is_census) {
  groups <- rows[match(seq_len(max(rows$g)), rows$g), ]
  data <- c(groups[named("[ua]")], rows[named("[ygxsco]")])
  fixed <- c(named("u"), named("x"), named("s"))
  factors <- c(if (given[1] == "normal") "y", "g", named("s"), named("a"), named("c"))
  sd <- function(name) sprintf("sd[%d]", match(name, factors))
  beta <- function(name) sprintf("beta[%d]", 1 + match(name, fixed))
  sum_of <- function(slopes, effects, at) paste(collapse = "", c(
    sprintf(" + %s * %s[%s]", beta(slopes), slopes, at), sprintf(" + b_%s[%s[%s]]", effects, effects, at)
  ))
  line <- function(at) paste0("beta[1]", sum_of(named("u"), named("a"), at))
  # "Non-centred" leaves the line among the rows, where the glm module updates it in a block.
  is_centred <- given[2] == "centred"
  if (!is_centred) load.module("glm", quiet = TRUE)
  mean <- if (is_centred) line("j") else "0"
  eta <- paste0("b[g[i]]", sum_of(named("x"), named("c"), "i"), if (!is_centred) paste(" +", line("g[i]")))
  if ("o" %in% names(rows)) eta <- paste(eta, "+ o[i]")
  if ("s" %in% names(rows)) eta <- paste(eta, "+ (", beta("s"), "+ slope[g[i]]) * s[i]")
  others <- c(named("a"), named("c"))
  code <- paste(collapse = "\n", c(
    "model {", "for (i in 1:length(y)) {",
    sprintf(switch(given[1],
      normal = "y[i] ~ dnorm(%s, sd[1]^-2)",
      binomial = "y[i] ~ dbern(p[i]); logit(p[i]) <- %s",
      poisson = "y[i] ~ dpois(m[i]); log(m[i]) <- %s"
    ), eta),
    "}", sprintf("for (j in 1:%d) { b[j] ~ dnorm(%s, %s^-2)", nrow(groups), mean, sd("g")),
    sprintf("slope[j] ~ dnorm(rho * %1$s / %2$s * (b[j] - (%3$s)), %1$s^-2 / (1 - rho^2))", sd(named("s")), sd("g"), mean),
    "}", "rho ~ dunif(-1, 1)",
    sprintf("for (k in 1:max(%1$s)) { b_%1$s[k] ~ dnorm(0, %2$s^-2) }", others, sd(others)),
    sprintf("for (k in 1:%d) { beta[k] ~ dnorm(0, 1e-6) }", 1 + length(fixed)),
    sprintf("for (k in 1:%d) { sd[k] ~ dunif(0, 100) }", length(factors)), "}"
  ))
  start <- list(sd = rep(1, length(factors)))
} else {
  wide <- function(column) matrix(column, ncol = 3, byrow = TRUE)
  data <- list(y = wide(rows$y), n = wide(rows$n), x = wide(rows$x)[, 1], R = diag(3) / 30.451)
  code <- "model {
    for (j in 1:length(x)) {
      log_odds[j, 1:3] ~ dmnorm(beta[1:3] + beta[4:6] * x[j], precision)
      for (k in 1:3) { y[j, k] ~ dbin(ilogit(log_odds[j, k]), n[j, k]) }
    }
    precision ~ dwish(R, 3)
    covariance <- inverse(precision)
    for (k in 1:3) { sd[k] <- sqrt(covariance[k, k]) }
    for (k in 1:6) { beta[k] ~ dnorm(0, 1e-6) }
  }"
  start <- list(log_odds = qlogis((data$y + 0.5) / (data$n + 1)))
}
invisible(parallel::mclapply(1:2, mc.cores = 2, function(chain) {
  inits <- c(start, .RNG.name = "base::Mersenne-Twister", .RNG.seed = chain)
  sampler <- jags.model(textConnection(code), data, inits, n.adapt = 1000, quiet = TRUE)
  if (!is_census) update(sampler, 200, progress.bar = "none")
  draws <- coda.samples(sampler, c("beta", "sd"), 2000, progress.bar = "none")[[1]]
  write.csv(as.matrix(draws), sprintf("%s_%d.csv", given[4], chain), row.names = FALSE)
}))
