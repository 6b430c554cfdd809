"""`backsaw explain`: a page that shows each function after each pass."""
