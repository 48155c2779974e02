"""Sessions in batches: kept on disk between the passes, and spread over cores or Spark."""
