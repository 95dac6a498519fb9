"""Delivery channels. Each has one module or package, which declares its spec and its adapter."""
