"""Templates: lookup, rendering, validation, and the operations that change them."""
