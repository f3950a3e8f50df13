"""From the mathematical IR to something that runs."""
