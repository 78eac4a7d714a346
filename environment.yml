# `make` builds .venv/ from this file, then installs benchlib into it with pip.
name: benchlib
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - click
  - datasets
  - filelock
  - huggingface_hub>=1.32
  - ipykernel
  - ipywidgets
  - jinja2
  - jupyterlab
  - mistune
  - openai
  - openpyxl
  - pandas
  - papermill
  - pillow
  - platformdirs
  - pooch
  - psutil
  - pydantic>=2.7
  - pygments
  - pylint=3.3.4
  - pyyaml
  - rapidfuzz
  - requests
  - scikit-image
  - scipy
  - seaborn
  - tqdm
  # `local:` models. The solver picks a CUDA build of pytorch where there is a GPU.
  - accelerate
  - num2words
  - pytorch
  - timm
  - torchvision
  - transformers>=5,<6
  # Sweeps on a cluster.
  - distributed
  # Tests and checks; the last two are for `transformers serve`.
  - hypothesis
  - mypy
  - pytest
  - pytest-xdist
  - ruff
  - fastapi
  - uvicorn
