"""Recognition with an HCLG graph."""
