"""Where the promise is made: the metric, the allowed moves, the domain, rounding and meshes."""
