"""All that only networks need. None of it runs for a formula."""
