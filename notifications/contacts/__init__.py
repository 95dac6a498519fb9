"""The local replica of contacts. Every source validates and applies its updates the same way."""
