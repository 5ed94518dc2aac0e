"""One plan model, and one reader and ticker for each format."""
