"""Runs Gearshift on public benchmarks through Harbor. Only `agent.py` needs Harbor to be installed."""
