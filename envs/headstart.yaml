channels:
  - conda-forge
dependencies:
  - python>=3.11
  - h5py>=3.12
  - matplotlib-base>=3.9
  - mlxtend>=0.23
  - numpy>=2.0
  - pandas>=2.2
  - pillow>=11.0
  - pooch>=1.8
  - pydantic>=2.10
  - pytorch>=2.11
  - pyyaml>=6.0
  - safetensors>=0.5
  - scikit-learn>=1.5
  - seaborn>=0.13.2
  - timm>=1.0.20
  - torchvision>=0.26
  - tqdm>=4.66
