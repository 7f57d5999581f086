# torch comes from pip, which gives its CUDA build on a login node without a driver too.
channels:
  - conda-forge
dependencies:
  - python>=3.11
  - charset-normalizer>=3.4
  - filelock>=3.24
  - h5py>=3.12
  - jinja2>=3.1
  - matplotlib-base>=3.11
  - mlxtend>=0.23
  - numpy>=2.0
  - pandas>=2.2
  - pillow>=11.0
  - pillow-heif>=1.0
  - pooch>=1.8
  - pydantic>=2.10
  - pyyaml>=6.0
  - safetensors>=0.5
  - scikit-learn>=1.5
  - scipy>=1.13
  - seaborn>=0.13.2
  - tifffile>=2025.3.30
  - tqdm>=4.66
  - pip
  - pip:
      - imagecodecs>=2025.3.30
      - timm>=1.0.20
      - torch>=2.11
      - torchvision>=0.26
