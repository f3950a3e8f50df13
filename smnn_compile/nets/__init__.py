"""Each net as plain data, and its lowering to the mathematical IR."""
