"""The line-structured net: small nets on the lines and points of a finite plane."""
