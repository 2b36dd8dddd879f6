"""edgeaq's models, as scikit-learn estimators."""
