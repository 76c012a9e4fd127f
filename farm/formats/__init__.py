"""One module per outside format, with its reader and its writer."""
