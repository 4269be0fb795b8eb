"""Understanding an edit from the picture before it and the picture after it."""
