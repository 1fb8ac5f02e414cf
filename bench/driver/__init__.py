"""Starts the servers, runs the workloads and writes the report."""
