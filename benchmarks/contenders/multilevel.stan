data {
  int family;  // normal, binomial or Poisson
  int is_centred, N, J, U, X, S, A, C;
  vector[N] y, o;
  array[family ? N : 0] int count;
  array[N] int g;
  array[U] vector[J] u;
  array[X] vector[N] x;
  array[S] vector[N] s;
  array[A, J] int a;
  array[C, N] int c;
}
transformed data {
  int first = family ? 1 : 2;  // the place of g's SD
  matrix[N, X] by_row;
  for (k in 1:X) by_row[, k] = x[k];
  array[A + C + 1] int before = zeros_int_array(A + C + 1);
  for (k in 1:A + C) before[k + 1] = before[k] + (k <= A ? max(a[k]) : max(c[k - A]));
}
parameters {
  vector[1 + U + X + S] beta;
  vector<lower=0>[first + S + A + C] sd;
  vector<lower=-1, upper=1>[S] rho;
  array[1 + S] vector[J] own;
  vector[before[A + C + 1]] others;
}
model {
  vector[J] line = rep_vector(beta[1], J);
  vector[N] eta = o;
  for (k in 1:U) line += beta[1 + k] * u[k];
  for (k in 1:A + C) {
    real spread = sd[first + S + k];
    vector[before[k + 1] - before[k]] b = others[before[k] + 1:before[k + 1]];
    b ~ normal(0, is_centred ? spread : 1);
    if (!is_centred) b *= spread;
    if (k <= A) line += b[a[k]];
    else eta += b[c[k - A]];
  }
  vector[J] alpha = is_centred ? own[1] : line + sd[first] * own[1];
  if (is_centred) own[1] ~ normal(line, sd[first]);
  else own[1] ~ std_normal();
  if (S) {
    vector[J] centre = beta[2 + U + X] + rho[1] * sd[first + 1] / sd[first] * (alpha - line);
    real spread = sd[first + 1] * sqrt(1 - square(rho[1]));
    if (is_centred) own[2] ~ normal(centre, spread);
    else own[2] ~ std_normal();
    eta += (is_centred ? own[2] : centre + spread * own[2])[g] .* s[1];
  }
  // Where there is nothing to add, adding it would still cost a pass over the rows.
  if (C || S || family == 2) eta += alpha[g];
  else eta = alpha[g];
  if (family == 0) y ~ normal_id_glm(by_row, eta, beta[2 + U:1 + U + X], sd[1]);
  else if (family == 1) count ~ bernoulli_logit_glm(by_row, eta, beta[2 + U:1 + U + X]);
  else count ~ poisson_log_glm(by_row, eta, beta[2 + U:1 + U + X]);
}
