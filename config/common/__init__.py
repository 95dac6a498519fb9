"""Django utilities shared by all apps. This package imports none of them."""
