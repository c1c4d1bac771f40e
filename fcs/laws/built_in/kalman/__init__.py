"""The compiled parts of `dnn-kalman`, which law.pyx puts together. See docs/dnn-kalman.md."""
