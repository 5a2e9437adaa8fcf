import os

# Tests run two at a time, and more threads would only fight over the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")


def pytest_configure():
    import custom_problem  # noqa: F401  (registry-wide tests cover it like any built-in id)
