# Python and the programs that pip cannot supply. pyproject.toml lists the Python libraries.
name: borrowing-strength
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip>=25.1  # for dependency groups
  - graphviz=14.1
  - katex=0.16.9
  - quarto=1.9.38
