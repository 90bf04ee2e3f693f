"""What the scores do and do not show. Items from one article are not independent, so the article is the unit."""
