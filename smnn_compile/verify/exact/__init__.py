"""The band in rational arithmetic, from the definition alone. It imports no bound either."""
