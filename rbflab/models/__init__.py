"""Thin scikit-learn estimators that assemble `rbflab.core`."""
