"""The two papers' systems and their ablations: python -m benchmarks.papers"""
