"""The TOML config file and the model files that it names."""
