"""The Gymnasium side: the env, the vector env, registration, rendering and tables."""
