"""The debug adapter: a proxy between the editor and debugpy that starts the tracer and tells its findings."""
