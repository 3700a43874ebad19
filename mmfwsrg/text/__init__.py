"""Reports and disease names as tokens, mentions and vectors."""
