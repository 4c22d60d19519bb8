"""One short reader for each tool, which knows its columns, axes and units."""
