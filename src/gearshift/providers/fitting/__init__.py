"""Fits a neutral request to what one provider accepts: its tools, its images and its changes of effort."""
