"""Runs published D scripts, unchanged, under known workloads. scripts/published is the command."""
