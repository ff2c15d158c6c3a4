# Python comes from conda-forge, and the libraries at the same pinned versions as in `.venv`.
name: rbflab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[lab,dask,dev]
