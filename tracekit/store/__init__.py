"""The journal of open sessions, the Parquet archive, and SQL over both."""
