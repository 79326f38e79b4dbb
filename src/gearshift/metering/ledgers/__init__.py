"""Where calls are reserved, booked and added up."""
