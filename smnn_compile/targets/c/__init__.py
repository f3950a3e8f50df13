"""From the mathematical IR to one C source file and its header."""
