"""CEL on `cel-expr-python`. Nothing outside this folder touches that library."""
