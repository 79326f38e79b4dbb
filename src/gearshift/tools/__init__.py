"""The tools that a model can call, and the toolbox that runs them."""
