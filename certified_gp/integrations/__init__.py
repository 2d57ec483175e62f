"""Parts that plug into other libraries. Each module imports its own library, and none is imported for you."""
