project:
  type: book
  output-dir: _book
  pre-render: python -m analysis.book.quarto
  post-render: python -m analysis.book.offline
  resources:
    - chapters/assets/katex/**

lang: en-GB
bibliography: chapters/references.bib
nocite: "@gelman2004, @gelman2006"  # so that every page tells the two apart

book:
  title: Borrowing Strength
  subtitle: Multilevel models and the ecological fallacy
  author: The Borrowing Strength contributors
  output-file: borrowing-strength
  search: true
  page-navigation: true
  page-footer: Text and figures are under CC BY 4.0, and code under the MIT licence.
  chapters:
    - index.qmd
    - part: "Part I: Radon and partial pooling"
      chapters:
        - chapters/first-model.qmd
        - chapters/radon.qmd
        - chapters/prediction.qmd
        - chapters/checking.qmd
        - chapters/contextual-effects.qmd
        - chapters/more-levels.qmd
    - part: "Part II: The census and the fallacy"
      chapters:
        - chapters/ecological-fallacy.qmd
        - chapters/eda.qmd
        - chapters/priors.qmd
        - chapters/interpretation.qmd
        - chapters/mcmc.qmd
    - part: "Part III: From places to people"
      chapters:
        - chapters/counts.qmd
        - chapters/hybrid-designs.qmd
        - chapters/confounding.qmd
        - chapters/decisions.qmd
    - chapters/references.qmd
  appendices:
    - chapters/your-data.qmd
    - chapters/your-areas.qmd
    - chapters/computation.qmd
    - chapters/scorecard.qmd
    - chapters/glossary.qmd

format:
  html:
    theme: [default, chapters/assets/book.scss]
    html-math-method:
      method: katex
      url: /chapters/assets/katex/
    include-after-body: chapters/assets/page.html
    crossrefs-hover: false  # its previews need a web server
    toc: true
    toc-depth: 2
    number-depth: 2
    code-fold: show
    code-overflow: wrap
    highlight-style: a11y-light
    tbl-cap-location: top
    grid:
      sidebar-width: 280px
      body-width: 760px
      margin-width: 230px
  typst:
    papersize: a4
    toc-depth: 1
    citeproc: true
    include-in-header: chapters/assets/contents.typ
    include-before-body: chapters/assets/print.typ
