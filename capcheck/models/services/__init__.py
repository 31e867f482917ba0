"""The wire formats of hosted models. Only these modules touch the vendors' SDKs."""
