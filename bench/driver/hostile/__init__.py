"""The hostile callers of the `isolation` workload, which run in a process of their own."""
