"""What each page shows. A view returns the values for the template of its name."""
