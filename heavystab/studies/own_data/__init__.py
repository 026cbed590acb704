"""Chapter 5: stability and generalisation on a user's table."""
