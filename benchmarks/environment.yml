# The peers, kept out of the book's own environment.
name: borrowing-strength-peers
channels:
  - conda-forge
dependencies:
  - python=3.14
  - cmdstan=2.39
  - jags=4.3
  - r-base
  - r-glmmtmb
  - r-lme4=2.0
  - r-rjags
  - pip
  - pip:
      - jax==0.12.2  # as in constraints.txt, so that `sample` meets the same NumPyro
      - numpyro==0.23.0
      - mixedlm==1.3.0
      - nutpie==0.16.11
      - pymc==6.5.2
