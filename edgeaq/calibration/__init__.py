"""Turns raw values into estimates: by a trained model, the EPA's formula, or monitors."""
