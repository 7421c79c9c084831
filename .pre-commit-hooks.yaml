- id: inplace-lens
  name: inplace-lens
  description: Predict PyTorch's in-place autograd errors from source.
  entry: inplace-lens check
  language: python
  types_or: [python, jupyter]
  # One process sees all the files, reports a bug once, and uses the cores itself.
  require_serial: true
  minimum_pre_commit_version: "2.9.2"
