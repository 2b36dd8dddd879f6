"""From columns of text to the values of known quantities, in edgeaq's units."""
