data {
  int N, J;
  array[N] int y, n;
  vector[N] x;
}
parameters {
  vector[6] beta;
  cholesky_factor_cov[3] L;
  matrix[3, J] log_odds;
}
model {
  array[J] vector[3] gap;
  for (j in 1:J) gap[j] = log_odds[, j] - beta[1:3] - beta[4:6] * x[3 * j];
  L ~ inv_wishart_cholesky(3, identity_matrix(3) / sqrt(30.451));
  gap ~ multi_normal_cholesky(zeros_vector(3), L);
  y ~ binomial_logit(n, to_vector(log_odds));
}
generated quantities {
  vector[3] sd = sqrt(rows_dot_self(L));
}
